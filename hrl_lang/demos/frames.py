"""The per-step columns of a demonstration set: poses for the key and gate tasks, observations for any other."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, Num, PyTree

from hrl_lang.envs.keygate import actions
from hrl_lang.envs.keygate.env import KeyGate
from hrl_lang.envs.keygate.scene import KINDS, Entities, Scene, avatar_pose, entities_of, scene_of

_OBSERVATION = "observation"


def _column(dtype: type, *shape: int) -> Any:
    return struct.field(metadata={"dtype": dtype, "shape": shape})


class Frames(struct.PyTreeNode):
    """Moments of play, each with the action taken from it. An episode's final frame has an idle action."""

    seconds: Float[Array, "*frames"] = _column(np.float32)
    avatar: Float[Array, "*frames 5"] = _column(np.float32, 5)
    present: Bool[Array, "*frames entities"] = _column(np.bool_, len(KINDS))
    colour: Int[Array, "*frames entities"] = _column(np.int8, len(KINDS))
    shape: Int[Array, "*frames entities"] = _column(np.int8, len(KINDS))
    position: Float[Array, "*frames entities 3"] = _column(np.float16, len(KINDS), 3)
    angles: Float[Array, "*frames entities 3"] = _column(np.float16, len(KINDS), 3)
    active: Float[Array, "*frames entities"] = _column(np.float16, len(KINDS))
    action: Int[Array, "*frames 10"] = _column(np.int8, *actions.SPEC.shape)
    meant_action: Int[Array, "*frames 10"] = _column(np.int8, *actions.SPEC.shape)
    reward: Float[Array, "*frames"] = _column(np.float32)

    @classmethod
    def of(cls, scene: Scene, seconds: Array, action: Array, meant_action: Array, reward: Array) -> "Frames":
        columns = vars(entities_of(scene)) | {"avatar": avatar_pose(scene), "seconds": seconds}
        columns |= {"action": action, "meant_action": meant_action, "reward": reward}
        return cls(**{f.name: jnp.asarray(columns[f.name], f.metadata["dtype"]) for f in dataclasses.fields(cls)})

    def scene(self) -> Scene:
        """Of a single frame."""
        colour, shape = (column.astype(jnp.int32) for column in (self.colour, self.shape))
        position, angles, active = (column.astype(jnp.float32) for column in (self.position, self.angles, self.active))
        return scene_of(self.avatar, Entities(self.present, colour, shape, position, angles, active))

    def observe(self, world: KeyGate) -> PyTree:
        """Of a single frame."""
        return world.observe_scene(self.scene())

    def columns(self) -> dict[str, Array]:
        return dict(vars(self))


class ForeignFrames(struct.PyTreeNode):
    """Moments in someone else's environment. It has no clock that we know, so `seconds` counts steps."""

    seconds: Float[Array, "*frames"]
    observation: PyTree
    action: Num[Array, "*frames action"]
    reward: Float[Array, "*frames"]

    @property
    def meant_action(self) -> Num[Array, "*frames action"]:
        return self.action

    def observe(self, world: object) -> PyTree:
        return self.observation

    def columns(self) -> dict[str, Array]:
        columns = dict(vars(self))
        if isinstance(self.observation, dict):
            columns |= {f"{_OBSERVATION}/{name}": part for name, part in columns.pop(_OBSERVATION).items()}
        return columns


AnyFrames = Frames | ForeignFrames


def from_columns(columns: Mapping[str, Any], count: int) -> AnyFrames:
    """The inverse of `columns`, for `count` frames. It raises `ValueError` or `KeyError` where they are unsound."""
    for name, column in columns.items():
        if column.shape[:1] != (count,):
            raise ValueError(f"{name} is {column.dtype} {column.shape}, which does not fit its episodes")
        if not np.isfinite(column).all():
            raise ValueError(f"{name} is not finite")
    parts = {name.partition("/")[2]: part for name, part in columns.items() if name.startswith(f"{_OBSERVATION}/")}
    if parts or _OBSERVATION in columns:
        return ForeignFrames(columns["seconds"], parts or columns[_OBSERVATION], columns["action"], columns["reward"])
    for field in dataclasses.fields(Frames):
        column = columns[field.name]
        if column.shape[1:] != field.metadata["shape"] or column.dtype != field.metadata["dtype"]:
            raise ValueError(f"{field.name} is {column.dtype} {column.shape}, which does not fit its episodes")
    for name in ("action", "meant_action"):
        if np.any((columns[name] < 0) | (columns[name] >= actions.SPEC.sizes)):
            raise ValueError(f"{name} has a bin out of range")
    return Frames(**{field.name: columns[field.name] for field in dataclasses.fields(Frames)})
