"""The best global alignment of two profiles.

The table is filled in tiles of one shape, so one compilation serves every length. Only the tiles' edges are kept;
the traceback fills again the few tiles that it crosses. To improve a known path, only the tiles near it are filled.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, UInt8
from scipy import sparse

from align.dp.affine import ACROSS, ACROSS_OPENS, ARRIVAL, DOWN, DOWN_OPENS, IMPOSSIBLE, MATCH, Edge, GapCosts, advance
from align.dp.tuning import as_one_loop, bucket, pad_to

ROWS, COLUMNS = 256, 512
CACHED_TILES = 256
REACH = 256  # How many columns to either side of a known path are sure to be searched.
BYTES_PER_CELL = 8 * (1 / ROWS + 1 / COLUMNS)


class Side(NamedTuple):
    """A profile as the aligner sees it."""

    frequencies: np.ndarray | sparse.csr_array  # [columns, alphabet]
    costs: Float[np.ndarray, "3 columns"]  # The fields of `GapCosts`.
    first_site: float  # `GapCosts.site` before the first column.


class Path(NamedTuple):
    """An alignment: for each of its columns, whether each side has a column there."""

    has_a: Bool[np.ndarray, " length"]
    has_b: Bool[np.ndarray, " length"]


def best_path(a: Side, b: Side, matrix: Float[np.ndarray, "alphabet alphabet"], near: Path | None = None) -> Path:
    """Aligns `a` with `b`; a pair of columns scores `a.frequencies[i] @ matrix @ b.frequencies[j]`."""
    table = _Table(a, b, matrix, near)
    i, j = table.shape
    table.fill()
    backwards, gap = [], np.int32(MATCH)
    while i and j:
        band, tile = (i - 1) // ROWS, (j - 1) // COLUMNS
        moves = table.tile(band, tile)[-1]
        steps, (count, i, j, gap) = map(np.asarray, _trace(moves, i - band * ROWS, j - tile * COLUMNS, int(gap)))
        i, j = int(i) + band * ROWS, int(j) + tile * COLUMNS
        backwards.append(steps[:count])
    steps = np.concatenate([*backwards, np.full(i, DOWN), np.full(j, ACROSS)])[::-1]
    table.clear()
    return Path(steps != ACROSS, steps != DOWN)


class _Table:
    """The score table, held as the edges between its tiles."""

    def __init__(self, a: Side, b: Side, matrix: np.ndarray, near: Path | None) -> None:
        self.a, self.b, self.matrix = a, b, matrix
        self.shape = a.costs.shape[1], b.costs.shape[1]
        self.bands, self.tiles = math.ceil(self.shape[0] / ROWS), math.ceil(self.shape[1] / COLUMNS)
        self.down, self.across = pad_to(a.costs, 3, self.bands * ROWS), pad_to(b.costs, 3, self.tiles * COLUMNS)
        self.searched = [range(self.tiles) if near is None else self._near(near, band) for band in range(self.bands)]
        self.tops = np.full((self.bands + 1, 2, self.tiles * COLUMNS), IMPOSSIBLE, np.float32)
        self.lefts = np.full((self.tiles + 1, 2, self.bands * ROWS), IMPOSSIBLE, np.float32)
        self.tops[0], self.lefts[0] = _border(self.across, a.first_site), _border(self.down, b.first_site)
        self.band = functools.lru_cache(1)(self._band)
        self.tile = functools.lru_cache(CACHED_TILES)(self._tile)

    def fill(self) -> None:
        for band, tiles in enumerate(self.searched):
            for tile in tiles:
                bottom, right, _ = self.tile(band, tile)
                self.tops[band + 1, :, _span(tile, COLUMNS)], self.lefts[tile + 1, :, _span(band, ROWS)] = bottom, right

    def clear(self) -> None:
        """Frees the memory now: the caches refer back to the table, so it would wait for the garbage collector."""
        del self.band, self.tile

    def _near(self, path: Path, band: int) -> range:
        enters, leaves = np.searchsorted(np.cumsum(path.has_a), [band * ROWS, (band + 1) * ROWS + 1])
        first, last = (int(path.has_b[:step].sum()) for step in (enters, leaves))
        return range(max(first - REACH, 0) // COLUMNS, min((last + REACH) // COLUMNS + 1, self.tiles))

    def _band(self, band: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns two matrices whose product is the band's scores.

        They cover only the events in the band, so that a large alphabet costs little.
        """
        rows, tiles = self.a.frequencies[_span(band, ROWS)], self.searched[band]
        present = np.flatnonzero(rows.sum(axis=0))
        own = rows[:, present] if isinstance(rows, np.ndarray) else rows[:, present].toarray()
        inner = bucket(len(present))
        against_b = self.b.frequencies[tiles.start * COLUMNS : tiles.stop * COLUMNS] @ self.matrix[present].T
        return pad_to(own, ROWS, inner), pad_to(against_b, len(tiles) * COLUMNS, inner)

    def _tile(self, band: int, tile: int) -> tuple[Array, Array, Array]:
        rows, columns = _span(band, ROWS), _span(tile, COLUMNS)
        if tile:
            corner = self.tops[band, 0, columns.start - 1]
        else:
            corner = self.lefts[0, 0, rows.start - 1] if band else np.float32(0)
        frequencies, against_b = self.band(band)
        return _fill(
            _column_scores(frequencies, against_b[_span(tile - self.searched[band].start, COLUMNS)]),
            min(ROWS, self.shape[0] - rows.start),
            corner,
            np.vstack([self.lefts[tile, :, rows], self.down[:, rows]]),
            np.vstack([self.tops[band, :, columns], self.across[:, columns], np.cumsum(self.across[1, columns])]),
        )


def _span(index: int, size: int) -> slice:
    return slice(index * size, (index + 1) * size)


def _border(costs: np.ndarray, site: float) -> np.ndarray:
    """The `Edge` of the table's first row or column, which is one leading gap."""
    best = -(costs[0, :1] * site + np.cumsum(costs[1]))
    return np.stack([best, np.full_like(best, IMPOSSIBLE)])


@jax.jit
def _column_scores(a: Float[Array, "rows events"], b: Float[Array, "columns events"]) -> Float[Array, "rows columns"]:
    return jnp.matmul(a, b.T, precision="highest")


@jax.jit
def _fill(
    scores: Float[Array, "rows columns"],
    height: Array,
    corner: Array,
    by_row: Float[Array, "5 rows"],
    by_column: Float[Array, "6 columns"],
) -> tuple[Float[Array, "2 columns"], Float[Array, "2 rows"], UInt8[Array, "rows columns"]]:
    """Fills a tile's first `height` rows. Inputs come stacked because each argument costs a transfer."""

    def fill(scores: Array, height: Array, corner: Array, by_row: Array, by_column: Array) -> tuple[Array, ...]:
        across, travelled = GapCosts(*by_column[2:5]), by_column[5]

        def fill_row(i: Array, carry: tuple[Edge, Array, Array, Array]) -> tuple[Edge, Array, Array, Array]:
            above, corner, right, moves = carry
            i = i.astype(jnp.uint32)  # An unsigned index avoids the code for negative indices.
            inputs = by_row[:, i]
            left, down = Edge(*inputs[:2]), GapCosts(*inputs[2:])
            row, last, row_moves = advance(above, left, corner, scores[i], down, across, travelled)
            right = lax.dynamic_update_index_in_dim(right, jnp.stack(last), i, 1)
            return row, left.best, right, lax.dynamic_update_index_in_dim(moves, row_moves, i, 0)

        start = Edge(*by_column[:2]), corner, jnp.zeros_like(by_row[:2]), jnp.zeros(scores.shape, jnp.uint8)
        bottom, _, right, moves = lax.fori_loop(0, height, fill_row, start)
        return jnp.stack(bottom), right, moves

    return as_one_loop(fill, scores, height, corner, by_row, by_column)


@jax.jit
def _trace(moves: UInt8[Array, "rows columns"], i: Array, j: Array, gap: Array) -> tuple[Array, Array]:
    """Walks back from cell (i, j), counted from 1, out of the tile. `gap` is the one that the walk is in, or MATCH.

    Returns the steps, and (their number, i, j, gap) at the exit.
    """

    def step_back(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        steps, count, i, j, gap = carry
        move = moves[i - 1, j - 1].astype(gap.dtype)
        step = jnp.where(gap == MATCH, move & ARRIVAL, gap)
        opens = move & jnp.where(step == DOWN, DOWN_OPENS, ACROSS_OPENS)
        gap = jnp.where(opens, MATCH, step)
        return steps.at[count].set(step), count + 1, i - (step != ACROSS), j - (step != DOWN), gap

    start: tuple[Array, ...] = jnp.zeros(ROWS + COLUMNS, gap.dtype), jnp.zeros_like(i), i, j, gap
    steps, *at_exit = lax.while_loop(lambda carry: (carry[2] > 0) & (carry[3] > 0), step_back, start)
    return steps, jnp.stack(at_exit)
