"""A hand-shaped reward, which is the yardstick for a redistributed one. It reads the hidden state."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from hrl_lang.envs.keygate import layout, view
from hrl_lang.envs.keygate.env import KeyGateState
from hrl_lang.envs.keygate.scene import SENSORS
from hrl_lang.envs.protocol import Outcome
from hrl_lang.envs.wrappers import Wrapper

_MILESTONES = 5


class ShapedState(struct.PyTreeNode):
    inner: KeyGateState
    paid: Float[Array, ""]


class HandShaped(Wrapper):
    """Pays 1 more over a successful episode, in equal parts and each part once.

    A room's parts are for holding the right key, then seeing both sensors, taking it down into the right bay, opening
    that gate, and leaving the room or eating its apple. A part that is skipped is paid with the next.
    """

    def start(self, key: PRNGKeyArray) -> ShapedState:
        return ShapedState(self.env.start(key), jnp.float32(0))

    def advance(self, state: ShapedState, action: Int[Array, "10"]) -> tuple[ShapedState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        rooms = getattr(inner, "stage", 0) + _milestones(inner) / _MILESTONES
        paid = jnp.where(outcome.terminated, 1, jnp.maximum(state.paid, rooms / getattr(self.env, "stages", 1)))
        return ShapedState(inner, paid), outcome.replace(reward=outcome.reward + paid - state.paid)


def _milestones(state: KeyGateState) -> Int[Array, ""]:
    scene = state.scene
    worth_opening = scene.apple_present | ~scene.apple_present.any()
    fits = (scene.key_colour[None] == scene.sensor_colour[:, None]) & scene.in_hand[None]
    opens = worth_opening & fits.any(axis=1)
    in_bay = (scene.position[2] < layout.UPPER_Z / 2) & (scene.position[1] * layout.SIDES > 0)
    opened = jnp.any(worth_opening & (scene.gate_opening > 0))
    looks = view.view_of(scene).visible[SENSORS].all()
    return jnp.select([opened, jnp.any(opens & in_bay), opens.any() & looks, opens.any()], [4, 3, 2, 1])
