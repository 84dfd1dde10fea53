import dataclasses
import functools
import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang import trees
from hrl_lang.agents import network as networks
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import Network
from hrl_lang.config import Architecture
from hrl_lang.demos import batching
from hrl_lang.envs import ActionSpec, worlds
from hrl_lang.training import presets, stage
from hrl_lang.training import settings as config

KEY = jax.random.key(0)
TINY = {key: value for key, value in presets.PRESETS["debug"].items() if not key.startswith("demos.")}
TINY |= {"env.height": 18, "env.width": 24, **{f"{role}.network.layers": 1 for role in ("low", "high", "flat")}}


def learners(preset, overrides, demos, tokenizer):
    """Each stage of a run, with its environment and corpus."""
    settings = config.build(preset, overrides)
    agent = Agent(settings, worlds.open_world(settings.env), tokenizer, {}, tokenizer.size)
    world = agent.world.make()
    (corpus,) = batching.corpora(demos, [range(len(demos.episodes))], tokenizer, world, settings.turn)
    corpus = dataclasses.replace(
        corpus, rewordings=batching.encode_rewordings([("turn left", "hang a left")], tokenizer)
    )
    for role in settings.roles:
        learner, env = stage.learner_for(agent, role), agent.hierarchy(world) if role == "high" else world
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
    monkeypatch.setattr(networks, "_image_dtype", lambda _: dtype)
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
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for learner, env, corpus, world in learners(preset, {}, demos, shipped.tokenizer):
        state = jax.eval_shape(learner.start, env, KEY)
        leaves, structure = jax.tree.flatten((state, env, learner.read(corpus, range(2))))

        def step(*leaves, learner=learner, structure=structure, world=world):
            return jax.tree.leaves(learner.train(*structure.unflatten(leaves), 2, learner.stage.w_rl > 0, world))

        exported = jax.export.export(jax.jit(step), platforms=("cuda", "tpu"))(*leaves)
        assert exported.platforms == ("cuda", "tpu")
        assert "xbf16>" in exported.mlir_module()


@pytest.mark.parametrize(
    ("preset", "role"), [*itertools.product(["gpu", "paper"], ["low", "high", "flat"]), ("cpu", "flat")]
)
@pytest.mark.slow
def test_an_update_fits_a_card_of_16_gb(preset, role, demos, shipped):
    """In float32, which is the most that it can take. JAX uses three quarters of a card."""
    settings = config.build(preset, {"agent": "flat"} if role == "flat" else {})
    *_, (learner, env, corpus, world) = itertools.islice(
        learners(preset, {"agent": settings.agent}, demos, shipped.tokenizer), settings.roles.index(role) + 1
    )
    state, batches = jax.eval_shape(learner.start, env, KEY), learner.read(corpus, range(1))
    batch = jax.eval_shape(lambda: trees.index(batches, 0).observed(world))
    trajectory = state.actors and jax.eval_shape(learner._collect, state, env, KEY)[1]
    memory = jax.jit(learner.gradients).lower(state.params, state.cloning_memory, batch, trajectory).compile()
    usage = memory.memory_analysis()
    weights = sum(leaf.size * 4 for leaf in jax.tree.leaves(state.params))
    assert usage.temp_size_in_bytes + 2 * usage.argument_size_in_bytes + 4 * weights < 0.75 * 16e9


def test_encoding_a_few_frames_at_once_gives_the_same_gradient():
    frames = np.random.default_rng(0).integers(256, size=(5, 2, 16, 16, 3), dtype=np.uint8)
    sentence = np.random.default_rng(0).integers(1, 9, size=(5, 2, 24))
    whole = Network("low", Architecture("conv", 4, width=8, memory=4, text_width=4), 9, ActionSpec((2,)))
    params = jax.jit(lambda: whole.initial_params(KEY, jax.ShapeDtypeStruct((16, 16, 3), np.uint8)))()

    def gradient(network):
        def loss(params):
            bound = network.bind(params)
            return bound(bound.blank_memory((2,)), frames, np.zeros((5, 2), bool), bound.encode_sentence(sentence))[
                1
            ].std()

        return jax.jit(jax.grad(loss))(params)

    in_pieces = whole.clone(architecture=dataclasses.replace(whole.architecture, frames_at_once=4))
    chex.assert_trees_all_close(gradient(in_pieces), gradient(whole), atol=1e-5)


@pytest.mark.parametrize("preset", ["cpu", "custom", "gpu"])
def test_on_an_accelerator_only_an_image_encoder_that_asks_for_it_leaves_float32(preset, shipped, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    settings = config.build(preset, {"flat.network.encoder": "generic"} if preset == "custom" else {})
    agent = Agent(settings, worlds.open_world(settings.env), shipped.tokenizer, {}, 300)
    program = jax.make_jaxpr(lambda: agent.network("flat").initial_params(KEY, agent.world.make().observation_spec))()
    places = [
        str(step.source_info.name_stack)
        for step in program.eqns
        if any("bfloat16" in str(v.aval) for v in step.outvars)
    ]
    assert bool(places) == (preset == "gpu") and all("encoder" in place for place in places)
