"""Run by `test_sharding.py` in a process that has four CPU devices."""

import dataclasses
import re

import jax
import numpy as np
from corridor import Corridor

from hrl_lang import envs, sharding, trees
from hrl_lang.agents.network import Network
from hrl_lang.config import Architecture, FlatStageConfig, HighConfig, LowConfig
from hrl_lang.demos.batching import Batch, Rewordings
from hrl_lang.language.tokenizer import END, MAX_TOKENS
from hrl_lang.learners.vtrace import VTrace, VTraceState
from hrl_lang.training.collector import Collector

KEY, RNG, STEPS, SLOTS, VOCABULARY = jax.random.key(0), np.random.default_rng(0), 8, 8, 20


def sentences(*shape):
    lengths = RNG.integers(1, 8, (*shape, 1))
    return np.where(np.arange(MAX_TOKENS) < lengths, RNG.integers(4, VOCABULARY, (*shape, MAX_TOKENS)), END)


def random_batch(role):
    """Its masks differ from slot to slot, so a mean of each device's own mean would be wrong."""
    shape, said = (STEPS, SLOTS), sentences(STEPS if role == "high" else 1, SLOTS)
    first, valid = RNG.random(shape) < 0.2, RNG.random(shape) < np.linspace(0.1, 1, SLOTS)
    action = said if role == "high" else RNG.integers(3, size=(*shape, 1))
    return Batch(RNG.normal(size=(*shape, 2)), first, valid, action, said, Rewordings(*sentences(2, 1, 2 * SLOTS)))


def compare(role):
    env = envs.TimeLimit(Corridor(), 5)
    network = Network(
        role, Architecture("generic", 8, 1, 1, 8, 8, 8, False), VOCABULARY, env.action_spec, has_value=role != "low"
    )
    kind = {"low": LowConfig, "high": HighConfig, "flat": FlatStageConfig}[role]
    stage = kind(
        9, SLOTS, STEPS, 0.1, 0, w_bc=1, w_rl=2, w_value=0.5, w_entropy=0.1, envs=SLOTS, discount=0.9, trace_decay=0.9
    )
    four = VTrace(network, stage, sharding.mesh_for({"batch": SLOTS}))
    shapes = jax.eval_shape(lambda: network.initial_params(KEY, env.observation_spec))
    params = jax.tree.map(lambda leaf: RNG.normal(0, 0.3, leaf.shape).astype(np.float32), shapes)
    collector, state = Collector(four, SLOTS, STEPS, 0.9), VTraceState(0, params, None, None)
    actors = collector.start(env, KEY)

    def gradients(learner, actors, batch):
        played = None if role == "low" else collector.collect(env, state, actors, KEY)[1]
        return learner.gradients(params, network.blank_memory((SLOTS,)), batch, played)

    step, batch = jax.jit(gradients, static_argnums=0), random_batch(role)
    expected = step(dataclasses.replace(four, mesh=None), actors, batch)
    spread = jax.device_put(actors, jax.NamedSharding(four.mesh, sharding.split_at(0)))
    inputs = spread, sharding.put(batch, four.mesh, sharding.split_at(1))
    compiled = step.lower(four, *inputs).compile()
    actual = compiled(*inputs)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5), actual, expected)
    assert np.abs(trees.index(expected[0]["params"]["stem"]["Dense_0"], 0)["kernel"]).max() > 1e-3
    assert {shard.data.shape[0] for shard in actual[1][0].addressable_shards} == {SLOTS // 4}
    # No device takes up another's work. Only the rewordings' targets are passed round.
    assert len(re.findall(r" all-(?:gather|to-all)\(", compiled.as_text())) == (role == "low")


assert jax.device_count() == 4
for role in ("low", "high", "flat"):
    compare(role)
assert sharding.mesh_for({"batch": 6, "envs": 8}).size == 2
