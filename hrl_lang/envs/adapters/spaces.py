"""Converts between Gymnasium's spaces and values and the protocol's. Needs the `gymnasium` extra."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from align.plumbing.extras import needs_extra
from hrl_lang.envs import observations
from hrl_lang.envs.mission import MISSION, encode_mission
from hrl_lang.envs.protocol import ActionSpec, BoxSpec, Spec
from hrl_lang.errors import InputError

with needs_extra("gymnasium"):
    from gymnasium import spaces

_MOST_BINS = 64


def action_spec(space: spaces.Space) -> Spec:
    if isinstance(space, spaces.Box) and _is_continuous(space):
        return BoxSpec(tuple(space.low.ravel().tolist()), tuple(space.high.ravel().tolist()))
    return ActionSpec(tuple(_bins(space)[0].ravel().tolist()))


def to_action(space: spaces.Space, action: np.ndarray) -> Any:
    """Converts the protocol's action vector to a value of the space."""
    value = action.reshape(space.shape or ())
    if isinstance(space, spaces.Box) and _is_continuous(space):
        # As float32, a bound can lie just outside the space.
        value = np.clip(value if space.dtype.kind == "f" else value.round(), space.low, space.high)
        return np.asarray(value, space.dtype)
    value = value + _bins(space)[1]
    return int(value) if isinstance(space, spaces.Discrete) else np.asarray(value, space.dtype)


def from_action(space: spaces.Space, value: Any) -> np.ndarray:
    if _is_continuous(space):
        return np.asarray(value, np.float32).ravel()
    return np.asarray(np.ravel(value) - _bins(space)[1].ravel(), np.int32)


def first_action(space: spaces.Space) -> np.ndarray:
    """Returns the value of the space that corresponds to the protocol's all-zero action."""
    return np.zeros(1, np.int32) if _is_continuous(space) else _bins(space)[1].astype(np.int32).ravel()


def from_observation(space: spaces.Space, value: Any) -> np.ndarray | dict[str, np.ndarray]:
    """Returns an array or a flat dict of arrays. Discrete values become one-hot, and text becomes the mission."""
    if isinstance(value, str):
        return {MISSION: encode_mission(value)}
    if isinstance(space, spaces.Box):
        return np.asarray(value, np.uint8 if space.dtype == np.uint8 else np.float32)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return np.asarray(spaces.flatten(space, value), np.float32)
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        raise InputError(f"Observations in {space} have no fixed shape; wrap the environment so that they do.")
    flat: dict[str, np.ndarray] = {}
    for key, subspace in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
        part = from_observation(subspace, value[key])
        for inner, array in part.items() if isinstance(part, dict) else [("", part)]:
            name = MISSION if inner == MISSION else f"{key}/{inner}".rstrip("/")
            if name in flat:
                raise InputError(f"Two parts of the observation would both be {name!r}; keep one text at most.")
            flat[name] = array
    return flat


def one_hot(space: spaces.Space, parts: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Encodes the discrete ones among stacked observations as `from_observation` does, unless they already are."""
    leaves = dict(_leaves(space))
    parts = observations.unpacked(parts, list(leaves))
    for name, leaf in leaves.items():
        is_discrete = isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)
        if is_discrete and name in parts and parts[name].shape[1:] == leaf.shape:
            values, rows = np.unique(observations.cast(parts[name], leaf.dtype), axis=0, return_inverse=True)
            if outside := [value for value in values if not leaf.contains(value)]:
                raise ValueError(f"the value {outside[0]}, which is not in {leaf}")
            parts[name] = np.stack([np.asarray(spaces.flatten(leaf, value)) for value in values])[rows.ravel()]
    return parts


def categories(space: spaces.Space) -> dict[str, list[range]]:
    """Returns the possible values of each entry, for each part that `from_observation` makes one-hot."""
    return {
        name: [range(first, first + count) for count, first in zip(*(one.ravel() for one in _bins(leaf)), strict=True)]
        for name, leaf in _leaves(space)
        if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete)
    }


def _leaves(space: spaces.Space, name: str = "") -> Iterator[tuple[str, spaces.Space]]:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield name, space
        return
    for key, subspace in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
        yield from _leaves(subspace, f"{name}/{key}".lstrip("/"))


def _is_continuous(space: spaces.Space) -> bool:
    """Returns whether actions are continuous. An integer Box with many values counts; its actions are rounded."""
    if not (isinstance(space, spaces.Box) and space.is_bounded()):
        return False
    return space.dtype.kind == "f" or bool(np.any(space.high.astype(float) - space.low >= _MOST_BINS))


def _bins(space: spaces.Space) -> tuple[np.ndarray, np.ndarray]:
    """Returns each entry's number of values, and its first value."""
    if isinstance(space, spaces.Discrete):
        return np.asarray(space.n), np.asarray(space.start)
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec, space.start
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2), np.zeros(space.shape, int)
    if isinstance(space, spaces.Box) and space.is_bounded():
        return space.high.astype(int) - space.low + 1, space.low.astype(int)
    raise InputError(f"Actions must be Discrete, MultiDiscrete, MultiBinary or a bounded Box, not {space}.")
