"""A network's inputs, fitted to what the demonstrations show of each part of the observation.

The fit is a few ranges and names. It is made once, before training, and stored with the run.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Num

from hrl_lang.agents.vector import Vector
from hrl_lang.envs import grids
from hrl_lang.envs.mission import MISSION

_MOST_VALUES, _MOST_ENTRIES = 16, 4096
_NEAR = np.arange(-2, 3)
_FALL_OFF = 4.0  # For each cell of distance. It is steep, so the nearest cell dominates a sector's weighted sum.
_MOVING = 0.25  # The share of steps on which the agent's own position changes, at least.


class Numbers(NamedTuple):
    """Flags stay as they are. Other entries are scaled, and come with their sign or as one of a few categories."""

    part: str
    low: tuple[float, ...]
    high: tuple[float, ...]
    whole: tuple[bool, ...]
    origin: str = ""  # The part that has the agent's position, if these are positions to be taken relative to it.

    def __call__(self, parts: Mapping[str, Array], batch: tuple[int, ...]) -> Float[Array, "*batch inputs"]:
        x = _relative(parts, self.part, self.origin).reshape(*batch, -1).astype(jnp.float32)
        low, high, whole = np.array(self.low, np.float32), np.array(self.high, np.float32), np.array(self.whole)
        is_flag, is_signed = whole & (low >= 0) & (high <= 1), (low < 0) & (high > 0)
        if is_flag.all():
            return x
        centre = np.where(is_flag | is_signed, 0, (low + high) / 2)
        radius = np.maximum(high - centre, centre - low)
        radius = np.where(radius > 0, radius, np.maximum(1, abs(high)))
        few = whole & (high - low > 1) & (is_signed | (high - low < _MOST_VALUES))
        ranges = np.where(is_signed, -1, low), np.where(is_signed, 1, high)
        codes = [(at, value) for at in np.flatnonzero(few) for value in np.arange(ranges[0][at], ranges[1][at] + 1)]
        entries, values = np.array(codes, np.float32).reshape(-1, 2).T

        def row(array: np.ndarray) -> np.ndarray:
            return array.astype(np.float32).reshape(*[1] * len(batch), -1)

        scaled = jnp.clip((x - row(centre)) / row(radius), -4, 4)
        signs = jnp.sign(x[..., np.flatnonzero(is_signed)])
        return jnp.concatenate([scaled, signs, x[..., entries.astype(int)] == row(values)], axis=-1)


class Grid(NamedTuple):
    """Encodes a grid as one plane per category, centred on the agent: its cells, and nearness in each of nine sectors.

    On a fixed map, the cells are the 25 around the agent. In an egocentric view, all cells are used.
    """

    part: str
    rows: int  # As `grids.row_axis` gives it.
    planes: tuple[tuple[int, int], ...]  # Each one's channel and value.
    usual_change: float = 0.0  # How many cells of the planes a step changes, if any. It is 0 for a still map.
    marker: int = -1  # The plane that shows the agent on a map.
    origin: str = ""  # Without a marker, the part that has the agent's position.
    swapped: bool = False  # Whether that position has the column first.

    def __call__(self, parts: Mapping[str, Array], batch: tuple[int, ...]) -> Float[Array, "*batch regions planes"]:
        planes = self.split(parts[self.part], len(batch)).astype(jnp.float32)
        rows, columns, count = planes.shape[-3:]
        place: Any
        if self.marker >= 0:
            place = jnp.divmod(planes[..., self.marker].reshape(*batch, -1).argmax(axis=-1), columns)
        elif self.origin:
            place = jnp.unstack(parts[self.origin].astype(jnp.int32), axis=-1)[:: -1 if self.swapped else 1]
        else:
            place = rows // 2, columns // 2
        is_map = self.marker >= 0 or self.origin
        cells = _around(planes, *place) if is_map else planes.reshape(*batch, -1, count)
        sectors = _thirds(_thirds(planes, -3, place[0]), -2, place[1]).reshape(*batch, -1, count)
        # The root undoes most of the steepness.
        return jnp.concatenate([cells, 2 * jnp.sqrt(jnp.sqrt(sectors))], axis=-2)

    def split(self, grid: Any, batch_axes: int) -> Bool[Array, "*batch rows columns planes"]:
        grid = grids.channels_last(grid, grid.ndim - batch_axes, self.rows)
        channels, values = np.array(self.planes).T
        if not np.array_equal(channels, np.arange(grid.shape[-1])):
            grid = grid[..., channels]
        return grid == values.reshape(*[1] * (grid.ndim - 1), -1)


Inputs = tuple[Numbers | Grid | Vector, ...]  # A controller has one `Vector`, and a network has the others.


def fit(parts: Mapping[str, Num[np.ndarray, "frames ..."]], is_picture: Any) -> Inputs:
    """Fits an input to each part, except text and the parts for which `is_picture(shape, dtype)` holds."""
    parts = {name: part for name, part in sorted(parts.items()) if name != MISSION and part.size}
    axes = {name: grids.row_axis(part) for name, part in parts.items()}
    origin = _origin(parts)
    fitted: list[Numbers | Grid] = []
    for name, part in parts.items():
        if (rows := axes[name]) is not None:
            fitted.append(_grid(parts, name, rows, origin))
        elif not is_picture(part.shape[1:], part.dtype) and part[0].size <= _MOST_ENTRIES:
            fitted.append(_numbers(parts, name))
            if origin and name != origin and part.shape[1:][-1:] == parts[origin].shape[1:] and _is_place(part):
                fitted.append(_numbers(parts, name, origin))
    return tuple(fitted)


def to_json(inputs: Inputs) -> list[dict[str, Any]]:
    return [{"kind": type(one).__name__, **one._asdict()} for one in inputs]


def from_json(stored: list[dict[str, Any]]) -> Inputs:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

    kinds: dict[str, Any] = {"Numbers": Numbers, "Grid": Grid, "Vector": Vector}
    return tuple(kinds[one["kind"]](**{key: frozen(one[key]) for key in one.keys() - {"kind"}}) for one in stored)


def _numbers(parts: Mapping[str, np.ndarray], name: str, origin: str = "") -> Numbers:
    x = _relative(parts, name, origin).reshape(len(parts[name]), -1).astype(np.float32)
    ranges = x.min(axis=0), x.max(axis=0), np.all(x == np.round(x), axis=0)
    low, high, whole = (tuple(one.tolist()) for one in ranges)
    return Numbers(name, low, high, whole, origin)


def _grid(parts: Mapping[str, np.ndarray], name: str, rows: int, origin: str) -> Grid:
    cells = grids.channels_last(parts[name], parts[name].ndim - 1, rows).astype(int)
    ranges = zip(cells.min(axis=(0, 1, 2)), cells.max(axis=(0, 1, 2)), strict=True)
    values = [[1] if 0 <= low <= high <= 1 else range(low, high + 1) for low, high in ranges]
    grid = Grid(name, rows, tuple((channel, int(value)) for channel, own in enumerate(values) for value in own))
    planes = np.asarray(grid.split(parts[name], 1))
    flat = planes.reshape(len(planes), -1, len(grid.planes))
    changes = np.sum(flat[1:] != flat[:-1], axis=(1, 2))
    if np.mean(changes > 0) >= _MOVING:
        grid = grid._replace(usual_change=float(np.median(changes[changes > 0])))
    # The agent's plane has exactly one cell set in every frame, and moves the most. An egocentric view has none.
    moves = np.mean(np.diff(flat.argmax(axis=1), axis=0) != 0, axis=0) * np.all(flat.sum(axis=1) == 1, axis=0)
    scenery_moves = np.mean(np.diff(cells, axis=0).any(axis=-1).sum(axis=(1, 2)) > 4)
    if scenery_moves >= _MOVING:
        return grid
    if moves.max() >= _MOVING:
        return grid._replace(marker=int(moves.argmax()))
    if origin and parts[origin].shape[1:] == (2,):
        # With row and column confused, the position would put the agent on many kinds of cell, or off the map.
        places = {swapped: parts[origin].astype(int)[:, :: -1 if swapped else 1] for swapped in (False, True)}
        usual = {
            swapped: np.unique(cells[np.arange(len(cells)), *place.T], axis=0, return_counts=True)[1].max()
            for swapped, place in places.items()
            if np.all(place < cells.shape[1:3])
        }
        return grid._replace(origin=origin, swapped=max(usual, key=usual.__getitem__)) if usual else grid
    return grid


def _origin(parts: Mapping[str, np.ndarray]) -> str:
    """The part that is most like the agent's position: two or three coordinates that often change."""
    moves = {
        name: np.diff(part.astype(float), axis=0).any(axis=1).mean()
        for name, part in parts.items()
        if part.shape[1:] in ((2,), (3,)) and _is_place(part)
    }
    return max((name for name in moves if moves[name] >= _MOVING), key=moves.__getitem__, default="")


def _is_place(part: np.ndarray) -> bool:
    """Returns whether the part looks like a position, unlike an offset (signed) or a flag (two values)."""
    return bool(part.min() >= 0 and len(np.unique(part)) > 2)


def _relative(parts: Mapping[str, Any], name: str, origin: str) -> Any:
    if not origin:
        return parts[name]
    place, start = parts[name].astype(np.float32), parts[origin].astype(np.float32)
    return place - start.reshape(*start.shape[:-1], *[1] * (place.ndim - start.ndim), -1)


def _around(
    planes: Float[Array, "*batch rows columns planes"], row: Any, column: Any
) -> Float[Array, "*batch 25 planes"]:
    """Returns the 5 x 5 cells around a position. Beyond the grid's edge, all planes are 0."""
    *batch, rows, columns, count = planes.shape
    down, across = np.reshape(np.meshgrid(_NEAR, _NEAR, indexing="ij"), (2, 1, -1))
    row, column = row.reshape(-1, 1) + down, column.reshape(-1, 1) + across
    inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
    cells = jnp.where(inside, (rows * jnp.arange(len(row))[:, None] + row) * columns + column, 0)
    return (planes.reshape(-1, count)[cells] * inside[..., None]).reshape(*batch, -1, count)


def _thirds(planes: Float[Array, "*batch rows columns planes"], axis: int, place: Any) -> Float[Array, "..."]:
    """Sums before, at and after `place` along `axis`, with weights that fall off steeply.

    A matrix product would first transpose the whole batch, which takes ten times as long on a CPU.
    """
    sums = [jnp.zeros_like(planes.take(0, axis))] * 3
    for at, line in enumerate(jnp.unstack(planes, axis=axis)):
        if isinstance(place, int):
            sums[np.sign(at - place) + 1] += _FALL_OFF ** -abs(at - place) * line
        else:
            offset = (at - place)[..., None, None]
            weights = [(jnp.sign(offset) == side) * _FALL_OFF ** -jnp.float32(abs(offset)) for side in (-1, 0, 1)]
            sums = [total + weight * line for total, weight in zip(sums, weights, strict=True)]
    return jnp.stack(sums, axis)
