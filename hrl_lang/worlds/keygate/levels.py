"""Draws levels. A task is only an index, so one compiled function serves all four."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from hrl_lang.envs.registry import TASKS
from hrl_lang.worlds.keygate import layout
from hrl_lang.worlds.keygate.options import CHAIN
from hrl_lang.worlds.keygate.scene import NONE, Scene

NAMES = (*TASKS, CHAIN)
_HAS_DISTRACTORS = np.array([False, True, False, True])
_HAS_TWO_APPLES = np.array([False, False, True, True])

# Keys start in distinct cells, so that none overlap.
_CELLS = np.array([[x, y] for x in (2.1, 3.1) for y in (-2.4, -1.2, 0.0, 1.2, 2.4)], np.float32)
_LONE_KEY_CELL = np.array([[2.1, 0.0]], np.float32)
_KEYS = layout.MAX_KEYS
_DRAWS = {
    "avatar": 3,
    "side": 1,
    "count": 1,
    "other_sensor": 1,
    "sensors": 4,
    "colours": len(layout.COLOURS),
    "cells": len(_CELLS),
    "slots": _KEYS,
    "shapes": _KEYS,
    "jitter": 2 * _KEYS,
    "yaws": _KEYS,
}


@jax.jit
def generate(key: PRNGKeyArray, task: Int[Array, ""]) -> Scene:
    """A new level of `TASKS[task]`, in which exactly one gate both hides an apple and can be opened."""
    # One call to the generator costs far less than eleven.
    uniform = jax.random.uniform(key, (sum(_DRAWS.values()),))
    draw = dict(zip(_DRAWS, jnp.split(uniform, np.cumsum(list(_DRAWS.values()))[:-1]), strict=True))
    hard, two_apples = jnp.asarray(_HAS_DISTRACTORS)[task], jnp.asarray(_HAS_TWO_APPLES)[task]

    # The key of rank 0 is the right one. The last colour belongs to no key.
    colours, rank = _permutation(draw["colours"]), _permutation(draw["slots"])
    key_count = jnp.where(hard, 5 + _below(draw["count"][0], _KEYS - 4), 1)
    other_colour = colours[
        jnp.where(two_apples, len(colours) - 1, 1 + _below(draw["other_sensor"][0], len(colours) - 1))
    ]
    right_side = jnp.arange(2) == _below(draw["side"][0], 2)

    cells = jnp.where(hard, jnp.asarray(_CELLS)[_permutation(draw["cells"])[:_KEYS]], _LONE_KEY_CELL)
    key_xy = cells + _between(draw["jitter"], -0.22, 0.22).reshape(_KEYS, 2)
    sensor_x, sensor_y = _between(draw["sensors"][:2], 7.2, 7.7), _between(draw["sensors"][2:], 1.5, 2.6)
    x, y, yaw = draw["avatar"]
    return Scene(
        position=jnp.array([_between(x, 0.6, 0.9), _between(y, -0.25, 0.25), layout.UPPER_Z]),
        yaw=_between(yaw, -0.2, 0.2),
        pitch=jnp.float32(layout.REST_PITCH),
        held=jnp.int32(NONE),
        key_present=rank < key_count,
        key_colour=colours[rank],
        key_shape=_below(draw["shapes"], len(layout.SHAPES)),
        key_position=jnp.column_stack([key_xy, jnp.full(_KEYS, layout.UPPER_Z + layout.KEY_HALF_SIZE)]),
        key_angles=jnp.column_stack([jnp.zeros((_KEYS, 2)), _between(draw["yaws"], -np.pi, np.pi)]),
        sensor_colour=jnp.where(right_side, colours[0], other_colour),
        sensor_position=jnp.column_stack([sensor_x, sensor_y * layout.SIDES, jnp.zeros(2)]),
        gate_opening=jnp.zeros(2),
        apple_present=right_side | two_apples,
    )


def _between(uniform: Float[Array, "*shape"], low: float, high: float) -> Float[Array, "*shape"]:
    return low + (high - low) * uniform


def _below(uniform: Float[Array, "*shape"], count: int) -> Int[Array, "*shape"]:
    return jnp.minimum(uniform * count, count - 1).astype(jnp.int32)


def _permutation(uniform: Float[Array, " n"]) -> Int[Array, " n"]:
    """The ranks of the draws, with ties broken by position. Far cheaper than a batch of tiny sorts."""
    earlier = np.tri(len(uniform), k=-1, dtype=bool)
    mine, other = uniform[:, None], uniform[None, :]
    return jnp.where(earlier, other <= mine, other < mine).sum(1)
