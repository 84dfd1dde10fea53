"""The parts of an observation that have names: the keys of a dict, or what the user named in one vector."""

import math
import numbers
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import PyTree

from hrl_lang.envs import observations
from hrl_lang.envs.protocol import Environment
from hrl_lang.errors import InputError, check_type

_DERIVED = re.compile(r"(?:^|[\W_])(?:q?vel(?:ocity)?|quat|euler|rpy|force|torque|to)(?:$|[\W_])", re.IGNORECASE)
_POSE = re.compile(r"(?:pose|^object(?:-state)?)$")


class Span(NamedTuple):
    """Adjacent entries of a flattened part."""

    part: str
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def is_point(self) -> bool:
        return self.size in (2, 3)

    def read(self, entries: Any) -> Any:
        return entries[..., self.start : self.stop]


def spans(env: Environment) -> dict[str, Span]:
    """Returns the named spans of the observation's float vectors."""
    if env.named_entries:
        return {name: Span("", *ends) for name, ends in env.named_entries.items()}
    return {
        name: Span(name, 0, _read_size(name, math.prod(spec.shape)))
        for name, spec in observations.named(env.observation_spec).items()
        if name and spec.dtype.kind == "f" and len(spec.shape) <= 1 and name not in env.categories
        if not is_derived(name)
    }


def points(env: Environment) -> dict[str, Span]:
    """Returns the named spans that are points."""
    return {name: span for name, span in spans(env).items() if span.is_point}


def is_derived(name: str) -> bool:
    """Returns whether `name` is a velocity, rotation, force or offset. These may look like positions, but are not."""
    return bool(_DERIVED.search(name))


def _read_size(name: str, size: int) -> int:
    """Returns how many entries to read: only the position of a pose, and one of a gripper's two mirrored fingers.

    A pose begins with its position, as robosuite's "object" does.
    """
    return 3 if size >= 7 and _POSE.search(name) else 1 if size == 2 and "gripper" in name.lower() else size


def checked(names: Mapping[str, Any] | None, observation: PyTree) -> dict[str, tuple[int, int]]:
    """Converts each name's slice, index or list of indices to a start and a stop."""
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
        raise InputError(f"names has {name!r} for {where!r}; give an index or a slice within the {size} entries.")
    return int(entries[0]), int(entries[-1]) + 1
