"""Prefix scores with one episode per SIMD lane: the CPU layout, and the parts that the GPU kernel shares.

The profile is cut into strips of columns. A strip is swept over all of time with its row held in registers, and
hands only its last column to the next strip.
"""

import functools
import math
from collections.abc import Callable, Sequence

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from align.dp.tuning import as_one_loop
from align.plumbing.minmax import larger

LANES = 128
STRIP_COLUMNS = 10  # AVX2 has 16 registers.

Sweep = Callable[[Array, Array, Array], Array]
"""(a strip's scores [width, alphabet], events [T, lanes], the column to its left [T, lanes]) -> its last column."""


def advance_strip(row: Sequence[Array], left: Array, scores: Sequence[Array]) -> list[Array]:
    """Advances a strip by one event per lane. `row[0]` is the column to the left of the strip."""
    advanced = [left]
    for diagonal, above, score in zip(row[:-1], row[1:], scores, strict=True):
        advanced.append(larger(advanced[-1], larger(above, diagonal + score)))
    return advanced


def sweep_strips(sweep: Sweep, strips: Float[Array, "strips width alphabet"], events: Int[Array, "T lanes"]) -> Array:
    """Chains `sweep` along the profile; the last strip's last column holds the prefix scores."""
    start = jnp.zeros_like(events, strips.dtype)
    return lax.scan(lambda left, strip: (sweep(strip, events, left), None), start, strips)[0]


def lay_out(
    pssm: Float[Array, "alphabet columns"], events: Int[Array, "batch T"], max_width: int, lanes: int
) -> tuple[Float[Array, "strips width padded_alphabet"], Int[Array, "padded_batch T"]]:
    """Cuts the profile into even strips, fills the last group of lanes, and points padding at a row of zeros."""
    alphabet, columns = pssm.shape
    count = math.ceil(columns / max_width)
    width = math.ceil(columns / count)
    strips = jnp.pad(pssm, ((0, 1), (0, count * width - columns))).T.reshape(count, width, alphabet + 1)
    events = jnp.where((events >= 0) & (events < alphabet), events, alphabet)
    return strips, jnp.pad(events, ((0, -len(events) % lanes), (0, 0)))


def _sweep(strip: Array, events: Array, lefts: Array) -> Array:
    def step(row: list[Array], inputs: tuple[Array, Array]) -> tuple[list[Array], Array]:
        event, left = inputs
        scores = [column.at[event].get(mode="promise_in_bounds", wrap_negative_indices=False) for column in strip]
        row = advance_strip(row, left, scores)
        return row, row[-1]

    return lax.scan(step, [jnp.zeros_like(lefts[0])] * (len(strip) + 1), (events, lefts))[1]


def score_by_lanes(pssm: Float[Array, "alphabet columns"], events: Int[Array, "batch T"]) -> Float[Array, "batch T"]:
    """Prefix scores for a batch, on CPU."""
    batch, steps = events.shape
    lanes = min(batch, LANES)
    strips, events = lay_out(pssm, events, STRIP_COLUMNS, lanes)
    if len(pssm) < 256:  # With an entry for every value of a byte, the look-up compiles without a bounds check.
        strips, events = jnp.pad(strips, ((0, 0), (0, 0), (0, 255 - len(pssm)))), events.astype(jnp.uint8)
    groups = events.reshape(-1, lanes, steps).swapaxes(1, 2)
    scores = lax.map(lambda group: as_one_loop(functools.partial(sweep_strips, _sweep), strips, group), groups)
    return scores.swapaxes(1, 2).reshape(-1, steps)[:batch]
