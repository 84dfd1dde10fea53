"""Events and arrays as JSON values. Invalid ones raise `ValueError`, and the caller adds their location."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from align.errors import InputError, shown


def event_to_json(event: Hashable) -> Any:
    if isinstance(event, tuple):
        return [event_to_json(part) for part in event]
    if isinstance(event, np.integer):  # Left inside named tuples, which `fit` does not rebuild.
        return int(event)
    if not isinstance(event, str | int):
        raise InputError(f"cannot save the event {shown(event)}; use strings, integers or tuples of them")
    return event


def event_from_json(value: Any) -> Hashable:
    """Strings and integers are themselves, and lists are tuples."""
    if isinstance(value, list | tuple):
        return tuple(map(event_from_json, value))
    if isinstance(value, float) and value.is_integer():
        return int(value)
    require(isinstance(value, str | int), f"the event {shown(value)} is not a string, an integer or a list of them")
    return value


def finite(values: Any, dtype: Any) -> np.ndarray:
    require(bool(np.all(np.abs(np.asarray(values, np.float64)) < 1e38)), "a number is missing or not finite")
    return np.asarray(values, dtype)


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
