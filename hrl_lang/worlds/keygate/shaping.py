"""A hand-shaped reward, which is the baseline for a redistributed one. It reads the hidden state."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from hrl_lang.envs.protocol import Outcome
from hrl_lang.envs.wrappers import Wrapper
from hrl_lang.worlds.keygate import layout, view
from hrl_lang.worlds.keygate.env import KeyGateState
from hrl_lang.worlds.keygate.scene import SENSORS, Scene


class ShapedState(struct.PyTreeNode):
    inner: KeyGateState
    reached: Int[Array, ""]  # How many of this room's milestones have been rewarded.


class HandShaped(Wrapper):
    """Adds at most 1 to the return, in equal rewards for milestones. In a room, each counts once and in order.

    The milestones are learning which gate is right, holding its key, taking that down into its bay, opening it,
    and leaving the room or eating the apple.
    """

    def start(self, key: PRNGKeyArray) -> ShapedState:
        return ShapedState(self.env.start(key), jnp.int32(0))

    def advance(self, state: ShapedState, action: Int[Array, "10"]) -> tuple[ShapedState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        leaves = outcome.terminated | (getattr(inner, "stage", 0) > getattr(state.inner, "stage", 0))
        parts = jnp.append(_milestones(inner.scene), leaves)
        due = parts[state.reached]
        reward = outcome.reward + due / jnp.float32(len(parts) * getattr(self.env, "stages", 1))
        return ShapedState(inner, jnp.where(leaves, 0, state.reached + due)), outcome.replace(reward=reward)


def _milestones(scene: Scene) -> Bool[Array, "4"]:
    knows = view.view_of(scene).visible[SENSORS].all() | (scene.apple_present.sum() == 1)
    worth_opening = scene.apple_present | ~scene.apple_present.any()
    fits = (scene.key_colour[None] == scene.sensor_colour[:, None]) & scene.in_hand[None]
    opens = worth_opening & fits.any(axis=1)
    in_bay = (scene.position[2] < layout.UPPER_Z / 2) & (scene.position[1] * layout.SIDES > 0)
    return jnp.stack([knows, opens.any(), jnp.any(opens & in_bay), jnp.any(worth_opening & (scene.gate_opening > 0))])
