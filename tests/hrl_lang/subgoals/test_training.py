"""From wordless demonstrations to an agent, with the preset's own settings but for its budget."""

import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hrl_lang.agents.guided import PlanPractice
from hrl_lang.training.restarts import Restarts
from PIL import Image

import align
import hrl_lang
from experiments.subgoals import obedience, recording
from experiments.subgoals.crafting import Bakery
from hrl_lang import InputError, llm, trees
from hrl_lang.cli.main import main
from hrl_lang.envs.wrappers import SpareState
from hrl_lang.training import collector, folder, request
from hrl_lang.web.episode import Episode, Pairing
from tests.hrl_lang import line

ENV = "--env=experiments.subgoals.crafting:Bakery"
BUDGET = {"low.updates": 600, "high.updates": 25, "evaluation.episodes": 128, "evaluation.curve_points": 1}
FLAGS = [f"--config.{key}={value}" for key, value in BUDGET.items()]
INGREDIENTS = {"get flour", "get eggs", "get milk", "get sugar"}


def slow(test):
    return pytest.mark.slow(pytest.mark.optimised(test))


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    path = tmp_path_factory.mktemp("bakery") / "demos"
    hrl_lang.save_demos(path, recording.successes(Bakery(), Bakery().play, 10, 7, noise=0.25), played_by="scripted")
    return path


@pytest.fixture
def run(demos):
    """Trained once; for the later tests, the same call finds it finished."""
    hrl_lang.train(demos.parent / "run", env=Bakery(), demos=demos, config=BUDGET)
    return demos.parent / "run"


def preset_for(folder, demos, env, overrides=None, preset=None):
    return request.settle(folder / "run", preset, overrides, demos, 0, None, env).fields["preset"]


def test_wordless_demonstrations_choose_the_preset_unless_a_flat_agent_is_asked_for(demos, tmp_path):
    assert preset_for(tmp_path, demos, Bakery()) == "subgoals"
    assert preset_for(tmp_path, demos, Bakery(), {"flat.updates": 5}) == "custom"
    with pytest.raises(InputError, match=r"high\.batch has no effect, since the agent has a plan"):
        preset_for(tmp_path, demos, Bakery(), {"high.batch": 5})
    with pytest.raises(InputError, match="add --demos"):
        preset_for(tmp_path, None, Bakery(), preset="subgoals")


def test_where_no_events_are_found_the_hook_is_named_before_training(tmp_path, capsys):
    seen = [(place, {"touched": False}) for place in (0, 1, 0, -1, -2, -3)]
    wandering = hrl_lang.Demonstration(seen, [1, 0, 0, 0, 0], [0, 0, 0, 0, 1])
    hrl_lang.save_demos(tmp_path / "demos", [wandering] * 2, played_by="scripted")
    assert preset_for(tmp_path, tmp_path / "demos", line.Line()) == "custom"
    assert "event_features" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"No events were found.*event_features"):
        hrl_lang.train(tmp_path / "run", "subgoals", env=line.Line(), demos=tmp_path / "demos")
    assert not (tmp_path / "run").exists()


def test_dropping_a_thing_and_taking_it_again_earns_nothing(demos, tmp_path):
    guide = request.settle(tmp_path, "subgoals", None, demos, 0, None, Bakery()).guide
    env, milk = PlanPractice(Bakery(), guide, 8, 0.0, ()), guide.events.index("+milk")
    state, advance, rewards = jax.jit(env.start)(jax.random.key(0)), jax.jit(env.advance), []
    for _ in range(3):
        inner = state.inner | {"here": state.inner["places"][2], "has": 0 * state.inner["has"]}
        progress = state.progress.replace(levels=0 * state.progress.levels)
        state, outcome = advance(state.replace(inner=inner, progress=progress, subgoal=jnp.int32(milk)), np.int32([4]))
        rewards.append(float(outcome.reward))
    assert rewards == [1, 0, 0] and state.progress.counts[milk] == 3


def test_a_cpu_and_an_accelerator_renew_the_same_spare_levels(monkeypatch):
    key, used = jax.random.key(0), np.array([True, False, True, False])
    actors = collector.Actors(SpareState(None, jnp.zeros(4), None, used), None, None, None)
    one_by_one = collector.renew_spares(actors, jax.random.uniform, key).state
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    at_once = collector.renew_spares(actors, jax.random.uniform, key).state
    assert np.array_equal(one_by_one.spare, at_once.spare) and np.array_equal(at_once.spare > 0, used)
    assert not one_by_one.used.any()


@slow
def test_a_run_is_not_taken_up_again_with_another_hook(run, demos, monkeypatch):
    things = ("flour", "eggs", "milk", "sugar", "dough", "cake", "payment")
    monkeypatch.setattr(Bakery, "event_features", lambda self, seen: {name.title(): seen[name] for name in things})
    with pytest.raises(InputError, match="checksum of the plan"):
        hrl_lang.train(run, env=Bakery(), demos=demos, config=BUDGET)


def test_restarts_come_from_the_stage_at_which_episodes_fail(demos, tmp_path):
    guide = request.settle(tmp_path, "subgoals", None, demos, 0, None, Bakery()).guide
    env, keys = PlanPractice(Bakery(), guide, 8, 0.0, ()), jax.random.split(jax.random.key(0), 200)
    like = trees.zeros(jax.eval_shape(lambda: env.start(keys[0])))
    actors = jax.tree.map(lambda leaf: jnp.stack([leaf] * 3), like)
    actors = actors.replace(stage=jnp.array([2, 4, 5]), stage_age=jnp.array([0, 0, 99]))
    # Many episodes pass stage 2 and end at stage 4. The actor at stage 5 has long been stuck there.
    stage, last = np.tile([[2], [4], [4]], 100), np.tile([[False], [False], [True]], 100)
    stage, last = np.pad(stage, [(0, 1), (0, 0)]), np.pad(last, [(0, 1), (0, 0)])

    @jax.jit
    def starts():
        tallied = Restarts.empty(env, like).noting(
            jax.tree.map(lambda leaf: leaf[np.full(100, 2)], actors), stage, last
        )
        restarts = tallied.noting(actors, stage[2:, :3], np.zeros((2, 3), bool))
        return jax.vmap(lambda key: restarts.start(env, 0.5, key).stage)(keys)

    counts = np.bincount(starts(), minlength=7)
    assert 80 < counts[0] < 120 and counts[4] > 75 and counts[2] < 10 and counts[[1, 3, 5, 6]].sum() == 0


@slow
def test_the_agent_solves_the_task_and_does_what_it_is_told(run):
    agent = hrl_lang.load(run, Bakery())
    assert set(agent.subgoals[:4]) == INGREDIENTS and agent.subgoals[4:] == ["get dough", "get cake", "get payment"]
    assert agent.plan == align.load(run / "plan.json")
    result = hrl_lang.evaluate(agent, 128, seed=1)
    assert result.success["Bakery"] >= 0.95 and min(result.reached) == result.success["Bakery"]
    assert min(obedience.rates(agent, seed=1).values()) >= 0.9


@slow
def test_it_speaks_when_a_sub_goal_is_reached_and_goes_back_when_one_is_undone(run):
    env, policy = Bakery(), hrl_lang.load(run, Bakery()).policy()
    (state, timestep), step, said = env.reset(jax.random.key(3)), jax.jit(env.step), [""]
    while not timestep.last:
        action = policy(timestep.observation)
        said += [policy.sentence] * (policy.sentence != said[-1])
        if said[-1] == "get dough" and said.count("get dough") == 1:
            state["has"] = state["has"].at[1].set(0)
        state, timestep = step(state, action)
    assert set(said[1:5]) == INGREDIENTS and timestep.reward == 1
    assert said[5:] == ["get dough", "get eggs", "get dough", "get cake", "get payment"]


@slow
def test_the_report_has_the_plan_and_renamed_sentences_need_no_training(run, demos, tmp_path, capsys):
    copy = shutil.copytree(run, tmp_path / "run")
    assert Image.open(copy / "plan.png").height > 100 and len(list((copy / "pictures").glob("*.png"))) == 7
    (copy / "sentences.txt").write_text((copy / "sentences.txt").read_text().replace("get cake", "bake <it>"))
    assert main(["train", f"--out={copy}", ENV, f"--demos={demos}", *FLAGS]) == 0
    assert (
        "6. bake <it>" in capsys.readouterr().out and "<td>bake &lt;it&gt;</td>" in (copy / "report.html").read_text()
    )
    assert (copy / "low.npz").read_bytes() == (run / "low.npz").read_bytes()
    assert main(["eval", f"--run={copy}", ENV, "--episodes=8", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["reached"]) == 7

    agent = hrl_lang.load(copy, Bakery())
    assert agent.follow("Get the milk!", jax.random.key(0), steps=20)["milk"][-1] == 1
    with pytest.raises(InputError, match=r"say one of .*'bake <it>'"):
        agent.policy().tell("get cake")


@slow
def test_other_speakers_and_solvers_can_take_either_role(run):
    agent = hrl_lang.load(run, Bakery())
    result = llm.play(lambda history: agent.subgoals[min(len(history.sentences), 6)], 2, run=run, env=Bakery())
    assert result.success["Bakery"] == 1

    episode = Episode(agent.world, "Bakery", agent, None, Pairing("agent", "person"), jax.random.key(0))
    said, rng = [], np.random.default_rng(0)
    while not episode.record.outcome.last:
        if episode.turn_is_over:
            episode.hear(sentence := episode.consult())
            said.append(sentence)
        episode.step(
            np.int32([Bakery().play(*jax.device_get((episode.record.state.inner, episode.record.observation)), rng)])
        )
    assert list(dict.fromkeys(said))[-3:] == ["get dough", "get cake", "get payment"]


@slow
def test_a_stopped_run_opens_with_the_plan_as_its_high_level_and_resumes_to_the_same_weights(run, demos, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    for name in ("low.npz", "high.npz", "evaluation.json"):
        (copy / name).unlink()
    shutil.rmtree(folder.checkpoints_path(copy, "high"))
    assert hrl_lang.evaluate(hrl_lang.load(copy, Bakery()), 64).success["Bakery"] > 0.9
    resumed = hrl_lang.train(copy, env=Bakery(), demos=demos, config=BUDGET)
    assert jax.tree.all(jax.tree.map(np.array_equal, resumed.params, hrl_lang.load(run, Bakery()).params))


@slow
def test_another_run_can_start_from_it(run, demos, tmp_path):
    config = BUDGET | {"low.source": str(run)}
    del config["low.updates"]
    agent = hrl_lang.train(tmp_path / "run", env=Bakery(), demos=demos, config=config, init=run)
    assert agent.subgoals == hrl_lang.load(run, Bakery()).subgoals
    assert folder.read_evaluation(tmp_path / "run").success["Bakery"] >= 0.95
    with pytest.raises(InputError, match="use --preset=subgoals"):
        hrl_lang.train(tmp_path / "other", "finetune", env=Bakery(), demos=demos, init=run)
