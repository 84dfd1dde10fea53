"""The observation from the player's own point of view, so that a lesson learned facing one way holds for all four.

Every channel of the view and every item is treated alike.
"""

from collections.abc import Callable

import chex
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Shaped

from hrl_lang.envs.adapters.craftax import VIEW_SHAPE, Observation

# For each facing, the facings that lie to the left, to the right, ahead and behind.
AROUND = np.array([[3, 2, 0, 1], [2, 3, 1, 0], [0, 1, 2, 3], [1, 0, 3, 2]])
_STEPS = np.array([[0, -1], [0, 1], [-1, 0], [1, 0]])
_NEAR = [(ahead, right) for ahead in range(-2, 3) for right in range(-2, 3) if 0 < abs(ahead) + abs(right) <= 2]
_SECTORS = [(ahead, right) for ahead in (-1, 0, 1) for right in (-1, 0, 1) if ahead or right]
_FALL_OFF = 4.0  # Per step. Steep, so that a sector's weighted sum tells of its nearest cell.


def describe(seen: Observation) -> Float[Array, "count features"]:
    """What is on the 12 nearest cells; how near and how common each thing is in 8 sectors; and the player's state."""
    chex.assert_shape(seen.view, (None, *VIEW_SHAPE))
    count = len(seen.view)
    near = _at(seen.view, _NEAR, seen.facing)
    weighted, shares = (
        _at(_thirds(_thirds(seen.view, 1, weight), 2, weight), _SECTORS, seen.facing)
        for weight in (lambda distance, _: _FALL_OFF**-distance, lambda _, cells: 1 / cells)
    )
    nearness = jnp.sqrt(jnp.sqrt(weighted))  # Undoes most of the steepness.
    at_least = seen.inventory[..., None] > jnp.arange(9)[None, None]
    parts = near, 2 * nearness, shares, 0.5 * at_least, seen.vitals / 9, seen.light, seen.sleeping
    return jnp.concatenate([part.reshape(count, -1).astype(jnp.float32) for part in parts], axis=-1)


def to_own(values: Float[Array, "count 4"], facing: Int[Array, " count"]) -> Float[Array, "count 4"]:
    """From a value for each facing, to values for left, right, ahead and behind."""
    return jnp.take_along_axis(values, jnp.asarray(AROUND)[facing], axis=-1)


def from_own(values: Float[Array, "count 4"], facing: Int[Array, " count"]) -> Float[Array, "count 4"]:
    return jnp.take_along_axis(values, jnp.asarray(AROUND.argsort())[facing], axis=-1)


def mirrored(seen: Observation, action: Int[Array, "*batch"]) -> tuple[Observation, Int[Array, "*batch"]]:
    """The same steps with left and right swapped, which Craftax's rules do not tell apart."""

    def swapped(facing: Array) -> Array:
        return jnp.where((facing == 0) | (facing == 1), 1 - facing, facing)

    return seen.replace(view=jnp.flip(seen.view, -2), facing=swapped(seen.facing)), swapped(action - 1) + 1


def _at(
    grid: Shaped[Array, "count rows columns channels"], offsets: list[tuple[int, int]], facing: Int[Array, " count"]
) -> Shaped[Array, "count offsets channels"]:
    """The cells that lie so far ahead of the middle, and so far to the right."""
    count, rows, columns, channels = grid.shape
    cells = (np.array(offsets) @ _STEPS[AROUND[:, [2, 1]]] + [rows // 2, columns // 2]) @ [columns, 1]
    return grid.reshape(-1, channels)[rows * columns * jnp.arange(count)[:, None] + jnp.asarray(cells)[facing]]


def _thirds(grid: Shaped[Array, "..."], axis: int, weight: Callable[[int, int], float]) -> Float[Array, "..."]:
    """Sums before, at and after the middle of `axis`, weighting by distance and by the number of cells summed.

    A matrix product would first transpose the whole batch, which is slow on a CPU.
    """
    lines, middle = jnp.unstack(grid.astype(jnp.float32), axis=axis), grid.shape[axis] // 2
    groups = range(middle), range(middle, middle + 1), range(middle + 1, len(lines))
    sums = [sum(weight(abs(line - middle), len(group)) * lines[line] for line in group) for group in groups]
    return jnp.stack([jnp.asarray(one) for one in sums], axis)
