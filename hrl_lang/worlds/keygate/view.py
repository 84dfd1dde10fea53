"""What the camera could see, without drawing it: the `objects` observation, and all that the scripts are told."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hrl_lang.worlds.keygate import geometry, layout
from hrl_lang.worlds.keygate.lanes import batch_last
from hrl_lang.worlds.keygate.scene import GATES, KEYS, KINDS, NONE, SENSORS, Kind, Scene, entities_of

# A ball of this radius stands for each entity at the edge of the frame and behind keys.
_RADII = np.array([layout.KEY_HALF_SIZE, 0.3, 0.8, layout.APPLE_RADIUS], np.float32)[KINDS]
_ACTIVE = len(Kind) + len(layout.COLOURS) + len(layout.SHAPES)  # A column of `objects`.


class View(struct.PyTreeNode):
    """The avatar's own pose and the entities in sight. The rows of the others hold zeros and NONE."""

    position: Float[Array, "3"]
    yaw: Float[Array, ""]
    pitch: Float[Array, ""]
    holding: Bool[Array, ""]
    wrist: Float[Array, "3"]  # The held key's roll, pitch and yaw, relative to the avatar.
    visible: Bool[Array, " entities"]
    colour: Int[Array, " entities"]
    shape: Int[Array, " entities"]
    offset: Float[Array, "entities 3"]  # From the avatar's feet, along the room's axes.
    active: Float[Array, " entities"]


class Labels(struct.PyTreeNode):
    """What a frame shows. Each thing that can be in it has a slot; its flags and measures make a row of `objects`."""

    present: Bool[Array, "*batch slots"]
    flags: Float[Array, "*batch slots flags"]  # From 0 to 1.
    measures: Float[Array, "*batch slots measures"]
    place: Float[Array, "*batch slots 2"]  # How far left and up in the frame, from -1 to 1.
    pose: Float[Array, "*batch pose"]


@batch_last
def view_of(scene: Scene) -> View:
    entities = entities_of(scene)
    rays = tuple((entities.position - scene.eye[None]).T)
    unhidden = _in_frame(scene, rays) & ~_behind_walls(scene, rays) & ~_behind_keys(scene, rays)
    visible = entities.present & geometry.computed_once(unhidden)
    holding = scene.held != NONE
    wrist = holding * (scene.key_angles[scene.held] - scene.yaw * np.array([0, 0, 1], np.float32))
    return View(
        position=scene.position,
        yaw=scene.yaw,
        pitch=scene.pitch,
        holding=holding,
        wrist=geometry.wrap(wrist),
        visible=visible,
        colour=jnp.where(visible, entities.colour, NONE),
        shape=jnp.where(visible, entities.shape, NONE),
        offset=jnp.where(visible[:, None], entities.position - scene.position[None], 0),
        active=jnp.where(visible, entities.active, 0),
    )


@batch_last
def features(view: View) -> dict[str, Float[Array, "..."]]:
    """The `objects` observation, scaled for a network. `KeyGate` documents the columns."""
    dx, dy, dz = view.offset.T
    ahead, left = geometry.rotate(dx, dy, -view.yaw)
    distance = jnp.sqrt(dx**2 + dy**2 + 1e-6)
    x, y, z = view.position
    place = [(x + dx - layout.LEDGE_X) / 3, (y + dy) / 2]
    measures = [view.active, ahead / 3, left / 3, dz, 3 * left / distance, 2 / (0.5 + distance), *place]
    objects = jnp.concatenate(
        [
            jax.nn.one_hot(KINDS, len(Kind)),
            jax.nn.one_hot(view.colour, len(layout.COLOURS)),
            jax.nn.one_hot(view.shape, len(layout.SHAPES)),
            jnp.stack(measures, axis=1),
        ],
        axis=1,
    )
    pose = [(x - layout.LEDGE_X) / 2, y, z, *(2 * part for part in geometry.cos_sin(view.yaw))]
    pose += [4 * (view.pitch - layout.REST_PITCH), view.holding.astype(float), *(view.wrist / np.pi)]
    return {"objects": jnp.where(view.visible[:, None], objects, 0), "pose": jnp.stack(pose)}


def labels(scene: Scene) -> Labels:
    """The `objects` observation, with a slot for the key of each colour, since a frame does not show a key's row."""
    view = view_of(scene)
    observation = features(view)
    rays = tuple((entities_of(scene).position - scene.eye[None]).T)
    depth, left, up = (geometry.dot(rays, axis) for axis in geometry.camera_axes(scene))
    place = jnp.column_stack([left / layout.TAN_HALF_WIDTH, up / layout.TAN_HALF_HEIGHT]) / depth.clip(0.1)[:, None]
    table = jnp.column_stack([view.visible, place, observation["objects"]])
    by_colour = jax.nn.one_hot(view.colour[KEYS], len(layout.COLOURS), axis=0) @ table[KEYS]
    present, place, flags, measures = jnp.split(
        jnp.concatenate([by_colour, table[KEYS.stop :]]), [1, 3, 4 + _ACTIVE], 1
    )
    return Labels(present[:, 0] > 0, flags, measures, place, observation["pose"])


def status(observation: dict[str, Array]) -> dict[str, Bool[Array, ""]]:
    """The part of an `objects` observation that is like an inventory."""
    _, _, z, _, _, _, holding, *_ = observation["pose"]
    # A gate is half open at least one step after the key is released, so the two never merge into one event.
    gates = observation["objects"][GATES, _ACTIVE]
    both_sensors = jnp.any(observation["objects"][SENSORS] != 0, axis=-1).all()
    return {
        "holding": holding > 0,
        "upstairs": z > layout.UPPER_Z / 2,
        "open gate in view": jnp.any(gates >= 0.5),
        "both sensors in view": both_sensors,
    }


def _in_frame(scene: Scene, rays: geometry.Vector) -> Bool[Array, " entities"]:
    depth, left, up = (geometry.dot(rays, axis) for axis in geometry.camera_axes(scene))

    def within(across: Array, tangent: float) -> Array:
        # The entity may be centred outside the frame, as long as a good part of it shows.
        return jnp.abs(across) < tangent * depth + 0.7 * _RADII * math.hypot(1, tangent)

    return (depth > 0) & within(left, layout.TAN_HALF_WIDTH) & within(up, layout.TAN_HALF_HEIGHT)


def _behind_walls(scene: Scene, rays: geometry.Vector) -> Bool[Array, " entities"]:
    inverse = [geometry.reciprocal(component) for component in rays]
    spans = [geometry.box_span(tuple(scene.eye), inverse, *box) for box in (layout.PLATFORM, layout.DIVIDER)]
    platform, divider = ((enter < leave) & (enter > 0) & (enter < 1) for enter, leave in spans)
    return platform | divider


def _behind_keys(scene: Scene, rays: geometry.Vector) -> Bool[Array, " entities"]:
    """Whether the disc of a nearer key covers each entity's whole disc."""
    distance = jnp.sqrt(geometry.dot(rays, rays) + 1e-6)
    directions = [component / distance for component in rays]
    size = _RADII / distance
    hidden = jnp.zeros(len(KINDS), bool)
    for key in range(KEYS.stop):
        apart = [direction - direction[key] for direction in directions]
        spare = size[key] - size
        covers = (spare > 0) & (geometry.dot(apart, apart) < spare**2) & (distance[key] < distance)
        hidden |= covers & scene.key_present[key]
    return hidden
