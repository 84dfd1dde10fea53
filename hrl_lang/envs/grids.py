"""Tells which parts of an observation are grids of categories, from examples of them."""

import itertools
import math

import numpy as np
from jaxtyping import Num

_SMALLEST_SIDE, _MOST_CATEGORIES = 5, 32


def row_axis(examples: Num[np.ndarray, "examples *shape"]) -> int | None:
    """The axis of one example that has its rows, with its columns next. None if it is no grid of categories."""
    shape = examples.shape[1:]
    if len(shape) not in (2, 3) or examples.min() < -1 or examples.max() >= _MOST_CATEGORIES:
        return None
    if examples.dtype.kind == "f" and np.any(examples != np.round(examples)):
        return None
    # Of two pairs of axes, the squarer one; channels come last where both are alike.
    pairs = [(abs(math.log(a / b)), at) for at, (a, b) in enumerate(itertools.pairwise(shape)) if _fits(a, b)]
    return min(pairs)[1] if pairs else None


def channels_last(
    grid: Num[np.ndarray, "*shape"], rank: int, rows: int
) -> Num[np.ndarray, "... rows columns channels"]:
    """For NumPy's or JAX's arrays, whose last `rank` axes are a grid with its rows on axis `rows` of those."""
    if rank == 2:
        return grid[..., None]
    return grid.swapaxes(-3, -2).swapaxes(-2, -1) if rows else grid


def _fits(rows: int, columns: int) -> bool:
    return min(rows, columns) >= _SMALLEST_SIDE
