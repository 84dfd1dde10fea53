"""Prefix scores with one episode per SIMD lane, which is the layout for a CPU.

The profile is cut into strips of columns. A strip is swept over all of time with its row held in registers, and
hands only its last column to the next strip.
"""

import math

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from align.dp.tuning import as_one_loop
from align.plumbing.minmax import larger

LANES = 128
STRIP_COLUMNS = 10  # AVX2 has 16 registers.


def _lay_out(
    pssm: Float[Array, "alphabet columns"], events: Int[Array, "batch T"], lanes: int
) -> tuple[Float[Array, "strips width padded_alphabet"], Int[Array, "padded_batch T"]]:
    """Cuts the profile into even strips, fills the last group of lanes, and points padding at a row of zeros."""
    alphabet, columns = pssm.shape
    count = math.ceil(columns / STRIP_COLUMNS)
    width = math.ceil(columns / count)
    strips = jnp.pad(pssm, ((0, 1), (0, count * width - columns))).T.reshape(count, width, alphabet + 1)
    events = jnp.where((events >= 0) & (events < alphabet), events, alphabet)
    return strips, jnp.pad(events, ((0, -len(events) % lanes), (0, 0)))


def _sweep_strips(strips: Float[Array, "strips width alphabet"], events: Int[Array, "T lanes"]) -> Array:
    """The last column of the last strip, which holds the prefix scores."""
    start = jnp.zeros_like(events, strips.dtype)
    return lax.scan(lambda left, strip: (_sweep(strip, events, left), None), start, strips)[0]


def _sweep(
    strip: Float[Array, "width alphabet"], events: Int[Array, "T lanes"], lefts: Float[Array, "T lanes"]
) -> Float[Array, "T lanes"]:
    """Returns the strip's last column, given the column to its left, which the scan keeps in `row[0]`."""

    def step(row: list[Array], inputs: tuple[Array, Array]) -> tuple[list[Array], Array]:
        event, left = inputs
        scores = [column.at[event].get(mode="promise_in_bounds", wrap_negative_indices=False) for column in strip]
        advanced = [left]
        for diagonal, above, score in zip(row[:-1], row[1:], scores, strict=True):
            advanced.append(larger(advanced[-1], larger(above, diagonal + score)))
        return advanced, advanced[-1]

    return lax.scan(step, [jnp.zeros_like(lefts[0])] * (len(strip) + 1), (events, lefts))[1]


def score_by_lanes(pssm: Float[Array, "alphabet columns"], events: Int[Array, "batch T"]) -> Float[Array, "batch T"]:
    """Prefix scores for a batch, on CPU."""
    batch, steps = events.shape
    lanes = min(batch, LANES)
    strips, events = _lay_out(pssm, events, lanes)
    if len(pssm) < 256:  # With an entry for every value of a byte, the look-up compiles without a bounds check.
        strips, events = jnp.pad(strips, ((0, 0), (0, 0), (0, 255 - len(pssm)))), events.astype(jnp.uint8)
    groups = events.reshape(-1, lanes, steps).swapaxes(1, 2)
    scores = lax.map(lambda group: as_one_loop(_sweep_strips, strips, group), groups)
    return scores.swapaxes(1, 2).reshape(-1, steps)[:batch]
