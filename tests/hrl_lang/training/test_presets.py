import dataclasses
import functools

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
from hrl_lang.training import compiled, recipes, settings
from hrl_lang.training.data import Corpora
from hrl_lang.worlds.keygate import options

KEY = jax.random.key(0)
TINY = {key: value for key, value in options.PRESETS["debug"].items() if not key.startswith("demos.")}
TINY |= {"env.height": 18, "env.width": 24, **{f"{role}.network.layers": 1 for role in ("low", "high", "flat")}}


def blank_agent(preset, overrides, tokenizer):
    draft = settings.Draft(preset, overrides)
    return Agent(draft.config(), worlds.open_world(draft.settings), tokenizer, {}, tokenizer.size)


def stages(preset, overrides, demos, tokenizer):
    """Each stage of a run, by its role."""
    agent = blank_agent(preset, overrides, tokenizer)
    world, made = agent.world.make(), {}
    (corpus,) = batching.corpora(demos, [range(len(demos.episodes))], tokenizer, agent.config.turn)
    rewordings = batching.encode_rewordings([("turn left", "hang a left")], tokenizer)
    corpora = Corpora(dataclasses.replace(corpus, rewordings=rewordings))
    for role in agent.config.roles:
        made[role] = recipes.vtrace_stage(agent, role, agent.hierarchy(world) if role == "high" else world, corpora)
        if role == "low":  # Any weights will do for the frozen level, and drawing real ones is slow to compile.
            shapes = jax.eval_shape(functools.partial(agent.network(role).initial_params, KEY, world.observation_spec))
            agent = agent.with_params(role, jax.tree.map(lambda leaf: np.full(leaf.shape, 0.01, leaf.dtype), shapes))
    return made


def start(stage, call=compiled.start):
    return call(stage.learner, stage.collector, None, stage.phases[0].task, KEY)


def advance(stage, updates, state, batches):
    phase = stage.phases[-1]
    return compiled.advance(stage.learner, stage.collector, None, updates, state, phase.task, phase.observer, batches)


@pytest.mark.parametrize("preset", settings.PRESETS)
def test_a_preset_names_only_settings_that_exist_and_each_reaches_a_config(preset):
    reached = options.Options.of(settings.PRESETS[preset]).values
    for agent in ("hierarchical", "flat"):
        reached |= settings.build(preset, {"agent": agent}).values
    wanted = {key: value for key, value in settings.PRESETS[preset].items() if key != "agent"}
    assert {key: reached.get(key) for key in wanted} == wanted


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "dtype"), [("gpu", jnp.bfloat16), ("paper", jnp.float32)])
@pytest.mark.optimised
def test_the_pixel_presets_train_at_a_tiny_size(preset, dtype, demos, shipped, monkeypatch):
    """The high level has the same encoder, and is far slower to compile."""
    monkeypatch.setattr(networks, "_image_dtype", lambda _: dtype)
    stage = stages(preset, TINY | {"low.updates": 40, "low.learning_rate": 0.02}, demos, shipped.tokenizer)["low"]
    state, metrics = advance(stage, 40, start(stage), stage.data(range(40)))
    assert all(np.isfinite(values).all() for values in metrics.values())
    assert metrics["cloning_loss"][-10:].mean() < 0.9 * metrics["cloning_loss"][:3].mean()
    assert {leaf.dtype for leaf in jax.tree.leaves(state.learner.params)} == {jnp.dtype("float32")}


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "role"), [("gpu", "low"), ("paper", "high")])
def test_the_full_size_train_step_lowers_for_cuda_and_tpu_in_bfloat16(preset, role, demos, shipped, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    stage = stages(preset, {}, demos, shipped.tokenizer)[role]
    step = jax.jit(functools.partial(advance, stage, 2)).trace(
        start(stage, compiled.start.eval_shape), stage.data(range(2))
    )
    assert "xbf16>" in step.lower(lowering_platforms=("cuda", "tpu")).as_text()


@pytest.mark.slow
def test_an_update_fits_a_card_of_16_gb(demos, shipped):
    """The one with the most frames, in float32, which is the most that it can take. JAX uses 3/4 of a card."""
    stage = stages("gpu", {"agent": "flat"}, demos, shipped.tokenizer)["flat"]
    state, phase = start(stage, compiled.start.eval_shape), stage.phases[-1]
    batch = jax.eval_shape(lambda: trees.index(stage.data(range(1)), 0).observed(phase.observer))
    trajectory = (
        state.actors and jax.eval_shape(stage.collector.collect, phase.task, state.learner, state.actors, KEY)[1]
    )
    params, memory = state.learner.params, state.learner.cloning_memory
    usage = jax.jit(stage.learner.gradients).lower(params, memory, batch, trajectory).compile().memory_analysis()
    weights = sum(leaf.size * 4 for leaf in jax.tree.leaves(params))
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
    agent = blank_agent(preset, {"agent": "flat"}, shipped.tokenizer)
    program = jax.make_jaxpr(lambda: agent.network("flat").initial_params(KEY, agent.world.make().observation_spec))()
    places = [
        str(step.source_info.name_stack)
        for step in program.eqns
        if any("bfloat16" in str(v.aval) for v in step.outvars)
    ]
    assert bool(places) == (preset == "gpu") and all("encoder" in place for place in places)
