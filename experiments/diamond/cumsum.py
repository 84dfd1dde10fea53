"""A faster cumulative sum for the CPU.

Each step of Craftax draws three cells from a distribution over the whole map, and XLA's cumulative sums for those
draws take over half of the step. Products with a triangular matrix give the same sums, up to rounding.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import mlir
from jaxtyping import Array, Num

_BLOCK = 16


def install() -> None:
    """Changes how this process compiles `cumsum` from now on."""
    mlir.register_lowering(jax.lax.cumsum_p, mlir.lower_fun(cumsum, multiple_results=False), platform="cpu")


def cumsum(x: Num[Array, "*shape"], *, axis: int, reverse: bool) -> Num[Array, "*shape"]:
    """As `jax.lax.cumsum`, for finite numbers."""
    if x.dtype != jnp.float32 or reverse or not x.size or x.shape[axis] % _BLOCK:
        return jax.lax.associative_scan(jnp.add, x, reverse, axis)
    rows = jnp.moveaxis(x, axis, -1)
    within = rows.reshape(*rows.shape[:-1], -1, _BLOCK) @ np.triu(np.ones((_BLOCK, _BLOCK), np.float32))
    totals = cumsum(within[..., -1], axis=x.ndim - 1, reverse=False)
    before = jnp.concatenate([jnp.zeros_like(totals[..., :1]), totals[..., :-1]], axis=-1)
    return jnp.moveaxis((within + before[..., None]).reshape(rows.shape), -1, axis)
