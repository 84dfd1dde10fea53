"""Element-wise maximum and minimum without the NaN handling of `jnp`, which costs extra instructions on CPU."""

import jax.numpy as jnp
from jaxtyping import Array


def larger(a: Array, b: Array | float) -> Array:
    return jnp.where(a > b, a, b)


def smaller(a: Array, b: Array | float) -> Array:
    return jnp.where(a < b, a, b)
