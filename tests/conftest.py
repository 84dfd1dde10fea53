import jax

# A silent broadcast is a common way for an RL loss to be wrong.
jax.config.update("jax_numpy_rank_promotion", "raise")
