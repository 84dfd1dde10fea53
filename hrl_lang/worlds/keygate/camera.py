"""A ray caster: one elementwise pass over the pixels, with the primitives unrolled.

Each primitive turns the nearest hit so far into a new one. A hit is a nearness, a colour packed in an int32 and
a brightness, so nothing of size pixels x primitives is ever built.

Nearness is 1 / depth. For a plane it is linear in the ray's direction, so the divisions are done once a frame and
not once a pixel, and what lies behind the camera is negative and loses every comparison.

It is bound by arithmetic, about 760 operations a pixel, of which half are for the keys. A batch under `vmap` is as
slow as its worst frame, so skipping the keys that are out of view would save little.
"""

import functools
import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, UInt8

from align.plumbing.minmax import larger, smaller
from hrl_lang.worlds.keygate import geometry, layout
from hrl_lang.worlds.keygate.geometry import Vector, dot
from hrl_lang.worlds.keygate.scene import Scene


def _pack(red: int, green: int, blue: int) -> int:
    return red | green << 8 | blue << 16


_PALETTE = np.array([_pack(*rgb) for rgb in layout.PALETTE.values()], np.int32)
# The architecture is muted, so that only keys, sensors and apples have a colour that can be named.
_LEFT_WALL, _RIGHT_WALL, _END_WALL = _pack(196, 186, 168), _pack(160, 174, 190), _pack(112, 116, 126)
_BACK_WALL, _CEILING, _FLOOR = _pack(166, 182, 166), _pack(226, 228, 232), _pack(122, 122, 126)
_PLATFORM, _STONE, _BARS, _GOLD = _pack(188, 180, 170), _pack(150, 146, 142), _pack(52, 54, 60), _pack(255, 196, 30)
# The stalk and the leaf: offset and radius, in the apple's radii, then the stretch, and the colour.
_STALK = ((0, 0, 1.15), 0.09, 0.05, _pack(110, 70, 30)), ((0, 0.42, 1.25), 0.38, 4.0, _pack(50, 170, 60))
_FACE_LIGHT = (0.84, 0.7, 1.0)
_INSIDE = 1e6  # The nearness at which a ray enters a solid that it starts in.

# A key is a cube cut by a quadric, x² + y² + stretch z² <= radius², which makes each of layout.SHAPES.
_KEY_CUBE = layout.Box((-layout.KEY_HALF_SIZE,) * 3, (layout.KEY_HALF_SIZE,) * 3)
_STRETCH = np.array([0.0, 1.0, 0.0], np.float32)
_RADIUS = np.array([2.0, 0.995, 0.995], np.float32) * layout.KEY_HALF_SIZE


class Hit(NamedTuple):
    nearness: Array
    colour: Array
    light: Array

    def unless(self, struck: Array, nearness: Array, colour: ArrayLike, light: ArrayLike) -> "Hit":
        """Keeps this hit, unless the ray strikes something nearer."""
        nearer = struck & (nearness > self.nearness)
        return Hit(*(jnp.where(nearer, new, old) for new, old in zip((nearness, colour, light), self, strict=True)))


class Span(NamedTuple):
    """The nearness at which a ray enters and leaves a convex solid, and the light where it enters."""

    enter: Array
    leave: Array
    light: ArrayLike

    @property
    def struck(self) -> Array:
        """Whether the ray hits the solid. It is false from inside, so that a key around the camera hides nothing."""
        return (self.enter > self.leave) & (self.enter < _INSIDE)

    def intersect(self, other: "Span") -> "Span":
        light = jnp.where(other.enter < self.enter, other.light, self.light)
        return Span(smaller(self.enter, other.enter), larger(self.leave, other.leave), light)


def render(scene: Scene, height: int, width: int, for_people: bool = False) -> UInt8[Array, "height width 3"]:
    """The first-person frame. People also see an apple's stalk and leaf, which trained agents do not expect."""
    left, up = _pixel_centres(height, width)
    axes = zip(*geometry.camera_axes(scene), strict=True)
    direction = [f + layout.TAN_HALF_WIDTH * a * left + layout.TAN_HALF_HEIGHT * b * up for f, a, b in axes]
    hit = _cast(scene, tuple(scene.eye), direction)
    return _to_rgb(_stalks(hit, scene, direction) if for_people else hit, height, width)


def render_top_down(scene: Scene, height: int, width: int) -> UInt8[Array, "height width 3"]:
    """The whole level from above, gates to the right, with the avatar as a white arrow. For people, not agents."""
    left, up = _pixel_centres(height, width)
    x, y = layout.BACK_X + layout.LENGTH * (1 - left) / 2, layout.HALF_WIDTH * up
    # The rays lean a little, so that upright things show a side.
    lean, start_z = 0.18, layout.GATE_HEIGHT + 1.2
    start_x = larger(x - lean * (start_z - layout.UPPER_Z), layout.BACK_X + 1e-3)
    origin = (start_x, jnp.asarray(y), jnp.full(x.shape, start_z))
    hit = _cast(scene, origin, [jnp.full(x.shape, component) for component in (lean, 0.0, -1.0)])

    feet_x = scene.position[0] - lean * (layout.UPPER_Z - scene.position[2])
    ahead, aside = geometry.rotate(x - feet_x, y - scene.position[1], -scene.yaw)
    body = ahead**2 + aside**2 < layout.AVATAR_RADIUS**2
    arrow = (ahead > -0.15) & (jnp.abs(aside) < 0.4 * (0.28 - ahead))
    hit = hit.unless(body, jnp.float32(_INSIDE), jnp.where(arrow, _pack(255, 255, 255), _pack(25, 25, 30)), 1.0)
    return _to_rgb(hit, height, width)


def _pixel_centres(height: int, width: int) -> tuple[Float[np.ndarray, " pixels"], Float[np.ndarray, " pixels"]]:
    """How far left and up each pixel is, from -1 to 1."""
    left, up = np.meshgrid(*(1 - (2 * np.arange(size, dtype=np.float32) + 1) / size for size in (width, height)))
    return left.ravel(), up.ravel()


def _cast(scene: Scene, origin: Vector, direction: Vector) -> Hit:
    hit = _room(scene, origin, direction)
    for box in (layout.DIVIDER, *layout.PEDESTALS):
        span = _box(origin, direction, box)
        hit = hit.unless(span.struck, span.enter, _STONE, span.light)
    hit = _gates(hit, scene, origin, direction)
    for side, centre in enumerate(layout.APPLES):
        from_centre = [start - middle for start, middle in zip(origin, centre, strict=True)]
        span = _quadric(from_centre, direction, 1.0, layout.APPLE_RADIUS)
        hit = hit.unless(span.struck & scene.apple_present[side], span.enter, _GOLD, span.light)
    for slot in range(layout.MAX_KEYS):
        hit = _key(hit, scene, slot, origin, direction)
    return hit


def _stalks(hit: Hit, scene: Scene, direction: Vector) -> Hit:
    for (side, centre), (offset, radius, stretch, colour) in itertools.product(enumerate(layout.APPLES), _STALK):
        place = np.add(centre, layout.APPLE_RADIUS * np.array(offset))
        span = _quadric([*(scene.eye - place)], direction, stretch, radius * layout.APPLE_RADIUS)
        hit = hit.unless(span.struck & scene.apple_present[side], span.enter, colour, span.light)
    return hit


def _room(scene: Scene, origin: Vector, direction: Vector) -> Hit:
    """The walls, the ceiling and both floors, with the sensors painted on the lower one."""
    to_x, to_y, to_z = (_slab(*axis, 1.0).leave for axis in zip(origin, direction, *layout.ROOM, strict=True))
    to_wall = larger(to_x, to_y)
    platform = _box(origin, direction, layout.PLATFORM)
    on_platform = platform.struck & (platform.enter > to_wall)
    nearness = jnp.where(on_platform, platform.enter, larger(to_wall, to_z))
    depth = 1 / nearness
    x, y, z = (start + depth * step for start, step in zip(origin, direction, strict=True))
    on_wall, on_end_wall, downward = (to_wall > to_z) & ~on_platform, to_x > to_y, direction[2] < 0

    end_wall = jnp.where(direction[0] > 0, _END_WALL, _BACK_WALL)
    wall = jnp.where(on_end_wall, end_wall, jnp.where(direction[1] > 0, _LEFT_WALL, _RIGHT_WALL))
    colour = jnp.where(on_wall, wall, jnp.where(on_platform, _PLATFORM, jnp.where(downward, _FLOOR, _CEILING)))
    # A faint chequer of one-metre squares shows distance and motion.
    squares = jnp.where(on_wall & on_end_wall, 0, jnp.floor(x)) + jnp.where(on_wall & ~on_end_wall, 0, jnp.floor(y))
    light = (1 - 0.07 * (squares.astype(jnp.int32) & 1)) * jnp.where(on_wall, 0.78 + 0.22 * z / layout.CEILING, 1)
    light = jnp.where(on_platform & (x > layout.LEDGE_X - 0.12), 0.6 * platform.light, light)

    centre_x, centre_y, sensor_colour = (
        jnp.where(y > 0, left, right)
        for left, right in (*scene.sensor_position.T[:2], jnp.asarray(_PALETTE)[scene.sensor_colour])
    )
    from_centre = larger(jnp.abs(x - centre_x), jnp.abs(y - centre_y))
    on_sensor = downward & ~on_wall & (from_centre < layout.SENSOR_HALF_SIZE)
    sensor_light = jnp.where(from_centre > layout.SENSOR_HALF_SIZE - 0.1, 0.95, 0.72)
    return Hit(nearness, jnp.where(on_sensor, sensor_colour, colour), jnp.where(on_sensor, sensor_light, light))


def _gates(hit: Hit, scene: Scene, origin: Vector, direction: Vector) -> Hit:
    """Both gates lie in one plane. They are bars, so that an apple shows through."""
    nearness = direction[0] * geometry.reciprocal(layout.GATE_X - origin[0])
    depth = geometry.reciprocal(nearness)
    y, z = origin[1] + depth * direction[1], origin[2] + depth * direction[2]
    top = layout.GATE_HEIGHT * (1 - jnp.where(y > 0, scene.gate_opening[0], scene.gate_opening[1]))
    bar = jnp.abs(2.5 * y - jnp.floor(2.5 * y) - 0.5) < 0.09
    return hit.unless((z < top) & (bar | (z > top - 0.14)), nearness, _BARS, 1.0)


def _key(hit: Hit, scene: Scene, slot: int, origin: Vector, direction: Vector) -> Hit:
    axes = _key_axes(scene.key_angles[slot])
    from_centre = [start - middle for start, middle in zip(origin, scene.key_position[slot], strict=True)]
    origin, direction = ([dot(vector, axis) for axis in axes] for vector in (from_centre, direction))
    stretch, radius = (jnp.asarray(table)[scene.key_shape[slot]] for table in (_STRETCH, _RADIUS))
    span = _box(origin, direction, _KEY_CUBE).intersect(_quadric(origin, direction, stretch, radius))
    colour = jnp.asarray(_PALETTE)[scene.key_colour[slot]]
    return hit.unless(span.struck & scene.key_present[slot], span.enter, colour, span.light)


def _key_axes(angles: Float[Array, "3"]) -> tuple[Vector, Vector, Vector]:
    """A key's own axes in the room, after its roll, then pitch, then yaw."""
    (cr, cp, cy), (sr, sp, sy) = geometry.cos_sin(angles)
    return (
        (cy * cp, sy * cp, sp),
        (-cy * sp * sr - sy * cr, -sy * sp * sr + cy * cr, cp * sr),
        (-cy * sp * cr + sy * sr, -sy * sp * cr - cy * sr, cp * cr),
    )


def _slab(start: Array, step: Array, low: float, high: float, light: float) -> Span:
    """The space between two planes. Which of them faces the camera is the same for all its rays."""
    below, above = start < low, start > high
    to_low, to_high = geometry.reciprocal(low - start), geometry.reciprocal(high - start)
    enter = step * jnp.where(below, to_low, jnp.where(above, to_high, 0)) + jnp.where(below | above, 0, _INSIDE)
    return Span(enter, larger(step * jnp.where(below, 0, to_low), step * jnp.where(above, 0, to_high)), light)


def _box(origin: Vector, direction: Vector, box: layout.Box) -> Span:
    slabs = (_slab(*axis) for axis in zip(origin, direction, *box, _FACE_LIGHT, strict=True))
    return functools.reduce(Span.intersect, slabs)


def _quadric(origin: Vector, direction: Vector, stretch: ArrayLike, radius: ArrayLike) -> Span:
    """A ball (`stretch` 1) or an endless upright cylinder (0), lit from the camera."""
    flattened = (origin[0], origin[1], origin[2] * stretch)
    a = dot((direction[0], direction[1], direction[2] * stretch), direction)
    b, c = dot(flattened, direction), dot(flattened, origin) - jnp.square(radius)
    root = jnp.sqrt(larger(b * b - a * c, 0))
    inverse_c = geometry.reciprocal(c)
    enter, leave = jnp.where(c > 0, (root - b) * inverse_c, _INSIDE), (-root - b) * inverse_c
    return Span(enter, leave, 0.5 + root * (0.45 / radius))


def _to_rgb(hit: Hit, height: int, width: int) -> UInt8[Array, "height width 3"]:
    level = (smaller(hit.light, 1) * 256).astype(jnp.int32)
    # Red and blue are scaled by one multiplication, since a byte of headroom lies between them.
    lit = ((hit.colour & 0xFF00FF) * level >> 8) & 0xFF00FF | ((hit.colour & 0xFF00) * level >> 8) & 0xFF00
    packed = geometry.computed_once(lit).reshape(height, width, 1)
    return (packed >> np.array([[[0, 8, 16]]], np.int32) & 0xFF).astype(jnp.uint8)
