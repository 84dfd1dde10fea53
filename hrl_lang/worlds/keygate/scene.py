"""Everything that can be drawn: the part of the state that demonstrations store."""

import enum

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hrl_lang.worlds.keygate import layout

NONE = -1


class Scene(struct.PyTreeNode):
    """One moment of a level. Pairs are ordered left, right; angles are roll, pitch, yaw."""

    position: Float[Array, "3"]  # Of the avatar's feet.
    yaw: Float[Array, ""]  # Not wrapped, so that a difference is the turn that was made.
    pitch: Float[Array, ""]
    held: Int[Array, ""]  # A key's slot, or NONE.
    key_present: Bool[Array, " keys"]
    key_colour: Int[Array, " keys"]
    key_shape: Int[Array, " keys"]
    key_position: Float[Array, "keys 3"]
    key_angles: Float[Array, "keys 3"]
    sensor_colour: Int[Array, "2"]
    sensor_position: Float[Array, "2 3"]
    gate_opening: Float[Array, "2"]  # From 0, shut, to 1, sunk into the floor.
    apple_present: Bool[Array, "2"]

    @property
    def eye(self) -> Float[Array, "3"]:
        return self.position + np.array([0, 0, layout.EYE_HEIGHT], np.float32)

    @property
    def in_hand(self) -> Bool[Array, " keys"]:
        return jnp.arange(layout.MAX_KEYS) == self.held


class Kind(enum.IntEnum):
    KEY = 0
    SENSOR = 1
    GATE = 2
    APPLE = 3


KINDS = np.repeat(list(Kind), [layout.MAX_KEYS, 2, 2, 2])
KEYS, SENSORS, GATES, APPLES = (
    slice(int(np.searchsorted(KINDS, kind)), int(np.searchsorted(KINDS, kind, "right"))) for kind in Kind
)
GATE_CENTRES = np.array([[layout.GATE_X, 1.8 * side, layout.GATE_HEIGHT / 2] for side in layout.SIDES], np.float32)


class Entities(struct.PyTreeNode):
    """A scene's objects as a table, with a row for each entry of `KINDS`."""

    present: Bool[Array, " entities"]
    colour: Int[Array, " entities"]
    shape: Int[Array, " entities"]
    position: Float[Array, "entities 3"]
    angles: Float[Array, "entities 3"]
    active: Float[Array, " entities"]  # 1 for the key in the hand; for a gate, how far it is open.


def entities_of(scene: Scene) -> Entities:
    fixtures = len(KINDS) - layout.MAX_KEYS
    return Entities(
        present=jnp.concatenate([scene.key_present, jnp.ones(4, bool), scene.apple_present]),
        colour=jnp.concatenate([scene.key_colour, scene.sensor_colour, jnp.full(4, NONE)]),
        shape=jnp.concatenate([scene.key_shape, jnp.full(fixtures, NONE)]),
        position=jnp.concatenate([scene.key_position, scene.sensor_position, GATE_CENTRES, layout.APPLES]),
        angles=jnp.concatenate([scene.key_angles, jnp.zeros((fixtures, 3))]),
        active=jnp.concatenate([scene.in_hand.astype(float), jnp.zeros(2), scene.gate_opening, jnp.zeros(2)]),
    )


def avatar_pose(scene: Scene) -> Float[Array, "5"]:
    """x, y, z, yaw and pitch."""
    return jnp.concatenate([scene.position, scene.yaw[None], scene.pitch[None]])


def scene_of(avatar: Float[Array, "5"], entities: Entities) -> Scene:
    """The inverse of `avatar_pose` and `entities_of`."""
    in_hand = entities.active[KEYS] > 0
    return Scene(
        position=avatar[:3],
        yaw=avatar[3],
        pitch=avatar[4],
        held=jnp.where(in_hand.any(), jnp.argmax(in_hand), NONE),
        key_present=entities.present[KEYS],
        key_colour=entities.colour[KEYS],
        key_shape=entities.shape[KEYS],
        key_position=entities.position[KEYS],
        key_angles=entities.angles[KEYS],
        sensor_colour=entities.colour[SENSORS],
        sensor_position=entities.position[SENSORS],
        gate_opening=entities.active[GATES],
        apple_present=entities.present[APPLES],
    )
