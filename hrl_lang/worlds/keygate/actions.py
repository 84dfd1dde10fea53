"""The ten action dimensions, and what each bin does in one step."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int

from hrl_lang.envs.protocol import ActionSpec


class Controls(NamedTuple):
    """An action as signed notches from the middle bin. Positive is forward, left, up, out and closing the hand."""

    forward: ArrayLike = 0
    strafe: ArrayLike = 0
    turn: ArrayLike = 0
    look: ArrayLike = 0
    grab: ArrayLike = 0
    reach: ArrayLike = 0
    lift: ArrayLike = 0
    roll: ArrayLike = 0
    pitch: ArrayLike = 0
    yaw: ArrayLike = 0


SPEC = ActionSpec(tuple(5 if name == "turn" else 3 for name in Controls._fields))
IDLE = np.array(SPEC.sizes, np.int32) // 2

STEP_SECONDS = 0.1
STRIDE = 0.25
FINE_TURN, FAST_TURN = math.radians(5), math.radians(15)
LOOK_STEP, WRIST_STEP = math.radians(5), math.radians(15)
HAND_STEP = 0.08


def encode(controls: Controls) -> Int[Array, "10"]:
    return jnp.stack([jnp.asarray(notches, jnp.int32) for notches in controls]) + IDLE


def decode(action: Int[Array, "10"]) -> Controls:
    """Bins out of range count as the nearest one, since jitted code cannot refuse them."""
    return Controls(*jnp.clip(action - IDLE, -IDLE, IDLE))
