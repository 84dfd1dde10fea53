"""Scores of every prefix of an episode against a profile, by the layout that suits the platform.

On a CPU, 45% of the time goes on looking up each event's scores, which AVX2 does one lane at a time. XLA gives one
program's loops a single core, so only a call outside `jit` uses several. The tests require equal results of all
layouts.
"""

import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from align.dp.lanes import LANES, score_by_lanes
from align.dp.rows import score_by_rows
from align.dp.tuning import bucket, pad_episodes, pad_to
from align.errors import InputError, shown

WIDTHS = (1, 4, 32, LANES)  # There are few batch widths, because each one is compiled separately.
SMALL_BATCH_CELLS = 2**18  # Up to here, padding costs less than compiling another shape.
_LEAST_CELLS_FOR_A_THREAD = 2**23  # A few milliseconds.


def prefix_scores(
    pssm: Float[ArrayLike, "alphabet columns"], events: Int[ArrayLike, "*batch T"]
) -> Float[Array, "*batch T"]:
    """The best free-gap alignment score of `events[..., :t + 1]` against the profile, for every `t`.

    Negative ids are padding. They, and ids beyond the alphabet, leave the score as it was. A NaN in the profile
    scores nothing. Outside `jit`, a large batch on a CPU is shared among the cores.
    """
    pssm, events = _as_array("pssm", pssm).astype(jnp.float32), as_ids(events)
    if pssm.ndim != 2:
        raise InputError(f"pssm has shape {pssm.shape}; give [alphabet, columns]")
    if events.size == 0 or pssm.size == 0:
        return jnp.zeros(events.shape, jnp.float32)
    episodes, cells = events.size // events.shape[-1], events.size * pssm.shape[1]
    threads = min(os.cpu_count() or 1, episodes // LANES, cells // _LEAST_CELLS_FOR_A_THREAD)
    if threads > 1 and jax.default_backend() == "cpu":
        return _score_in_threads(pssm, events, threads)
    return _score(pssm, events)


def _score_in_threads(pssm: Array, events: Array, threads: int) -> Array:
    """Splits the batch among threads, because XLA runs a program's loops on one core even if they are independent."""
    parts = jnp.array_split(events.reshape(-1, events.shape[-1]), threads)
    # Under `jit`, even the parts of a constant are tracers.
    if any(isinstance(array, jax.core.Tracer) for array in (pssm, *parts)):
        return _score(pssm, events)
    with ThreadPoolExecutor(threads) as pool:
        scores = list(pool.map(lambda part: _score(pssm, part).block_until_ready(), parts))
    return jnp.concatenate(scores).reshape(events.shape)


def as_ids(events: Int[ArrayLike, "..."], single: bool = False) -> Int[Array, "..."]:
    """Checks that these are event ids: one if `single`, and otherwise [..., T]."""
    ids = _as_array("event ids", events)
    if (ids.size and not jnp.issubdtype(ids.dtype, jnp.integer)) or (ids.ndim == 0) != single:
        wanted = "one integer id" if single else "integer ids as [..., T]"
        raise InputError(f"expected {wanted}, not {ids.dtype}{list(ids.shape)}; model.encode(events) gives ids")
    return ids


def _as_array(what: str, values: ArrayLike) -> Array:
    try:
        return jnp.asarray(values)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be an array of numbers, not {shown(values)}") from None


@jax.jit
def _score(pssm: Array, events: Array) -> Array:
    flat = events.reshape(-1, events.shape[-1]).astype(jnp.int32)
    return _by_layout(jnp.where(jnp.isnan(pssm), 0, pssm), flat).reshape(events.shape)


@jax.custom_jvp
def _by_layout(pssm: Float[Array, "alphabet columns"], events: Int[Array, "batch T"]) -> Float[Array, "batch T"]:
    return lax.platform_dependent(pssm, events, cpu=score_by_lanes, default=score_by_rows)


@_by_layout.defjvp
def _differentiate_by_rows(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    """Differentiates `score_by_rows`, because the derivative of `score_by_lanes` stores the table for each strip."""
    return jax.jvp(functools.partial(score_by_rows, events=primals[1]), primals[:1], tangents[:1])


def ragged_prefix_scores(
    pssm: Float[np.ndarray, "alphabet columns"], episodes: Sequence[Int[np.ndarray, " _T"]]
) -> list[Float[np.ndarray, " _T"]]:
    """`prefix_scores` for episodes of any lengths, in groups of like length and a few padded shapes."""
    padded = jnp.asarray(pad_to(pssm, *map(bucket, pssm.shape)))
    return in_batches(functools.partial(_score, padded), episodes)


def in_batches(
    score: Callable[[np.ndarray], ArrayLike],
    episodes: Sequence[Int[np.ndarray, " _T"]],
    max_cells: float = math.inf,
) -> list[Float[np.ndarray, " _T"]]:
    """Applies `score`, from [batch, T] to [batch, T], to the episodes' `batches`."""
    scores: dict[int, np.ndarray] = {}
    for group, block in batches(episodes, max_cells):
        rows = np.asarray(score(block))
        scores.update({index: row[: len(episodes[index])] for index, row in zip(group, rows, strict=False)})
    return [scores[index] for index in range(len(episodes))]


def batches(
    episodes: Sequence[Int[np.ndarray, " _T"]], max_cells: float = math.inf
) -> Iterator[tuple[list[int], Int[np.ndarray, "batch T"]]]:
    """Yields the indices of episodes of similar length, and those episodes padded. The longest come first.

    A batch is narrowed where it would be large and mostly padding, or would have over `max_cells` entries.
    """
    widest = next((width for width in WIDTHS if len(episodes) <= width), LANES)
    widths = [width for width in WIDTHS if width <= widest]
    order, start = sorted(range(len(episodes)), key=lambda index: -len(episodes[index])), 0
    while start < len(order):
        for width in reversed(widths):
            group = order[start : start + width]
            lengths = [len(episodes[index]) for index in group]
            if width * lengths[0] <= min(max_cells, max(SMALL_BATCH_CELLS, 4 * sum(lengths))):
                break
        yield group, pad_episodes([episodes[index] for index in group], width)
        start += width
