"""The Pallas kernel for NVIDIA GPUs: `lanes`' layout, with a thread per episode and a wide strip in registers."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton
from jaxtyping import Array, Float, Int

from align.dp.lanes import advance_strip, lay_out, sweep_strips

WARPS = 4
THREADS = 32 * WARPS
STRIP_COLUMNS = 128  # A thread has 255 registers.


def _kernel(strip_ref: Any, events_ref: Any, left_ref: Any, last_ref: Any) -> None:
    width = strip_ref.shape[0]

    def step(t: Array, row: list[Array]) -> list[Array]:
        event = events_ref[t, :]
        # Column-major scores keep a warp's look-ups within one or two cache lines.
        row = advance_strip(row, left_ref[t, :], [strip_ref[column, event] for column in range(width)])
        last_ref[t, :] = row[-1]
        return row

    lax.fori_loop(0, events_ref.shape[0], step, [jnp.zeros(THREADS, last_ref.dtype)] * (width + 1))


def _sweep(strip: Array, events: Array, left: Array, interpret: bool) -> Array:
    steps, batch = events.shape
    episodes = pl.BlockSpec((steps, THREADS), lambda block: (0, block))
    return pl.pallas_call(
        _kernel,
        out_shape=jax.ShapeDtypeStruct(left.shape, left.dtype),
        grid=(batch // THREADS,),
        in_specs=[pl.BlockSpec(strip.shape, lambda block: (0, 0)), episodes, episodes],
        out_specs=episodes,
        compiler_params=triton.CompilerParams(num_warps=WARPS, num_stages=1),
        interpret=interpret,
        name="prefix_scores",
    )(strip, events, left)


def score_by_kernel(
    pssm: Float[Array, "alphabet columns"], events: Int[Array, "batch T"], interpret: bool = False
) -> Float[Array, "batch T"]:
    """Prefix scores for a batch, on an NVIDIA GPU, or anywhere with `interpret`."""
    strips, padded = lay_out(pssm, events, STRIP_COLUMNS, THREADS)
    return sweep_strips(functools.partial(_sweep, interpret=interpret), strips, padded.T).T[: len(events)]
