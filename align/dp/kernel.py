"""The Mosaic GPU kernel for NVIDIA cards: `lanes`' layout, with a thread per episode and a wide strip in registers."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.mosaic import gpu as mosaic
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import arith, memref
from jaxtyping import Array, Float, Int

from align.dp.lanes import advance_strip, lay_out, sweep_strips

THREADS = 128  # A warpgroup.
STRIP_COLUMNS = 104  # A thread has 255 registers, for a row and for its scores.
_ONE_PER_THREAD = plgpu.Layout.WG_STRIDED((THREADS,), vec_size=1)
# Newer releases of JAX assume that inline code writes to what it is given, and older ones have no such field.
_READ_ONLY: dict[str, Any] = {"write": False} if hasattr(plgpu.RefType, "write") else {}


def sweep_block(
    strip_ref: Any, events_ref: Any, left_ref: Any, last_ref: Any, block: Array, look_up: Callable, place: Callable
) -> None:
    """The work of one warpgroup. `look_up` and `place` are all that needs a GPU, so tests can run the rest."""
    episodes = pl.ds(block * THREADS, THREADS)

    def step(t: Array, row: list[Array]) -> list[Array]:
        row = advance_strip(row, left_ref[t, episodes], look_up(strip_ref, events_ref[t, episodes]))
        last_ref[t, episodes] = row[-1]
        return row

    lax.fori_loop(0, events_ref.shape[0], step, [place(jnp.zeros(THREADS))] * (strip_ref.shape[0] + 1))


def _look_up(strip_ref: Any, events: Int[Array, " threads"]) -> list[Float[Array, " threads"]]:
    """`list(strip_ref[:, events])`. Pallas has no gather into registers, so each thread's load is spelled out."""
    columns = range(strip_ref.shape[0])
    scores = [plgpu.ShapeDtypeStruct((THREADS,), jnp.float32, layout=_ONE_PER_THREAD) for _ in columns]

    @plgpu.inline_mgpu(arg_types=(plgpu.RefType(**_READ_ONLY), _ONE_PER_THREAD), return_type=scores)
    def gather(_: Any, strip: ir.Value, events: mosaic.FragmentedArray) -> list[mosaic.FragmentedArray]:
        index = ir.IndexType.get()

        # Column-major scores keep a warp's look-ups within one or two cache lines.
        def load(column: int) -> Callable:
            return lambda event, _: memref.load(strip, [mosaic.c(column, index), arith.index_cast(index, event)])

        return [events.foreach(load(column), create_array=True) for column in columns]

    return gather(strip_ref, events)


def _sweep(strip: Array, events: Array, left: Array) -> Array:
    def body(strip_ref: Any, events_ref: Any, left_ref: Any, last_ref: Any) -> None:
        place = functools.partial(plgpu.layout_cast, new_layout=_ONE_PER_THREAD)
        sweep_block(strip_ref, events_ref, left_ref, last_ref, lax.axis_index("block"), _look_up, place)

    return plgpu.kernel(
        body,
        out_type=jax.ShapeDtypeStruct(left.shape, left.dtype),
        grid=(events.shape[1] // THREADS,),
        grid_names=("block",),
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
    )(strip, events, left)


def score_by_kernel(pssm: Float[Array, "alphabet columns"], events: Int[Array, "batch T"]) -> Float[Array, "batch T"]:
    """Prefix scores for a batch, on an NVIDIA GPU."""
    strips, padded = lay_out(pssm, events, STRIP_COLUMNS, THREADS)
    return sweep_strips(_sweep, strips, padded.T).T[: len(events)]
