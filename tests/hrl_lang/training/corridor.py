"""The smallest task that trains both levels, for the tests that start whole processes."""

import jax
import jax.numpy as jnp
import numpy as np

import hrl_lang
from hrl_lang import envs

END = 12


class Corridor(envs.Environment):
    """Walk to the end that the sign points to."""

    action_spec = envs.ActionSpec((3,))

    def start(self, key):
        return jnp.array([0.0, 1.0]) * jax.random.rademacher(key, (2,))

    def advance(self, state, action):
        state = state.at[0].add(action[0] - 1)
        won = state[0] * state[1] >= END
        return state, envs.Outcome(won.astype(jnp.float32), won, jnp.bool(False))

    def observe(self, state):
        return state


def save_demos(folder, episodes=16):
    def walk(sign):
        observations = np.array([[sign * step, sign] for step in range(END + 1)], np.float32)
        actions, rewards = np.full((END, 1), 1 + sign), np.arange(END) == END - 1
        return hrl_lang.Demonstration(observations, actions, rewards, {0: "go up" if sign > 0 else "go down"})

    hrl_lang.save_demos(folder, (walk((-1) ** number) for number in range(episodes)), played_by="scripted")
