"""The names that a user gives to parts of an observation that is one vector."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import PyTree

from hrl_lang.errors import InputError, check_type


def checked(names: Mapping[str, Any] | None, observation: PyTree) -> dict[str, tuple[int, int]]:
    """From a slice, an index or a list of indices for each name, to a start and a stop."""
    check_type("names", names, Mapping | None, 'a dict such as {"hand": slice(0, 3), "gripper": 3}')
    if names and (isinstance(observation, dict) or observation.ndim != 1):
        raise InputError("names is for an observation that is one vector; drop it, since a Dict's keys are its names.")
    return {name: _span(name, where, len(observation)) for name, where in (names or {}).items()}


def _span(name: str, where: Any, size: int) -> tuple[int, int]:
    check_type("Each key of names", name, str, "a string")
    ends = [end for end in (where.start, where.stop) if end is not None] if isinstance(where, slice) else []
    try:
        entries = np.ravel(np.arange(size)[where if isinstance(where, slice | numbers.Integral) else list(where)])
    except (IndexError, TypeError):
        entries = np.arange(0)
    if not (name.strip() and entries.size) or np.any(np.diff(entries) != 1) or any(abs(end) > size for end in ends):
        raise InputError(f"names has {name!r} for {where!r}; give a name to adjacent ones of the {size} entries.")
    return int(entries[0]), int(entries[-1]) + 1
