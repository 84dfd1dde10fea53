"""The language-hierarchy paper's figures, and its join with Align-RUDDER.

A launcher trains what its tables lack, resumes what was interrupted, and shares runs with the others. Give `--results`
a new folder to measure afresh. To run seeds side by side, start a job for each with `--seeds=N` and the same `--out`.
`--preset=gpu` runs the same arms from pixels.

For `rivals` and `key_chain`, each seed has its own 24,576 episodes and its own low level. The high level clones for
1,800 updates, and then takes 600 of its arm. The flat agent has the same network and as many updates as both levels. It
has the language weight that did best, but no other tuning of its own. In KeyChain every arm goes on from the same
warm-up, so none learns from its ten chains alone.
"""

from hrl_lang import compilation

# As `hrl-lang train` does, and before JAX is imported.
compilation.use_cache()
compilation.speed_up()
