import dataclasses
import itertools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hrl_lang
from hrl_lang import InputError, envs, trees
from hrl_lang.cli.main import main
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import worlds
from hrl_lang.training import metrics, redistribution
from hrl_lang.training import settings as config
from hrl_lang.worlds.keygate import actions, view
from hrl_lang.worlds.keygate.actions import Controls
from hrl_lang.worlds.keygate.players import scripted
from hrl_lang.worlds.keygate.players.poses import Poses

objects_of = jax.jit(jax.vmap(lambda scene: view.features(view.view_of(scene))))
CHAIN = {"env.tasks": "KeyChain", "redistribution.demos": 10}


@pytest.fixture(scope="module")
def chains():
    return scripted.solved_chains(10, seed=0, stages=3)


def plan_of(demos, shipped, folder, **settings):
    draft = config.Draft("cpu", CHAIN | settings)
    agent = dataclasses.replace(shipped, config=draft.config(), world=worlds.open_world(draft.settings))
    redistribution.find(folder, agent, demos, seed=0)
    return redistribution.read(folder, agent)


@pytest.fixture(scope="module")
def plan(chains, shipped, tmp_path_factory):
    return plan_of(chains, shipped, tmp_path_factory.mktemp("plan"))


def test_every_room_has_its_sub_goals_and_the_setter_names_them(plan):
    in_a_room = ["-upstairs", "-holding", "+open gate in view"]
    assert [one.event for one in plan.named if one.event in in_a_room] == 3 * in_a_room
    assert all("gate" in one.sentence for one in plan.named if one.event == "-holding")


def test_events_can_be_found_in_the_whole_observation(chains, shipped, tmp_path):
    found = plan_of(chains, shipped, tmp_path, **{"redistribution.named_features": False})
    assert not any("holding" in one.event for one in found.named)
    seen = objects_of(jax.vmap(Poses.scene)(trees.index(chains.frames, slice(chains.starts[1]))))
    assert found.paid_along(seen).sum() > 0.5


def test_talk_changes_the_names_and_nothing_else(plan, chains, shipped, tmp_path):
    def babble(episode):
        said = tuple(dataclasses.replace(one, text="blah") for one in episode.utterances)
        return dataclasses.replace(episode, utterances=said)

    other = plan_of(Demonstrations([*map(babble, chains.episodes)], chains.frames), shipped, tmp_path)
    assert other.named == [one._replace(sentence="blah") for one in plan.named]


def test_events_cannot_tell_the_right_key_from_a_wrong_one(chains):
    scenes = jax.vmap(Poses.scene)(trees.index(chains.frames, slice(chains.episodes[0].steps)))
    status = jax.jit(lambda scenes: jnp.stack(list(jax.vmap(view.status)(objects_of(scenes)).values()), axis=1))
    assert len(np.unique(status(scenes), axis=0)) > 3
    np.testing.assert_array_equal(status(scenes), status(scenes.replace(sensor_colour=scenes.sensor_colour[:, ::-1])))


@pytest.mark.slow
def test_random_and_looping_policies_earn_less_than_any_demonstration(plan, chains):
    env, steps = plan.wrap(envs.make("KeyChain", "objects", time_limit=2000)), np.arange(1000)

    def loop(**controls):
        return jax.vmap(actions.encode)(Controls(*np.broadcast_arrays(*Controls(**controls), steps)[:-1]))

    fidget = np.where(steps % 8 < 4, 1, -1)
    policies = [
        np.random.default_rng(0).integers(actions.SPEC.sizes, size=(len(steps), 10)),
        loop(forward=steps < 2, grab=fidget),
        loop(forward=1, grab=fidget),
        loop(forward=steps < 24, turn=2 * (steps > 24), grab=np.where(steps < 24, 1, fidget)),
    ]

    def earned(key, moves):
        return jax.lax.scan(env.advance, env.start(key), moves)[1].reward.sum()

    keys = jax.random.split(jax.random.key(0), 16)
    totals = jax.jit(jax.vmap(jax.vmap(earned, (0, None)), (None, 0)))(keys, jnp.array(policies))
    assert (totals.max(1) > 0).all()

    seen, ends = objects_of(jax.vmap(Poses.scene)(chains.frames)), np.cumsum([e.steps + 1 for e in chains.episodes])
    shown = [plan.paid_along(trees.index(seen, slice(*span))).sum() for span in itertools.pairwise([0, *ends])]
    assert totals.max() < min(shown) and np.median(shown) == pytest.approx(1)


def test_a_few_chains_get_their_share_of_cloning_and_are_never_held_out(demos, chains, split):
    joined = Demonstrations.join([demos, chains])
    trained, held_out = split(joined, scarce_task="KeyChain", scarce_share=0.25)
    assert np.mean(trained.turns.frame >= len(demos.frames.reward)) == pytest.approx(0.25, abs=0.02)
    assert held_out.turns.frame.max() < len(demos.frames.reward)


def test_too_few_successes_are_refused(chains, shipped, tmp_path):
    with pytest.raises(InputError, match="is 11, but 10 demonstrations succeed in KeyChain"):
        plan_of(chains, shipped, tmp_path, **{"redistribution.demos": 11})


@pytest.mark.slow
def test_the_command_pays_in_training_alone_and_reports_the_sub_goals(tmp_path):
    settings = {"env.tasks": "KeyChain", "redistribution.demos": 2, "low.source": "shipped", "env.time_limit": 64}
    settings |= {"demos.episodes": 16, "high.updates": 2, "high.warm_up_share": 0, "evaluation.episodes": 4}
    flags = [f"--config.{key}={value}" for key, value in settings.items()]
    assert main(["train", f"--out={tmp_path}", "--init=shipped", *flags]) == 0
    assert metrics.read(tmp_path)[0]["reward"] > 0
    assert json.loads((tmp_path / "evaluation.json").read_text())["success"] == {"KeyChain": 0}
    assert "+holding" in (tmp_path / "report.html").read_text()
    jax.tree.map(np.testing.assert_array_equal, hrl_lang.load(tmp_path).params["low"], hrl_lang.load().params["low"])
