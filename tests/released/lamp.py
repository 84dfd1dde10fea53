"""The environment of the stored samples. Its class and its observation must not change."""

import jax
import jax.numpy as jnp

from hrl_lang import envs


class Lamp(envs.Environment):
    """Walk three cells toward the lit half of a grey picture."""

    action_spec = envs.ActionSpec((2,))

    def start(self, key):
        return {"place": jnp.int32(0), "side": jax.random.randint(key, (), 0, 2)}

    def advance(self, state, action):
        place = state["place"] + 2 * action[0] - 1
        won = place == 6 * state["side"] - 3
        return state | {"place": place}, envs.Outcome(won.astype(jnp.float32), won, jnp.bool(False))

    def observe(self, state):
        lit = jnp.arange(16) // 8 == state["side"]
        picture = jnp.tile(200 * lit.astype(jnp.uint8), (16, 1))
        return {"picture": picture, "place": state["place"], "mission": envs.encode_mission("go to the light")}
