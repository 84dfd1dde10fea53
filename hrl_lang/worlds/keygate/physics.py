"""One step of motion: walking, the hand, gravity, collisions, and the sensors.

The avatar and the keys collide as upright cylinders. They fall with momentum; sideways, friction stops a key
as soon as nothing pushes it.
"""

import functools
import math

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float

from hrl_lang.worlds.keygate import actions, geometry, layout
from hrl_lang.worlds.keygate.actions import Controls
from hrl_lang.worlds.keygate.lanes import batch_last
from hrl_lang.worlds.keygate.layout import AVATAR_RADIUS, KEY_HALF_SIZE, KEY_RADIUS
from hrl_lang.worlds.keygate.scene import NONE, Scene

GRAVITY = 9.81 * actions.STEP_SECONDS**2  # Metres per step per step.
GRAB_DISTANCE, _GRAB_RADIUS = 0.9, 0.45
REST_REACH, REST_LIFT = 0.75, 0.45
_REACH_RANGE, _LIFT_RANGE = (0.55, 1.1), (KEY_HALF_SIZE, 1.3)
_MAX_PITCH = math.radians(60)
_EATING_RANGE = 0.75
_GATE_SPEED = 0.25
_CONTACT = 0.02  # A surface this little above a body's underside carries it, and does not block it.

_Solid = tuple[tuple[float, float], tuple[float, float], Array | float]  # Two corners of a footprint, and a height.


class Motion(struct.PyTreeNode):
    """The state that a picture does not show."""

    fall_speed: Float[Array, ""]
    key_fall_speed: Float[Array, " keys"]
    reach: Float[Array, ""]
    lift: Float[Array, ""]


def at_rest() -> Motion:
    return Motion(jnp.float32(0), jnp.zeros(layout.MAX_KEYS), jnp.float32(REST_REACH), jnp.float32(REST_LIFT))


@batch_last
def step(scene: Scene, motion: Motion, controls: Controls) -> tuple[Scene, Motion]:
    solids = _solids(scene)
    yaw_before = scene.yaw
    scene, motion = _move_avatar(scene, motion, controls, solids)
    scene = _use_hand(scene, controls)
    scene, motion = _move_loose_keys(scene, motion, solids)
    scene, motion = _carry(scene, motion, controls, scene.yaw - yaw_before, solids)
    return _open_gates(scene), motion


def apples_in_reach(scene: Scene) -> Bool[Array, "2"]:
    dx, dy = (layout.APPLES[:, :2] - scene.position[None, :2]).T
    return scene.apple_present & (dx**2 + dy**2 < _EATING_RANGE**2)


def _solids(scene: Scene) -> list[_Solid]:
    # A gate blocks the way until it has sunk completely.
    gate_tops = jnp.where(scene.gate_opening < 1, layout.GATE_HEIGHT, 0.0)
    front, back = layout.GATE_X - 0.05, layout.GATE_X + 0.05
    return [
        *((box.low[:2], box.high[:2], box.high[2]) for box in (layout.PLATFORM, layout.DIVIDER, *layout.PEDESTALS)),
        ((front, 0.0), (back, layout.HALF_WIDTH), gate_tops[0]),
        ((front, -layout.HALF_WIDTH), (back, 0.0), gate_tops[1]),
    ]


def _collide(x: Array, y: Array, bottom: Array, radius: float, solids: list[_Solid]) -> tuple[Array, Array, Array]:
    """Pushes bodies out of the walls and solids by the shortest way, and finds the height of the ground below."""
    ground = jnp.zeros_like(bottom)
    x = jnp.clip(x, layout.BACK_X + radius, layout.END_X - radius)
    y = jnp.clip(y, radius - layout.HALF_WIDTH, layout.HALF_WIDTH - radius)
    for (x0, y0), (x1, y1), top in solids:
        dx, dy = x - (x0 + x1) / 2, y - (y0 + y1) / 2
        # A solid that meets a wall cannot be left through that wall.
        spans_room = y1 - y0 >= layout.HALF_WIDTH
        depth_x = (x1 - x0) / 2 + radius - jnp.abs(dx)
        depth_y = (y1 - y0) / 2 + radius - jnp.abs(dy)
        overlaps = (depth_x > 0) & (depth_y > _CONTACT * spans_room)
        above = bottom >= top - _CONTACT
        along_x = spans_room | (depth_x < depth_y)
        x += jnp.where(overlaps & ~above & along_x, jnp.where(dx < 0, -depth_x, depth_x), 0)
        y += jnp.where(overlaps & ~above & ~along_x, jnp.where(dy < 0, -depth_y, depth_y), 0)
        ground = jnp.maximum(ground, jnp.where(overlaps & above, top, 0))
    return x, y, ground


def _fall(bottom: Array, speed: Array, ground: Array) -> tuple[Array, Array]:
    speed += GRAVITY
    landed = bottom - speed <= ground
    return jnp.where(landed, ground, bottom - speed), jnp.where(landed, 0, speed)


def _move_avatar(scene: Scene, motion: Motion, controls: Controls, solids: list[_Solid]) -> tuple[Scene, Motion]:
    turn_size = jnp.where(jnp.abs(controls.turn) == 2, actions.FAST_TURN, actions.FINE_TURN)
    yaw = scene.yaw + jnp.sign(controls.turn) * turn_size
    pitch = jnp.clip(scene.pitch + controls.look * actions.LOOK_STEP, -_MAX_PITCH, _MAX_PITCH)
    stride = actions.STRIDE * jnp.where(jnp.multiply(controls.forward, controls.strafe) == 0, 1, math.sqrt(0.5))
    dx, dy = geometry.rotate(stride * controls.forward, stride * controls.strafe, yaw)
    x, y, z = scene.position
    x, y, ground = _collide(x + dx, y + dy, z, AVATAR_RADIUS, solids)
    z, fall_speed = _fall(z, motion.fall_speed, ground)
    return scene.replace(position=jnp.stack([x, y, z]), yaw=yaw, pitch=pitch), motion.replace(fall_speed=fall_speed)


def _use_hand(scene: Scene, controls: Controls) -> Scene:
    """Grabs the key that is nearest to a spot on the floor ahead, or lets go."""
    dx, dy, dz = (scene.key_position - scene.position[None]).T
    ahead, left = geometry.rotate(dx, dy, -scene.yaw)
    miss = (ahead - GRAB_DISTANCE) ** 2 + left**2
    graspable = scene.key_present & (miss < _GRAB_RADIUS**2) & (dz > 0) & (dz < _LIFT_RANGE[1] + _CONTACT)
    best = jnp.argmin(jnp.where(graspable, miss + dz**2, jnp.inf))
    grabs = jnp.greater(controls.grab, 0) & (scene.held == NONE) & graspable.any()

    # A key cannot be released over the ledge; otherwise every key could be thrown down and tried.
    beyond_kerb = jnp.any(scene.in_hand & (scene.key_position[:, 0] > layout.LEDGE_X))
    releases = jnp.less(controls.grab, 0) & ~(beyond_kerb & (scene.position[2] > 0))
    return scene.replace(held=jnp.where(grabs, best, jnp.where(releases, NONE, scene.held)))


def _move_loose_keys(scene: Scene, motion: Motion, solids: list[_Solid]) -> tuple[Scene, Motion]:
    x, y, z = scene.key_position.T
    bottom, top = z - KEY_HALF_SIZE, z + KEY_HALF_SIZE
    loose = scene.key_present & ~scene.in_hand

    # [i, j] is what key j does to key i: it carries it, or they push each other apart.
    dx, dy = x[:, None] - x[None], y[:, None] - y[None]
    # Keys at the very same spot still need a direction in which to part.
    dx += 1e-4 * np.sign(np.subtract.outer(*[np.arange(layout.MAX_KEYS, dtype=np.float32)] * 2))
    push = _push(dx, dy, 2 * KEY_RADIUS) * (loose[None] & ~np.eye(layout.MAX_KEYS, dtype=bool))
    rests_on = bottom[:, None] >= top[None] - _CONTACT
    support = functools.reduce(jnp.maximum, jnp.where((push > 0) & rests_on, top[None], 0).T)
    push = jnp.where(rests_on | rests_on.T, 0, push / 2)

    avatar_x, avatar_y, feet = scene.position
    beside_avatar = (top > feet) & (bottom < feet + layout.EYE_HEIGHT)
    kick = beside_avatar * _push(x - avatar_x, y - avatar_y, AVATAR_RADIUS + KEY_RADIUS)
    # The limit keeps a key that is squeezed from jumping through a gate.
    new_x = x + jnp.clip(sum((push * dx).T) + kick * (x - avatar_x), -KEY_RADIUS, KEY_RADIUS)
    new_y = y + jnp.clip(sum((push * dy).T) + kick * (y - avatar_y), -KEY_RADIUS, KEY_RADIUS)
    behind_kerb = (bottom >= layout.UPPER_Z - _CONTACT) & (x <= layout.LEDGE_X)
    new_x = jnp.where(behind_kerb, jnp.minimum(new_x, layout.LEDGE_X - KEY_RADIUS), new_x)

    new_x, new_y, ground = _collide(new_x, new_y, bottom, KEY_RADIUS, solids)
    bottom, fall_speed = _fall(bottom, motion.key_fall_speed, jnp.maximum(ground, support))
    position = jnp.column_stack([new_x, new_y, bottom + KEY_HALF_SIZE])
    righting = np.array([[0.5, 0.5, 1.0]], np.float32)  # A tilted key settles upright.
    scene = scene.replace(
        key_position=jnp.where(loose[:, None], position, scene.key_position),
        key_angles=jnp.where(loose[:, None], _flush(scene.key_angles * righting), scene.key_angles),
    )
    return scene, motion.replace(key_fall_speed=jnp.where(loose, fall_speed, 0))


def _flush(angles: Array) -> Array:
    return jnp.where(jnp.abs(angles) < 1e-3, 0, angles)


def _push(dx: Array, dy: Array, clearance: float) -> Array:
    """The multiple of an offset that would stretch it to `clearance`; 0 if it is that long already."""
    return jnp.maximum(clearance / jnp.sqrt(dx**2 + dy**2 + 1e-12) - 1, 0)


def _carry(
    scene: Scene, motion: Motion, controls: Controls, turned: Array, solids: list[_Solid]
) -> tuple[Scene, Motion]:
    """Puts the held key where the hand is, as far as walls, solids and other keys allow."""
    holding = scene.held != NONE
    reach = jnp.where(holding, jnp.clip(motion.reach + controls.reach * actions.HAND_STEP, *_REACH_RANGE), REST_REACH)
    lift = jnp.where(holding, jnp.clip(motion.lift + controls.lift * actions.HAND_STEP, *_LIFT_RANGE), REST_LIFT)
    x, y, feet = scene.position
    bottom = feet + lift - KEY_HALF_SIZE

    heading = geometry.cos_sin(scene.yaw)
    inverse = [geometry.reciprocal(component) for component in heading]

    def span(low: tuple[float, ...], high: tuple[float, ...], margin: float) -> tuple[Array, Array]:
        return geometry.box_span((x, y), inverse, [v - margin for v in low], [v + margin for v in high])

    extension = jnp.minimum(reach, span(layout.ROOM.low[:2], layout.ROOM.high[:2], -KEY_RADIUS)[1])
    for low, high, top in solids:
        enter, leave = span(low, high, KEY_RADIUS)
        blocks = (bottom < top - _CONTACT) & (enter < leave) & (leave > 0)
        extension = jnp.where(blocks, jnp.clip(enter, 0, extension), extension)
    x, y = x + extension * heading[0], y + extension * heading[1]

    key_x, key_y, key_z = scene.key_position.T
    under = scene.key_present & ~scene.in_hand & (_push(key_x - x, key_y - y, 2 * KEY_RADIUS) > 0)
    bottom = functools.reduce(jnp.maximum, jnp.where(under, key_z + KEY_HALF_SIZE, 0), bottom)

    twist = actions.WRIST_STEP * jnp.array([controls.roll, controls.pitch, controls.yaw])
    angles = geometry.wrap(scene.key_angles + twist.at[2].add(turned)[None])
    scene = scene.replace(
        key_position=jnp.where(
            scene.in_hand[:, None], jnp.stack([x, y, bottom + KEY_HALF_SIZE])[None], scene.key_position
        ),
        key_angles=jnp.where(scene.in_hand[:, None], angles, scene.key_angles),
    )
    return scene, motion.replace(reach=reach, lift=lift)


def _open_gates(scene: Scene) -> Scene:
    """A key of a sensor's colour that rests on it starts its gate sinking, and the gate then stays open."""
    dx, dy, dz = jnp.moveaxis(scene.key_position[None] - scene.sensor_position[:, None], -1, 0)
    rests = (jnp.maximum(jnp.abs(dx), jnp.abs(dy)) < layout.SENSOR_HALF_SIZE) & (dz < KEY_HALF_SIZE + _CONTACT)
    fits = (scene.key_colour[None] == scene.sensor_colour[:, None]) & (scene.key_present & ~scene.in_hand)[None]
    unlocked = jnp.any(rests & fits, axis=1) | (scene.gate_opening > 0)
    return scene.replace(gate_opening=jnp.minimum(scene.gate_opening + _GATE_SPEED * unlocked, 1))
