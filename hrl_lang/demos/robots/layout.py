"""Converts the observations in a robot's file to an environment's format, or else to a vector with named entries."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import PyTree

from hrl_lang.envs import Environment, observations
from hrl_lang.envs.names import is_derived

EntryNames = Mapping[str, Sequence[str]]  # As `Reader.entry_names`.
_AXIS = re.compile(r"(?:(.*)[._ /-])?([xyz])(?:\.pos)?", re.IGNORECASE)
# Every movement changes the joints, so they do not mark a step of the plan.
_JOINT = re.compile(r"shoulder|elbow|wrist|waist|forearm|joint|motor|\d$", re.IGNORECASE)
_LEROBOTS = {"agent_pos": "state", "pixels": "image"}  # LeRobot's names in environments, and in files.


def wants_pictures(env: Environment) -> bool:
    return any(len(part.shape) == 3 for part in observations.named(env.observation_spec).values())


def for_environment(parts: dict[str, np.ndarray], entry_names: EntryNames | None, env: Environment) -> PyTree:
    """Selects the parts that `env` observes. If they do not fit, it returns all parts, and `env` refuses them."""
    wanted = observations.named(env.observation_spec)
    if "" not in wanted:
        stored = {
            name: _LEROBOTS.get(name, name.replace("pixels/", "images.")) for name in wanted.keys() - parts.keys()
        }
        stored |= {name: name for name in wanted.keys() & parts.keys()}
        return {name: parts[own] for name, own in stored.items()} if {*stored.values()} <= parts.keys() else parts
    shape = wanted[""].shape
    for name in parts:  # Among several parts, another may have that size by chance.
        if parts[name].shape[1:] == shape and (len(parts) == 1 or name in ("state", "flat") or len(shape) > 1):
            return parts[name]
    # Only names can tell the order, since HDF5 keeps none.
    order = entry_names or sorted(env.named_entries.keys() & parts.keys(), key=env.named_entries.__getitem__)
    return joined(parts, order) if (sum(parts[name][0].size for name in order),) == shape else parts


def joined(parts: dict[str, np.ndarray], order: Any) -> np.ndarray:
    return np.concatenate([parts[name].reshape(len(parts[name]), -1) for name in order], axis=1, dtype=np.float32)


def named_entries(parts: dict[str, np.ndarray], entry_names: EntryNames) -> dict[str, tuple[int, int]]:
    """Returns the named spans of the joined vector. "hand_x", "hand_y" and "hand_z", for example, form one point."""
    named, start = {}, 0
    for part, names in entry_names.items():
        size = math.prod(parts[part].shape[1:])
        if not names and size <= 3 and not part.endswith("state"):
            named[part] = start, start + size
        axes = [_AXIS.fullmatch(name) for name in names]
        groups = [name if axis is None else axis[1] or _bare(part) for name, axis in zip(names, axes, strict=True)]
        for name, entries in itertools.groupby(range(len(names)), groups.__getitem__):
            first, *rest = entries
            if not (is_derived(name) or (_JOINT.search(name) and not rest and "gripper" not in name)):
                named.setdefault(name.replace(".", " "), (start + first, start + first + 1 + len(rest)))
        start += size
    return named


def _bare(part: str) -> str:
    """Returns a name for the point whose entries are just "x", "y" and "z"."""
    return {"state": "hand", "environment_state": "object"}.get(part, part)
