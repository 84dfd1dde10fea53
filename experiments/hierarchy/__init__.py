"""The language-hierarchy paper's figures, and its join with Align-RUDDER."""

from hrl_lang import compilation

# As `hrl-lang train` does, and before JAX is imported.
compilation.use_cache()
compilation.speed_up()
