"""Probe environments, whose right values and actions are known."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang import envs
from hrl_lang.agents.network import Network
from hrl_lang.config import Architecture, StageConfig
from hrl_lang.demos.batching import Batch
from hrl_lang.learners.vtrace import VTrace, VTraceState
from hrl_lang.training import compiled
from hrl_lang.training.collector import Collector

ARCHITECTURE = Architecture("objects", 4, 1, 1, 32, 16, 16, autoregressive_motor=False)
KEY = jax.random.key(0)


class Probe(envs.Environment):
    """Shows a cue on the first step only, and pays on the last: always, or only for an action that repeats the cue."""

    # They are leaves, so that one compilation serves every probe.
    length: int
    needs_cue: bool = False
    truncates: bool = False

    @property
    def action_spec(self):
        return envs.ActionSpec((3,))

    def start(self, key):
        return jnp.int32(0), jax.random.randint(key, (), 1, 3)

    def advance(self, state, action):
        time, cue = state[0] + 1, state[1]
        last = time == self.length
        reward = last & ((action[0] == cue) | jnp.logical_not(self.needs_cue))
        return (time, cue), envs.Outcome(
            reward.astype(float), last & jnp.logical_not(self.truncates), last & self.truncates
        )

    def observe(self, state):
        time = jnp.where(self.truncates, 0, state[0])
        pose = jnp.concatenate([jax.nn.one_hot(time, 4), jax.nn.one_hot(state[1], 3) * (time == 0)])
        return {"objects": jnp.zeros((1, 1)), "pose": pose}


def contrary(updates, steps, slots):
    """Demonstrations of the one-step probe that always take action 0, which never pays."""
    shape = (updates, steps, slots)
    cues = 1 + jnp.arange(np.prod(shape)).reshape(shape) % 2
    observation = jax.vmap(jax.vmap(jax.vmap(Probe(1).observe)))((jnp.zeros(shape, int), cues))
    yes, silence = jnp.ones(shape, bool), jnp.zeros((updates, steps // 8, slots, 24), int)
    return Batch(observation, yes, yes, jnp.zeros((*shape, 1), int), silence)


def train(env, role="flat", w_bc=0.0, w_rl=1.0):
    """What the trained policy earns, expects and does in 256 fresh episodes."""
    network = Network(role, ARCHITECTURE, vocabulary=3, actions=env.action_spec, sentence_tokens=4)
    stage = StageConfig(400, 8, 8, 1e-2, 0.0, w_bc, w_rl, w_value=1.0, w_entropy=0.0, trace_decay=0.9)
    learner = VTrace(network, stage)
    collector = Collector(learner, 16, stage.unroll, 0.5) if w_rl else None
    batches = contrary(stage.updates, stage.unroll, stage.batch) if w_bc else None
    state = compiled.start(learner, collector, None, env, KEY)
    state, _ = compiled.advance(learner, collector, None, stage.updates, state, env, env, batches)
    rewards, values, actions = (np.asarray(part)[: env.length] for part in play(network, state.learner.params, env))
    return rewards.sum(0).mean(), values.mean(1), actions


@functools.partial(jax.jit, static_argnums=0)
def play(network, params, env):
    collector = Collector(VTrace(network, StageConfig()), 256, 3, 0.5)
    _, played = collector.collect(env, VTraceState(0, params, None, None), collector.start(env, KEY), KEY)
    _, features = network.bind(params)(played.memory, played.timestep.observation, played.first)
    return played.timestep.reward[1:], network.bind(params).value(features), played.action


def test_values_are_discounted_back_from_a_late_reward():
    np.testing.assert_allclose(train(Probe(3))[1], [0.25, 0.5, 1], atol=0.03)


def test_a_time_limit_is_not_treated_as_a_termination():
    # The final observation is like the first, so its value is bootstrapped: more than the reward of 1 alone.
    assert train(Probe(1, truncates=True))[1][0] > 1.2


@pytest.mark.parametrize("role", ["flat", "high"])
def test_the_policy_remembers_a_cue_and_acts_or_speaks_on_it(role):
    assert train(Probe(3, needs_cue=True), role)[0] > 0.95


def test_the_weights_decide_between_the_demonstrations_and_the_reward():
    env = Probe(1, needs_cue=True)
    assert np.mean(train(env, w_bc=1.0, w_rl=0.0)[2] == 0) > 0.95
    assert train(env, w_bc=0.01, w_rl=1.0)[0] > 0.9
