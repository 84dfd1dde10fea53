"""A ray caster: one elementwise pass over the pixels, with the primitives unrolled.

Each primitive turns the nearest hit so far into a new one. A hit is a depth, a colour packed in an int32 and a
brightness, so nothing of size pixels x primitives is ever built.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, UInt8

from hrl_lang.envs.keygate import geometry, layout
from hrl_lang.envs.keygate.geometry import Vector, dot
from hrl_lang.envs.keygate.scene import Scene


def _pack(red: int, green: int, blue: int) -> int:
    return red | green << 8 | blue << 16


_PALETTE = np.array([_pack(*rgb) for rgb in layout.PALETTE.values()], np.int32)
# The architecture is muted, so that only keys, sensors and apples have a colour that can be named.
_LEFT_WALL, _RIGHT_WALL, _END_WALL = _pack(196, 186, 168), _pack(160, 174, 190), _pack(112, 116, 126)
_BACK_WALL, _CEILING, _FLOOR = _pack(166, 182, 166), _pack(226, 228, 232), _pack(122, 122, 126)
_PLATFORM, _STONE, _BARS, _GOLD = _pack(188, 180, 170), _pack(150, 146, 142), _pack(52, 54, 60), _pack(255, 196, 30)
_FACE_LIGHT = (0.84, 0.7, 1.0)

# A key is a cube cut by a quadric, x² + y² + stretch z² <= radius², which makes each of layout.SHAPES.
_STRETCH = np.array([0.0, 1.0, 0.0], np.float32)
_RADIUS = np.array([2.0, 0.995, 0.995], np.float32) * layout.KEY_HALF_SIZE


class Hit(NamedTuple):
    depth: Array
    colour: Array
    light: Array

    def unless(self, struck: Array, depth: Array, colour: ArrayLike, light: ArrayLike) -> "Hit":
        """Keeps this hit, unless the ray strikes something nearer."""
        nearer = struck & (depth > 0) & (depth < self.depth)
        return Hit(*(jnp.where(nearer, new, old) for new, old in zip((depth, colour, light), self, strict=True)))


def render(scene: Scene, height: int, width: int) -> UInt8[Array, "height width 3"]:
    """The first-person frame."""
    left, up = _pixel_centres(height, width)
    axes = zip(*geometry.camera_axes(scene), strict=True)
    direction = [f + layout.TAN_HALF_WIDTH * a * left + layout.TAN_HALF_HEIGHT * b * up for f, a, b in axes]
    return _to_rgb(_cast(scene, tuple(scene.eye), direction), height, width)


def render_top_down(scene: Scene, height: int, width: int) -> UInt8[Array, "height width 3"]:
    """The whole level from above, gates to the right, with the avatar as a white arrow. For people, not agents."""
    left, up = _pixel_centres(height, width)
    x, y = layout.LENGTH * (1 - left) / 2, layout.HALF_WIDTH * up
    # The rays lean a little, so that upright things show a side.
    lean, start_z = 0.18, layout.GATE_HEIGHT + 1.2
    origin = (jnp.maximum(x - lean * (start_z - layout.UPPER_Z), 1e-3), jnp.asarray(y), jnp.full(x.shape, start_z))
    hit = _cast(scene, origin, [jnp.full(x.shape, component) for component in (lean, 0.0, -1.0)])

    feet_x = scene.position[0] - lean * (layout.UPPER_Z - scene.position[2])
    ahead, aside = geometry.rotate(x - feet_x, y - scene.position[1], -scene.yaw)
    body = ahead**2 + aside**2 < layout.AVATAR_RADIUS**2
    arrow = (ahead > -0.15) & (jnp.abs(aside) < 0.4 * (0.28 - ahead))
    hit = hit.unless(body, jnp.float32(1e-3), jnp.where(arrow, _pack(255, 255, 255), _pack(25, 25, 30)), 1.0)
    return _to_rgb(hit, height, width)


def _pixel_centres(height: int, width: int) -> tuple[Float[np.ndarray, " pixels"], Float[np.ndarray, " pixels"]]:
    """How far left and up each pixel is, from -1 to 1."""
    left, up = np.meshgrid(*(1 - (2 * np.arange(size, dtype=np.float32) + 1) / size for size in (width, height)))
    return left.ravel(), up.ravel()


def _cast(scene: Scene, origin: Vector, direction: Vector) -> Hit:
    inverse = [geometry.reciprocal(component) for component in direction]
    hit = _room(scene, origin, direction, inverse)
    for box in (layout.DIVIDER, *layout.PEDESTALS):
        depth, leave, light = _box(origin, inverse, box)
        hit = hit.unless(depth < leave, depth, _STONE, light)
    hit = _platform(hit, origin, direction, inverse)
    hit = _gates(hit, scene, origin, direction, inverse)
    for side, centre in enumerate(layout.APPLES):
        from_centre = [start - middle for start, middle in zip(origin, centre, strict=True)]
        depth, leave, light = _quadric(from_centre, direction, 1.0, layout.APPLE_RADIUS)
        hit = hit.unless((depth < leave) & scene.apple_present[side], depth, _GOLD, light)
    for slot in range(layout.MAX_KEYS):
        hit = _key(hit, scene, slot, origin, direction)
    return hit


def _room(scene: Scene, origin: Vector, direction: Vector, inverse: Vector) -> Hit:
    """The walls, ceiling and lower floor, which every ray reaches, with the sensors painted on that floor."""
    to_x, to_y, to_z = (geometry.slab(*axis)[1] for axis in zip(origin, inverse, *layout.ROOM, strict=True))
    depth = jnp.minimum(jnp.minimum(to_x, to_y), to_z)
    x, y, z = (start + depth * step for start, step in zip(origin, direction, strict=True))
    level, on_floor = to_z <= depth, (to_z <= depth) & (direction[2] < 0)

    end_wall = jnp.where(direction[0] > 0, _END_WALL, _BACK_WALL)
    wall = jnp.where(to_x < to_y, end_wall, jnp.where(direction[1] > 0, _LEFT_WALL, _RIGHT_WALL))
    colour = jnp.where(on_floor, _FLOOR, jnp.where(level, _CEILING, wall))
    panels = _tiles(jnp.where(to_x < to_y, y, x), 0.0) * (0.78 + 0.22 * z / layout.CEILING)
    light = jnp.where(on_floor, _tiles(x, y), jnp.where(level, 1.0, panels))
    for side in range(2):
        centre = scene.sensor_position[side]
        from_centre = jnp.maximum(jnp.abs(x - centre[0]), jnp.abs(y - centre[1]))
        on_sensor = on_floor & (from_centre < layout.SENSOR_HALF_SIZE)
        colour = jnp.where(on_sensor, jnp.asarray(_PALETTE)[scene.sensor_colour[side]], colour)
        light = jnp.where(on_sensor, jnp.where(from_centre > layout.SENSOR_HALF_SIZE - 0.1, 0.95, 0.72), light)
    return Hit(depth, colour, light)


def _tiles(a: Array, b: ArrayLike) -> Array:
    """A faint chequer of one-metre squares, which shows distance and motion."""
    return 1 - 0.07 * ((jnp.floor(a) + jnp.floor(b)).astype(jnp.int32) & 1)


def _platform(hit: Hit, origin: Vector, direction: Vector, inverse: Vector) -> Hit:
    depth, leave, light = _box(origin, inverse, layout.PLATFORM)
    x, y = origin[0] + depth * direction[0], origin[1] + depth * direction[1]
    kerb = x > layout.LEDGE_X - 0.12
    return hit.unless(depth < leave, depth, _PLATFORM, light * jnp.where(kerb, 0.6, _tiles(x, y)))


def _gates(hit: Hit, scene: Scene, origin: Vector, direction: Vector, inverse: Vector) -> Hit:
    """Both gates lie in one plane. They are bars, so that an apple shows through."""
    depth = (layout.GATE_X - origin[0]) * inverse[0]
    y, z = origin[1] + depth * direction[1], origin[2] + depth * direction[2]
    top = layout.GATE_HEIGHT * (1 - jnp.where(y > 0, scene.gate_opening[0], scene.gate_opening[1]))
    bar = jnp.abs(y / 0.4 - jnp.round(y / 0.4)) < 0.09
    return hit.unless((z < top) & (bar | (z > top - 0.14)), depth, _BARS, 1.0)


def _key(hit: Hit, scene: Scene, slot: int, origin: Vector, direction: Vector) -> Hit:
    axes = _key_axes(scene.key_angles[slot])
    from_centre = [start - middle for start, middle in zip(origin, scene.key_position[slot], strict=True)]
    origin, direction = ([dot(vector, axis) for axis in axes] for vector in (from_centre, direction))

    half, shape = layout.KEY_HALF_SIZE, scene.key_shape[slot]
    inverse = [geometry.reciprocal(component) for component in direction]
    flat_depth, flat_leave, flat_light = _box(origin, inverse, layout.Box((-half, -half, -half), (half, half, half)))
    depth, leave, light = _quadric(origin, direction, jnp.asarray(_STRETCH)[shape], jnp.asarray(_RADIUS)[shape])
    light = jnp.where(flat_depth > depth, flat_light, light)
    depth, leave = jnp.maximum(depth, flat_depth), jnp.minimum(leave, flat_leave)
    colour = jnp.asarray(_PALETTE)[scene.key_colour[slot]]
    return hit.unless((depth < leave) & scene.key_present[slot], depth, colour, light)


def _key_axes(angles: Float[Array, "3"]) -> tuple[Vector, Vector, Vector]:
    """A key's own axes in the room, after its roll, then pitch, then yaw."""
    (cr, cp, cy), (sr, sp, sy) = geometry.cos_sin(angles)
    return (
        (cy * cp, sy * cp, sp),
        (-cy * sp * sr - sy * cr, -sy * sp * sr + cy * cr, cp * sr),
        (-cy * sp * cr + sy * sr, -sy * sp * cr - cy * sr, cp * cr),
    )


def _box(origin: Vector, inverse: Vector, box: layout.Box) -> tuple[Array, Array, Array]:
    """Where a ray enters and leaves a box, and the light on the face that it enters."""
    enter, leave = geometry.box_span(origin, inverse, *box)
    to_x, _, to_z = (geometry.slab(*axis)[0] for axis in zip(origin, inverse, *box, strict=True))
    return enter, leave, jnp.where(to_z >= enter, _FACE_LIGHT[2], jnp.where(to_x >= enter, *_FACE_LIGHT[:2]))


def _quadric(origin: Vector, direction: Vector, stretch: ArrayLike, radius: ArrayLike) -> tuple[Array, Array, Array]:
    """The same for a ball (`stretch` 1) or an endless upright cylinder (0), lit from the camera."""
    flattened = (direction[0], direction[1], direction[2] * stretch)
    a, b = dot(flattened, direction) + 1e-9, dot(flattened, origin)
    c = dot((origin[0], origin[1], origin[2] * stretch), origin) - jnp.square(radius)
    discriminant = jnp.maximum(b * b - a * c, 0)
    root, inverse_a = jnp.sqrt(discriminant), 1 / a
    facing = discriminant * inverse_a * (1 / jnp.square(radius))
    return (-b - root) * inverse_a, (-b + root) * inverse_a, 0.55 + 0.45 * facing


def _to_rgb(hit: Hit, height: int, width: int) -> UInt8[Array, "height width 3"]:
    level = (jnp.minimum(hit.light, 1) * 256).astype(jnp.uint32)
    colour = hit.colour.astype(jnp.uint32)
    # Red and blue are scaled by one multiplication, since a byte of headroom lies between them.
    lit = ((colour & 0xFF00FF) * level >> 8) & 0xFF00FF | ((colour & 0xFF00) * level >> 8) & 0xFF00
    return lit.reshape(height, width, 1).view(jnp.uint8)[..., :3]
