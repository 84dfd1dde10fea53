"""Tells which parts of an observation are grids of categories, from examples of them."""

import itertools
import math

import numpy as np
from jaxtyping import Num

_SMALLEST_SIDE, _MOST_CATEGORIES = 5, 32


def row_axis(examples: Num[np.ndarray, "examples *shape"]) -> int | None:
    """Returns the row axis of one example, which the column axis follows, or None if it is no grid of categories."""
    shape = examples.shape[1:]
    if len(shape) not in (2, 3) or examples.min() < -1 or examples.max() >= _MOST_CATEGORIES:
        return None
    if examples.dtype.kind == "f" and np.any(examples != np.round(examples)):
        return None
    # Choose the pair of axes that is closer to square. In a tie, the channels come last.
    pairs = [(abs(math.log(a / b)), at) for at, (a, b) in enumerate(itertools.pairwise(shape)) if _fits(a, b)]
    return min(pairs)[1] if pairs else None


def channels_last(
    grid: Num[np.ndarray, "*shape"], rank: int, rows: int
) -> Num[np.ndarray, "... rows columns channels"]:
    """Moves the channels last in a NumPy or JAX array. Its last `rank` axes are a grid with the row axis `rows`."""
    if rank == 2:
        return grid[..., None]
    return grid.swapaxes(-3, -2).swapaxes(-2, -1) if rows else grid


def _fits(rows: int, columns: int) -> bool:
    return min(rows, columns) >= _SMALLEST_SIDE
