"""Converts an environment's observations, recorded or live, to events or to rows of numbers."""

import functools
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from align.errors import InputError

EventFunction = Callable[[Any, Any], Hashable | None]
"""From the observations before and after a step to its event, or to None if nothing of note happened."""

CURE = "pass events, a function of two consecutive observations"


def is_discrete(observation: Any) -> bool:
    """Returns whether the observation is a single integer, which can be used directly as an event."""
    return isinstance(observation, int | np.integer | np.ndarray) and _is_whole_number(np.asarray(observation))


def as_row(observation: Any) -> Float[np.ndarray, " features"]:
    """All the numbers of an array, or of dicts and tuples of arrays. Text is left out."""
    if not (parts := [values.ravel() for _, values in _numeric_parts(observation)]):
        raise InputError(f"the observations hold no numbers; {CURE}")
    return np.concatenate(parts, dtype=np.float64)


def column_names(observation: Any) -> tuple[str, ...]:
    """A name for each entry of `as_row`, such as "x3", "direction" or "image[2,0,1]"."""
    return tuple(name for path, values in _numeric_parts(observation) for name in _names(path, values.shape))


def _is_whole_number(values: np.ndarray) -> bool:
    return values.ndim == 0 and values.dtype.kind in "iu"


def _numeric_parts(observation: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    if isinstance(observation, Mapping | tuple):
        # Sorted, because a file need not keep a dict's order.
        for key in sorted(observation) if isinstance(observation, Mapping) else range(len(observation)):
            yield from _numeric_parts(observation[key], (*path, str(key)))
    elif (values := np.asarray(observation)).dtype.kind in "biuf":
        yield path, values


@functools.cache
def _names(path: tuple[str, ...], shape: tuple[int, ...]) -> list[str]:
    stem = ".".join(path) or "x"
    if not path and len(shape) == 1:
        return [f"x{index}" for index in range(shape[0])]  # As in an `.npz` file.
    return [f"{stem}[{','.join(map(str, index))}]" if index else stem for index in np.ndindex(shape)]
