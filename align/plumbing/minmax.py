"""Element-wise maximum and minimum without the care for NaN that costs `jnp`'s extra instructions on CPU."""

import jax.numpy as jnp
from jaxtyping import Array


def larger(a: Array, b: Array | float) -> Array:
    return jnp.where(a > b, a, b)


def smaller(a: Array, b: Array | float) -> Array:
    return jnp.where(a < b, a, b)
