"""Replacements for JAX's own operations, and padding, that make the dynamic programmes fast under XLA."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array, Float, Int

from align.plumbing.minmax import larger


def running_max(values: Float[Array, " columns"]) -> Float[Array, " columns"]:
    """`lax.cummax`, except on CPU, where a plain loop beats its parallel scan."""

    def loop(values: Array) -> Array:
        return lax.scan(lambda best, value: (larger(best, value),) * 2, values[0], values, unroll=8)[1]

    return lax.platform_dependent(values, cpu=loop, default=lax.cummax)


def shift(row: Float[Array, " columns"], first: Float[Array, ""]) -> Float[Array, " columns"]:
    """`[first, *row[:-1]]`. A concatenation would be fused into its users and stop them from being vectorised."""
    return lax.dynamic_update_slice(jnp.full_like(row, first), row[:-1], (1,))


def as_one_loop(function: Callable[..., Any], *args: Any) -> Any:
    """Calls `function`, asking XLA's CPU back end for one piece of machine code instead of a dispatch per operation.

    For loops of element-wise operations, slices and gathers, traced under `jit`.
    """

    def tagged(*args: Any) -> Any:
        first, *rest = jax.tree.leaves(result := jax.jit(function)(*args))
        first = set_xla_metadata(first, xla_cpu_small_call="true", inlineable="false")
        return jax.tree.unflatten(jax.tree.structure(result), [first, *rest])

    return lax.platform_dependent(*args, cpu=tagged, default=function)


def on_host() -> contextlib.AbstractContextManager[Any]:
    """Runs JAX on the CPU where it has one: a traceback is a chain of tiny steps, which an accelerator only slows."""
    try:
        return jax.default_device(jax.local_devices(backend="cpu")[0])
    except RuntimeError:
        return contextlib.nullcontext()


def bucket(size: int) -> int:
    """The next of 32, 48, 64, 96, 128, ...: padding to these keeps the number of compilations logarithmic."""
    power = 1 << (max(size, 32) - 1).bit_length()
    step = power // (4 if size < 2048 else 16)  # For long inputs, padding costs more than compiling.
    return -(-max(size, 32) // step) * step


def pad_to(array: np.ndarray, *shape: int) -> np.ndarray:
    """`array` in the corner of a float32 block of zeros."""
    block = np.zeros(shape, np.float32)
    block[tuple(map(slice, array.shape))] = array
    return block


def pad_episodes(episodes: Sequence[np.ndarray], batch: int) -> Int[np.ndarray, "batch T"]:
    """Stacks episodes of event ids, padded with -1 to `batch` rows and to a bucket's length."""
    block = np.full((batch, bucket(max(map(len, episodes)))), -1, np.int32)
    for row, episode in zip(block, episodes, strict=False):
        row[: len(episode)] = episode
    return block
