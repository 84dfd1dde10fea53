"""Ray and frame arithmetic, component by component so that XLA fuses it into one loop."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from hrl_lang.worlds.keygate.scene import Scene

Vector = Sequence[Array]


def dot(a: Sequence[ArrayLike], b: Sequence[ArrayLike]) -> Array:
    first, *rest = (jnp.multiply(x, y) for x, y in zip(a, b, strict=True))
    return sum(rest, first)


def reciprocal(x: Array) -> Array:
    """`1 / x`, finite at zero, so that a ray along a face gives no NaN."""
    return 1 / jnp.where(jnp.abs(x) < 1e-9, 1e-9, x)


def slab(origin: ArrayLike, inverse_direction: Array, low: ArrayLike, high: ArrayLike) -> tuple[Array, Array]:
    """Where a ray enters and leaves the space between two planes."""
    a, b = jnp.subtract(low, origin) * inverse_direction, jnp.subtract(high, origin) * inverse_direction
    return jnp.minimum(a, b), jnp.maximum(a, b)


def box_span(
    origin: Vector, inverse_direction: Vector, low: Sequence[ArrayLike], high: Sequence[ArrayLike]
) -> tuple[Array, Array]:
    """Where a ray enters and leaves an axis-aligned box. It misses if it would leave first."""
    (enter, leave), *rest = (slab(*axis) for axis in zip(origin, inverse_direction, low, high, strict=True))
    for axis_enter, axis_leave in rest:
        enter, leave = jnp.maximum(enter, axis_enter), jnp.minimum(leave, axis_leave)
    return enter, leave


def computed_once(values: Array) -> Array:
    """Returns `values` unchanged, but makes XLA's CPU back end store them. float32 must hold them exactly.

    XLA recomputes a chain of cheap operations at each use of the result, and drops optimization barriers before it
    decides that. It never recomputes a division.
    """
    if jax.default_backend() != "cpu":
        return values
    numbers = values.astype(jnp.float32)
    return (numbers / jnp.clip(numbers, 1, 1)).astype(values.dtype)  # A constant 1 would be folded away.


def cos_sin(angle: Array) -> tuple[Array, Array]:
    """Returns both from the half-angle tangent, since XLA recomputes `cos` for every pixel but stores a division."""
    tangent = jnp.tan(angle / 2)
    return (1 - tangent**2) / (1 + tangent**2), 2 * tangent / (1 + tangent**2)


def rotate(x: Array, y: Array, angle: Array) -> tuple[Array, Array]:
    """Turns a vector in its plane, from x toward y."""
    cos, sin = cos_sin(angle)
    return cos * x - sin * y, sin * x + cos * y


def wrap(angle: Array) -> Array:
    return angle - 2 * jnp.pi * jnp.round(angle / (2 * jnp.pi))


def camera_axes(scene: Scene) -> tuple[Vector, Vector, Vector]:
    """The camera's forward, left and up vectors in the room."""
    (cos_yaw, sin_yaw), (cos_pitch, sin_pitch) = cos_sin(scene.yaw), cos_sin(scene.pitch)
    return (
        (cos_pitch * cos_yaw, cos_pitch * sin_yaw, sin_pitch),
        (-sin_yaw, cos_yaw, jnp.zeros_like(cos_yaw)),
        (-sin_pitch * cos_yaw, -sin_pitch * sin_yaw, cos_pitch),
    )
