"""A world with every kind of number that the finder has to tell apart, and ways to get demonstrations of any world."""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from experiments.subgoals import recording
from hrl_lang import envs
from hrl_lang.demos import importing
from hrl_lang.demos.demonstrations import Demonstrations, Player
from hrl_lang.envs import worlds
from hrl_lang.goals import find

LEFT, RIGHT, USE, DROP = range(4)
TREE, BENCH, WEEDS, GATE = 0, 11, 3, 8


def everything(state):
    time = state["time"]
    return {
        "inventory": {"wood": state["wood"], "pick": state["pick"]},
        "weeds_left": state["weeds"],
        "x": state["x"],
        "time": time,
        "day": time // 10,
        "health": 9 - (time + state["luck"]) // 17,
        "bumped": state["bumped"],
        "light": jnp.cos(time / 9),
        "constant": jnp.ones(()),
    }


class Workshop(envs.Environment):
    """Along a path: take two logs, make a pick of them, pull two weeds with it, and leave. Logs can be dropped."""

    view: Callable = struct.field(pytree_node=False, default=everything)
    action_spec = envs.ActionSpec((4,))

    def start(self, key):
        x, luck = jax.random.randint(key, (2,), 4, 9)
        zero = jnp.int32(0)
        counters = {"wood": zero, "pick": zero, "weeds": zero + 2, "time": zero}
        return {"x": x, "luck": luck, "bumped": jnp.bool(False), "key": key, **counters}

    def advance(self, state, action):
        (key, draw), action = jax.random.split(state["key"]), action[0]
        used = jnp.where(action == USE, state["x"], -1)
        makes = (used == BENCH) & (state["wood"] >= 2)
        won = (used == GATE) & (state["weeds"] == 0)
        return state | {
            "x": jnp.clip(state["x"] + (action == RIGHT) - (action == LEFT), 0, 11),
            "wood": jnp.clip(state["wood"] + (used == TREE) - (action == DROP) - 2 * makes, 0, 3),
            "pick": state["pick"] | makes,
            "weeds": jnp.maximum(state["weeds"] - ((used == WEEDS) & (state["pick"] > 0)), 0),
            "time": state["time"] + 1,
            "bumped": jax.random.bernoulli(draw, 0.08),
            "key": key,
        }, envs.Outcome(won.astype(jnp.float32), won, ~won & (state["time"] >= 400))

    def observe(self, state):
        return self.view(state)

    def play(self, state, seen, rng):
        target = GATE if not state["weeds"] else WEEDS if state["pick"] else BENCH if state["wood"] >= 2 else TREE
        return USE if state["x"] == target else RIGHT if state["x"] < target else LEFT


def fitted(env, episodes):
    """Returns `episodes` as demonstrations, and the environment, both in the form that training uses."""
    world = worlds.open_world({}, env)
    demos = Demonstrations.join(importing.convert(one, 0, Player("scripted"), native=True) for one in episodes)
    return demos.fitted(world), world.make()


def plan_of(env, count=10, noise=0.1):
    return find.find(*fitted(env, recording.successes(env, env.play, count, 0, noise)))[0]


def following(tracker, observations):
    """The progress at each observation, and what each step earns under each sentence."""
    advance, reward = jax.jit(type(tracker).advance), jax.jit(type(tracker).reward)
    progress = [advance(tracker, tracker.start(), observations[0])]
    for observation in observations[1:]:
        progress.append(advance(tracker, progress[-1], observation))
    rewards = [reward(tracker, *pair) for pair in itertools.pairwise(progress)]
    return jax.device_get(progress), np.array(rewards)
