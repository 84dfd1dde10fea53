"""Stores Gymnasium spaces in a set, and converts stored columns back to their values. Needs the `gymnasium` extra."""

import json
import string
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from align.plumbing.extras import needs_extra
from hrl_lang.envs import Environment, observations
from hrl_lang.envs.adapters import spaces as adapted
from hrl_lang.envs.mission import MISSION

with needs_extra("gymnasium"):
    from gymnasium import spaces

_LONGEST_TEXT = 4096


def describe(env: Any) -> str:
    """Returns the Gymnasium observation and action spaces of `env`, as JSON."""
    return json.dumps([_fields(env.observation_space), _fields(env.action_space)])


def of(env: Environment) -> str:
    """`describe`, for an environment of the protocol."""
    from hrl_lang.envs.adapters.gymnasium import GymnasiumEnv  # Importing it registers the tasks.

    return describe(getattr(env, "pool", None) or GymnasiumEnv(env))


def parse(description: str) -> tuple[spaces.Space, spaces.Space]:
    """Returns the observation space and the action space."""
    observed, taken = json.loads(description)
    return _space(observed), _space(taken)


def to_store(space: spaces.Space, value: Any) -> Any:
    """Returns a copy of an observation as the adapter gives it, but with its text unhashed."""
    # Many environments write each observation into the same array.
    parts = jax.tree.map(np.array, adapted.from_observation(space, value))
    if not (isinstance(parts, dict) and MISSION in parts):
        return parts
    return parts | {MISSION: next((leaf for leaf in jax.tree.leaves(value) if isinstance(leaf, str)), parts[MISSION])}


def own_observations(space: spaces.Space, stored: Any, texts: list[str]) -> Any:
    """Undoes `to_store` for an episode, with time innermost. Without `texts`, a text stays hashed."""
    parts = adapted.one_hot(space, observations.named(stored))

    def own(space: spaces.Space, name: str) -> Any:
        if isinstance(space, spaces.Dict):
            return {key: own(part, f"{name}/{key}".lstrip("/")) for key, part in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(own(part, f"{name}/{key}".lstrip("/")) for key, part in enumerate(space))
        if isinstance(space, spaces.Text):
            return texts or parts[MISSION]
        if isinstance(space, spaces.Box):
            return _in_box(space, parts[name])
        return np.stack([spaces.unflatten(space, row) for row in parts[name]])

    return own(space, "")


def own_actions(space: spaces.Space, stored: np.ndarray, native: bool) -> np.ndarray:
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return _in_box(space, stored)
    numbered = stored if native else stored + adapted.first_action(space)
    return observations.cast(numbered, space.dtype).reshape(len(stored), *space.shape or ())


def _in_box(box: spaces.Box, stored: np.ndarray) -> np.ndarray:
    values = stored.astype(box.dtype, copy=False).reshape(len(stored), *box.shape)
    if box.dtype == np.float64:  # Rounding to 32 bits may have moved a value on a bound beyond it.
        for bound in (box.low, box.high):
            with np.errstate(over="ignore"):
                values = np.where(values == bound.astype(np.float32), bound, values)
    return values


def _fields(space: spaces.Space) -> list[Any]:
    """Returns a space's class name and arguments. Minari's format would list an image's bounds for every pixel."""
    match space:
        case spaces.Dict():
            return ["Dict", [(key, _fields(part)) for key, part in space.items()]]
        case spaces.Tuple():
            return ["Tuple", list(map(_fields, space))]
        case spaces.Box():
            low, high = (np.unique(one) if len(np.unique(one)) == 1 else one.ravel() for one in (space.low, space.high))
            return ["Box", low.tolist(), high.tolist(), space.shape, str(space.dtype)]
        case spaces.Discrete():
            return ["Discrete", int(space.n), int(space.start)]
        case spaces.MultiDiscrete():
            return ["MultiDiscrete", space.nvec.tolist(), space.start.tolist(), str(space.dtype)]
        case spaces.MultiBinary():
            return ["MultiBinary", space.n]
        case spaces.Text():
            return ["Text", space.min_length, space.max_length, space.characters]
    return ["Text", 0, _LONGEST_TEXT, string.printable]  # Any other space, such as MiniGrid's, holds text.


def _space(fields: Iterable[Any]) -> spaces.Space:
    match fields:
        case ["Dict", parts]:
            return spaces.Dict([(key, _space(part)) for key, part in parts])
        case ["Tuple", parts]:
            return spaces.Tuple(map(_space, parts))
        case ["Box", low, high, shape, dtype]:
            return spaces.Box(
                np.resize(np.array(low, dtype), shape), np.resize(np.array(high, dtype), shape), None, dtype
            )
        case ["Discrete", count, start]:
            return spaces.Discrete(count, start=start)
        case ["MultiDiscrete", counts, start, dtype]:
            return spaces.MultiDiscrete(counts, dtype, start=start)
        case ["MultiBinary", shape]:
            return spaces.MultiBinary(shape)
        case ["Text", shortest, longest, characters]:
            return spaces.Text(longest, min_length=shortest, charset=characters)
    raise ValueError(f"{fields} is not a space")
