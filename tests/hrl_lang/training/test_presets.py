import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang.agents import agent as agents
from hrl_lang.agents.agent import Agent
from hrl_lang.demos import batching
from hrl_lang.envs import worlds
from hrl_lang.training import presets, stage
from hrl_lang.training import settings as config

KEY = jax.random.key(0)
TINY = {key: value for key, value in presets.PRESETS["debug"].items() if not key.startswith("demos.")}
TINY |= {"env.height": 18, "env.width": 24, **{f"{role}.network.layers": 1 for role in ("low", "high", "flat")}}


def learners(preset, overrides, demos, tokenizer):
    """Each stage of a hierarchical run, with its environment and corpus."""
    settings = config.build(preset, overrides)
    agent = Agent(settings, worlds.open_world(settings.env), tokenizer, {}, tokenizer.size)
    world = agent.world.make()
    (corpus,) = batching.corpora(demos, [range(len(demos.episodes))], tokenizer, world, settings.turn)
    corpus = dataclasses.replace(
        corpus, rewordings=batching.encode_rewordings([("turn left", "hang a left")], tokenizer)
    )
    for role in ("low", "high"):
        learner, env = stage.learner_for(agent, role), world if role == "low" else agent.hierarchy(world)
        yield learner, env, corpus, world
        # Any weights will do for the frozen level, and drawing real ones is slow to compile.
        shapes = jax.eval_shape(functools.partial(learner.network.initial_params, KEY, env.observation_spec))
        agent = agent.with_params(role, jax.tree.map(lambda leaf: np.full(leaf.shape, 0.01, leaf.dtype), shapes))


@pytest.mark.parametrize("preset", presets.PRESETS)
@pytest.mark.parametrize("agent", ["hierarchical", "flat"])
def test_every_preset_is_valid(preset, agent):
    assert config.build(preset, {"agent": agent}).agent == agent


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "dtype"), [("gpu", jnp.bfloat16), ("paper", jnp.float32)])
@pytest.mark.optimised
def test_the_pixel_presets_train_at_a_tiny_size(preset, dtype, demos, shipped, monkeypatch):
    monkeypatch.setattr(agents, "compute_dtype", lambda: dtype)
    for learner, env, corpus, world in learners(
        preset,
        TINY | {"low.updates": 40, "high.updates": 40, "high.learning_rate": 0.02, "low.learning_rate": 0.02},
        demos,
        shipped.tokenizer,
    ):
        state, metrics = learner.train(
            learner.start(env, KEY), env, learner.read(corpus, range(40)), 40, learner.stage.w_rl > 0, world
        )
        assert all(np.isfinite(values).all() for values in metrics.values())
        assert metrics["cloning_loss"][-10:].mean() < 0.9 * metrics["cloning_loss"][:3].mean()
        assert {leaf.dtype for leaf in jax.tree.leaves(state.params)} == {jnp.dtype("float32")}


@pytest.mark.parametrize("preset", ["gpu", "paper"])
@pytest.mark.slow
def test_the_full_size_train_step_lowers_for_cuda_and_tpu_in_bfloat16(preset, demos, shipped, monkeypatch):
    monkeypatch.setattr(agents, "compute_dtype", lambda: jnp.bfloat16)
    for learner, env, corpus, world in learners(preset, {}, demos, shipped.tokenizer):
        state = jax.eval_shape(learner.start, env, KEY)
        leaves, structure = jax.tree.flatten((state, env, learner.read(corpus, range(2))))

        def step(*leaves, learner=learner, structure=structure, world=world):
            return jax.tree.leaves(learner.train(*structure.unflatten(leaves), 2, learner.stage.w_rl > 0, world))

        exported = jax.export.export(jax.jit(step), platforms=("cuda", "tpu"))(*leaves)
        assert exported.platforms == ("cuda", "tpu")
        assert "xbf16>" in exported.mlir_module()
