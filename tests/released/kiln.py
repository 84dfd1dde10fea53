"""The environment of the stored runs with a plan. Its class and its observation must not change."""

import jax
import jax.numpy as jnp

import hrl_lang
from hrl_lang import envs


class Kiln(envs.Environment):
    """Take two logs at one end of a path, and fire a pot at the other. Then walk back to the middle."""

    action_spec = envs.ActionSpec((3,))

    def start(self, key):
        return {"place": jax.random.randint(key, (), -1, 2), "log": jnp.int32(0), "pot": jnp.int32(0)}

    def advance(self, state, action):
        place = jnp.clip(state["place"] + jnp.array([-1, 1, 0])[action[0]], -3, 3)
        takes = (action[0] == 2) & (place == -3) & (state["log"] < 2)
        fires = (action[0] == 2) & (place == 3) & (state["log"] == 2)
        state = {"place": place, "log": state["log"] + takes - 2 * fires, "pot": state["pot"] | fires}
        won = (state["pot"] > 0) & (place == 0)
        return state, envs.Outcome(won.astype(jnp.float32), won, jnp.bool(False))

    def observe(self, state):
        return state


def demonstrate(seed):
    env, step = Kiln(), jax.jit(Kiln.step)
    state, timestep = env.reset(jax.random.key(seed))
    observations, actions, rewards = [jax.device_get(state)], [], []
    while not timestep.terminated:
        seen = observations[-1]
        target = 0 if seen["pot"] else 3 if seen["log"] == 2 else -3
        actions.append([2 if seen["place"] == target else int(target > seen["place"])])
        state, timestep = step(env, state, jnp.array(actions[-1]))
        observations.append(jax.device_get(state))
        rewards.append(float(timestep.reward))
    return hrl_lang.Demonstration(observations, actions, rewards)
