from hrl_lang import compilation

compilation.hurry()  # The tests of clean installs go without.

import jax  # noqa: E402

# A silent broadcast is a common way for an RL loss to be wrong.
jax.config.update("jax_numpy_rank_promotion", "raise")
