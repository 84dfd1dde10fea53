"""The key and gate world's compact frames: poses, from which any observation can be drawn on the device."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PyTree

from hrl_lang.demos.frames import Frames
from hrl_lang.envs import registry
from hrl_lang.envs.protocol import Environment, State
from hrl_lang.worlds.keygate import actions, layout
from hrl_lang.worlds.keygate.env import KeyGateState
from hrl_lang.worlds.keygate.scene import KINDS, NONE, Entities, Kind, Scene, avatar_pose, entities_of, scene_of


def _column(dtype: type, *shape: int) -> Any:
    return struct.field(metadata={"dtype": dtype, "shape": shape})


class Poses(Frames):
    LEGEND: ClassVar[dict[str, Any]] = {
        "world": "keygate",
        "entities": [Kind(kind).name.lower() for kind in KINDS],
        "colours": list(layout.COLOURS),
        "shapes": list(layout.SHAPES),
        "actions": dict(zip(actions.Controls._fields, actions.SPEC.sizes, strict=True)),
    }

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
    def of(cls, env: Environment, state: KeyGateState, seconds: Array, action: Array, reward: Array) -> Self:
        columns = vars(entities_of(state.scene)) | {"avatar": avatar_pose(state.scene), "seconds": seconds}
        columns |= {"action": action, "meant_action": action, "reward": reward}
        return cls(**{f.name: jnp.asarray(columns[f.name], f.metadata["dtype"]) for f in dataclasses.fields(cls)})

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> Self | None:
        if "avatar" not in columns:
            return None
        for field in dataclasses.fields(cls):
            column = columns[field.name]
            if column.shape[1:] != field.metadata["shape"] or column.dtype != field.metadata["dtype"]:
                raise ValueError(f"{field.name} is {column.dtype} {column.shape}, which does not fit its episodes")
        for name in ("action", "meant_action"):
            if np.any((columns[name] < 0) | (columns[name] >= actions.SPEC.sizes)):
                raise ValueError(f"{name} has a bin out of range")
        return cls(**{field.name: columns[field.name] for field in dataclasses.fields(cls)})

    def scene(self) -> Scene:
        """Returns the scene of a single frame."""
        colour, shape = (column.astype(jnp.int32) for column in (self.colour, self.shape))
        position, angles, active = (column.astype(jnp.float32) for column in (self.position, self.angles, self.active))
        return scene_of(self.avatar, Entities(self.present, colour, shape, position, angles, active))

    def observe(self, env: Any) -> PyTree:
        return env.observe_scene(self.scene())

    def in_stored_order(self) -> list[Array]:
        *poses, meant_action, action, reward = super().in_stored_order()
        return [*poses, action, meant_action, reward]

    def target_action(self) -> Int[Array, "*frames 10"]:
        """What the Solver meant to do, which teaches the low level to recover from its slips."""
        return self.meant_action

    def replay(self) -> tuple[Environment, State]:
        scenes = jax.jit(jax.vmap(Poses.scene))(self)
        return registry.make(registry.TASKS), KeyGateState(scenes, None, None, None)  # type: ignore[arg-type]

    def faults(self, success: bool) -> Iterator[str]:
        if success != self.reward.any():
            yield "its success does not match its rewards"
        yield from super().faults(success)
        for name, choices in {"colour": layout.COLOURS, "shape": layout.SHAPES}.items():
            if getattr(self, name).min() < NONE or getattr(self, name).max() >= len(choices):
                yield f"it has a {name} that the legend lacks"
