"""Puts the avatar somewhere else than the start of its level, for drills and for judging."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from hrl_lang.worlds.keygate import actions, layout
from hrl_lang.worlds.keygate.env import KeyGate, KeyGateState
from hrl_lang.worlds.keygate.scene import NONE


def placed(
    env: KeyGate, state: KeyGateState, x: ArrayLike, y: ArrayLike, yaw: ArrayLike, held: ArrayLike = NONE
) -> KeyGateState:
    """Puts the avatar on the floor there, and takes one idle step, which brings the key `held` into the hand."""
    position = jnp.array([x, y, jnp.where(jnp.less(x, layout.LEDGE_X), layout.UPPER_Z, 0)], jnp.float32)
    scene = state.scene.replace(position=position, yaw=jnp.float32(yaw), held=jnp.int32(held))
    return env.advance(state.replace(scene=scene), jnp.asarray(actions.IDLE))[0]


def anywhere(env: KeyGate, state: KeyGateState, key: PRNGKeyArray) -> KeyGateState:
    """Places the avatar at random: mostly upstairs, since it cannot climb back, and half of the time with a key."""
    below, x, y, faces_gates, yaw, holds, slot, tilts, pitch, opened = jax.random.uniform(key, (10,))
    scene, is_below, y = state.scene, below < 0.15, 6.2 * (y - 0.5)
    x = jnp.where(is_below, 5.5 + 3 * x, -0.6 + 5.5 * x)
    y = jnp.where(is_below, jnp.sign(y) * jnp.maximum(jnp.abs(y), 0.5), y)
    held = jnp.argmax(jnp.cumsum(scene.key_present) > slot * scene.key_present.sum())
    scene = scene.replace(
        pitch=scene.pitch + actions.LOOK_STEP * jnp.round(14 * (pitch - 0.5)) * (tilts < 0.15),
        gate_opening=jnp.float32(opened < 0.1) * jnp.float32(layout.SIDES * y > 0),
    )
    yaw = (yaw - 0.5) * jnp.where(faces_gates < 0.6, 2, 2 * jnp.pi)
    return placed(env, state.replace(scene=scene), x, y, yaw, jnp.where(holds < 0.5, held, NONE))


def any_key(state: KeyGateState) -> Array:
    """A key's slot. Slots are in random order, so the first will do."""
    return jnp.argmax(state.scene.key_present)
