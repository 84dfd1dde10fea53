"""End-to-end tests of training with a plan. The fast tests share one small run."""

import dataclasses
import json
import shutil
import signal
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import hrl_lang
from experiments.subgoals import recording
from experiments.subgoals.crafting import TwoRoutes
from hrl_lang import InputError, llm
from hrl_lang.cli.main import main
from hrl_lang.config import GoalsConfig
from hrl_lang.envs.wrappers import SpareState
from hrl_lang.goals import sentences
from hrl_lang.reports import plan as plans
from hrl_lang.training import collector, folder, metrics, request
from hrl_lang.training.evaluation import Evaluation
from hrl_lang.training.monitor import Monitor
from hrl_lang.web.episode import Episode, Pairing
from tests.hrl_lang.goals.workshop import Workshop
from tests.released import kiln

SMALL = {"env.time_limit": 32, "low.updates": 600, "low.envs": 8, "low.learning_rate": 0.02, "low.w_bc": 1}
SMALL |= {"low.network.width": 16, "low.network.memory": 4, "high.envs": 8, "evaluation.episodes": 128}
STEPS = ["get log", "get log a 2nd time", "get pot", "finish the task"]


class Kiln(kiln.Kiln):
    def render(self, state):
        picture = np.zeros((8, 56, 3), np.uint8)
        picture[:, 8 * (int(state["place"]) + 3) :][:, :8] = 255, 100 * int(state["log"]), 200 * int(state["pot"])
        return picture


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    path = tmp_path_factory.mktemp("kiln") / "demos"
    hrl_lang.save_demos(path, map(kiln.demonstrate, range(4)), played_by="scripted")
    return path


@pytest.fixture(scope="module")
def run(demos):
    hrl_lang.train(demos.parent / "run", env=Kiln(), demos=demos, config=SMALL)
    return demos.parent / "run"


def command(run, demos):
    flags = [f"--config.{key}={value}" for key, value in SMALL.items()]
    return ["train", f"--out={run}", f"--env={__name__}:Kiln", f"--demos={demos}", *flags]


def settled(folder, demos, overrides=None, preset=None, env=None, **more):
    return request.settle(folder / "run", preset, overrides, demos, env=env or Kiln(), **more)


def test_wordless_demonstrations_choose_the_preset_unless_a_flat_agent_is_asked_for(demos, tmp_path):
    assert settled(tmp_path, demos).fields["preset"] == "subgoals"
    assert settled(tmp_path, demos, {"flat.updates": 5}).fields["preset"] == "custom"
    with pytest.raises(InputError, match=r"high\.batch has no effect, since the agent has a plan"):
        settled(tmp_path, demos, {"high.batch": 5})
    with pytest.raises(InputError, match="add --demos"):
        settled(tmp_path, None, preset="subgoals")
    assert len(GoalsConfig().settings) <= 30


def test_a_budget_counts_random_play_and_both_levels(demos, tmp_path):
    asked = settled(tmp_path, demos, steps=100_000)
    training = sum(asked.config.stage(role).updates * asked.config.steps_per_update(role) for role in ("low", "high"))
    assert asked.fields["random_steps"] > 1000 and 90_000 < training + asked.fields["random_steps"] <= 100_000
    with pytest.raises(InputError, match="both set the budget"):
        settled(tmp_path, demos, {"low.updates": 5}, steps=100_000)
    with pytest.raises(InputError, match="too few steps"):
        settled(tmp_path, demos, steps=10)


def test_if_no_events_are_found_event_features_is_suggested_before_training(tmp_path, capsys):
    env = Workshop(lambda state: {"x": state["x"], "time": state["time"]})
    hrl_lang.save_demos(tmp_path / "demos", recording.successes(env, env.play, 3, 0, 0.1), played_by="scripted")
    assert settled(tmp_path, tmp_path / "demos", env=env).fields["preset"] == "custom"
    assert "event_features" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"there is no plan.*event_features"):
        hrl_lang.train(tmp_path / "run", "subgoals", env=env, demos=tmp_path / "demos")
    assert not (tmp_path / "run").exists()


def test_a_cpu_and_an_accelerator_renew_the_same_spare_levels(monkeypatch):
    key, used = jax.random.key(0), np.array([True, False, True, False])
    actors = collector.Actors(SpareState(None, jnp.zeros(4), None, used), None, None, None)
    env = type("Levels", (), {"start": staticmethod(jax.random.uniform)})
    one_by_one = collector._renew_spares(actors, env, key).state
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    at_once = collector._renew_spares(actors, env, key).state
    assert np.array_equal(one_by_one.spare, at_once.spare) and np.array_equal(at_once.spare > 0, used)
    assert not one_by_one.used.any()


def test_the_agent_solves_the_task_does_what_it_says_and_stops_training_once_it_passes(run):
    result, rows = folder.read_evaluation(run), metrics.read(run)
    assert hrl_lang.load(run, Kiln()).subgoals == STEPS
    assert min(result.success["Kiln"], *result.reached, *result.kept, *result.obeyed) >= 0.95
    assert rows[-1]["passed"] and rows[-1]["update"] < 600 and {row["stage"] for row in rows} == {"low"}
    assert metrics.steps_taken(rows)[0] == rows[-1]["update"] * 8 * 16 and not (run / "high.npz").exists()


def test_it_speaks_when_a_step_is_reached_and_goes_back_when_one_is_undone(run):
    policy, said = hrl_lang.load(run, Kiln()).policy(), []
    for log, pot in (0, 0), (1, 0), (1, 0), (2, 0), (1, 0), (2, 0), (0, 1):
        policy({"place": 0, "log": log, "pot": pot})
        said.append(STEPS.index(policy.sentence))
    assert said == [0, 1, 1, 2, 1, 2, 3]


def test_an_orders_prerequisites_are_done_first_and_an_order_can_be_repeated(run):
    policy = hrl_lang.load(run, Kiln()).policy()

    def status_at(log, pot):
        policy({"place": 0, "log": log, "pot": pot})
        return policy.status

    assert status_at(0, 0) == ([], STEPS[0], STEPS[1:], [])
    policy.tell("please make the pot")
    assert status_at(0, 0) == ([], STEPS[0], STEPS[1:3], [])
    assert [status_at(*held).doing for held in [(1, 0), (2, 0), (1, 0), (2, 0)]] == [STEPS[at] for at in (1, 2, 1, 2)]
    assert status_at(0, 1) == (STEPS[:3], "", [], [])
    for logs in range(2):
        policy.tell("fetch a log")
        assert status_at(logs, 1).doing == STEPS[0] and not status_at(logs + 1, 1).doing
    policy.tell(None)
    assert status_at(2, 1).doing == STEPS[3]


def test_an_order_to_clear_a_counter_is_done_at_zero_wherever_the_counter_starts(run):
    agent = hrl_lang.load(run, Kiln())
    falling = [agent.steps.goals[0]._replace(test="falls to", value=value) for value in (1.0, 0.0)]
    plan = dataclasses.replace(agent.steps, goals=(*falling, *agent.steps.goals[2:]), needs=())
    plan = plan.renamed(sentences.for_steps(plan.goals))
    agent = agent.of(agent.config, agent.world, plan, agent.inputs).with_params("low", agent.params["low"])
    for counts, expected in [((2, 1, 0), ["reduce log to 1", "clear log", ""]), ((1, 0), ["clear log", ""])]:
        policy, said = agent.policy(), []
        policy.tell("clear all the logs")
        for log in counts:
            policy({"place": 0, "log": log, "pot": 0})
            said.append(policy.status.doing)
        assert said == expected
        policy.tell("reduce the logs to 1")  # It is true already.
        policy({"place": 0, "log": 0, "pot": 0})
        assert not policy.status.doing


def test_a_transcript_says_whether_the_orders_were_finished(run):
    agent = hrl_lang.load(run, Kiln())
    assert "Kiln finished its orders after" in str(hrl_lang.command(agent, "get log"))
    assert "Kiln had no more orders after 1 steps" in str(hrl_lang.command(agent, "get pot", steps=1))


def test_a_stopped_agent_waits_harmlessly_and_gives_up_what_it_cannot_reach(run):
    agent, env = hrl_lang.load(run, Kiln()), Kiln()
    policy, (state, now), step = agent.policy(), env.reset(jax.random.key(0)), jax.jit(env.step)
    policy.tell("get log")
    for _ in range(30):
        state, now = step(state, policy(now.observation))
    assert policy.status == (STEPS[:1], "", [], []) and now.observation["log"] == 1
    policy.tell("get pot")
    for _ in range(3 * agent.config.low.patience + 2):  # The observation never changes.
        policy(now.observation)
    assert policy.status == (STEPS[:1], "", [], ["get pot"])


def test_a_user_adds_wordings_to_the_sentences(run, tmp_path):
    sentences = shutil.copytree(run, tmp_path / "run") / "sentences.txt"
    sentences.write_text(sentences.read_text().replace("3: get pot", "3: get pot\nalso: fire the clay"))
    agent = hrl_lang.load(sentences.parent, Kiln())
    assert agent.understand("get log, then please fire some clay") == ["get log", "get pot"]
    sentences.write_text(sentences.read_text() + "also: Fire the clay!")
    with pytest.raises(InputError, match="stands for two steps"):
        hrl_lang.load(sentences.parent, Kiln())


@pytest.mark.parametrize(("reached", "named"), [([0.19, 0.19, 0, 0], "step 1,"), ([1, 0.9, 0.2, 0.2], "step 3,")])
def test_the_report_names_the_step_where_the_chain_breaks(run, reached, named):
    steps = hrl_lang.load(run, Kiln()).steps
    assert named in plans.advice(steps, Evaluation(100, 0, {"Kiln": 20}, reached=reached))
    assert not plans.advice(steps, Evaluation(100, 0, {"Kiln": 97}, reached=[1, 0.98, 0.98, 0.97]))


def test_the_report_shows_obedience_and_a_renamed_step_needs_no_training(run, demos, tmp_path, capsys):
    copy = shutil.copytree(run, tmp_path / "run")
    assert Image.open(copy / "episode.gif").n_frames > 10 and len(list((copy / "pictures").glob("*.png"))) == 4
    sentences = (copy / "sentences.txt").read_text()
    (copy / "sentences.txt").write_text(sentences.replace("3: get pot", "3: fire <it>"))
    assert main(command(copy, demos)) == 0
    page = (copy / "report.html").read_text()
    assert "3. fire <it>" in capsys.readouterr().out and "<td>3</td><td>fire &lt;it&gt;</td>" in page
    assert "Done on command" in page and "low.patience" in page and "high.updates" not in page
    assert (copy / "low.npz").read_bytes() == (run / "low.npz").read_bytes()
    assert main(["eval", f"--run={copy}", f"--env={__name__}:Kiln", "--episodes=8", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["obeyed"]) == 4
    with pytest.raises(InputError, match=r"try .*'fire <it>'"):
        hrl_lang.load(copy, Kiln()).policy().tell("get pot")


def test_a_stopped_run_gets_a_report_and_resumes_identically(run, demos, tmp_path, monkeypatch, request):
    record, handler = Monitor.record, signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))  # A job in the background ignores the signal.

    def interrupted(self, update, row, params):
        if update == 25:
            signal.raise_signal(signal.SIGINT)
        return record(self, update, row, params)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Monitor, "record", interrupted)
        hrl_lang.train(tmp_path, env=Kiln(), demos=demos, config=SMALL)
    page = (tmp_path / "report.html").read_text()
    assert "This run was stopped" in page and "not solved in" in page
    resumed = hrl_lang.train(tmp_path, env=Kiln(), demos=demos, config=SMALL)
    assert jax.tree.all(jax.tree.map(np.array_equal, resumed.params, hrl_lang.load(run, Kiln()).params))
    assert "This run was stopped" not in (tmp_path / "report.html").read_text()


def test_the_latest_weights_that_are_not_clearly_worse_are_kept(run, tmp_path, monkeypatch):
    agent, scores = hrl_lang.load(run, Kiln()), iter([0.7, 0.69, 0.5])
    stage = SimpleNamespace(name="low", updates=3, held_out_loss=None, is_evaluated=True, runner=None)
    monitor = Monitor(tmp_path, stage, agent, 0)
    monkeypatch.setattr(monitor, "_evaluate", lambda *_: {"success/Kiln": next(scores)})
    with monitor.watching(0):
        assert not any(monitor.record(at, {"env_steps": 0}, {"weight": np.float32([at])}) for at in (1, 2, 3))
    monitor.keep_best({"weight": np.float32([3])})
    assert folder.read_params(tmp_path, "low")["weight"] == 2


def test_a_cap_in_minutes_ends_the_run_with_its_report(demos, tmp_path):
    hrl_lang.train(tmp_path, env=Kiln(), demos=demos, config=SMALL | {"minutes": 1e-9})
    assert [row["update"] for row in metrics.read(tmp_path)] == [25] and folder.is_finished(tmp_path)


def test_a_run_is_not_reopened_with_other_settings_or_another_observation(run, demos, monkeypatch):
    with pytest.raises(InputError, match=r"low\.updates is 600, not 1800"):
        hrl_lang.train(run, env=Kiln(), demos=demos, config={k: v for k, v in SMALL.items() if k != "low.updates"})
    monkeypatch.setattr(Kiln, "observe", lambda self, state: {"place": state["place"], "pot": state["pot"]})
    with pytest.raises(InputError, match="reads 'log', which this environment lacks"):
        hrl_lang.load(run, Kiln())


@pytest.mark.slow
def test_other_speakers_and_solvers_can_take_either_role(run):
    agent = hrl_lang.load(run, Kiln())
    assert agent.follow("Get a log!", jax.random.key(0), steps=8)["log"][-1] >= 1
    result = llm.play(lambda history: STEPS[min(len(history.sentences), 3)], 2, run=run, env=Kiln())
    assert result.success["Kiln"] == 1

    episode, said = Episode(agent.world, "Kiln", agent, None, Pairing("agent", "person"), jax.random.key(0)), []
    for action in [0] * 4 + [2, 2] + [1] * 6 + [2] + [0] * 3:
        if episode.turn_is_over:
            episode.hear(sentence := episode.consult())
            said.append(sentence)
        episode.step(np.int32([action]))
    assert said == STEPS and episode.record.success


@pytest.mark.slow
def test_another_run_can_start_from_it_and_train_a_chooser(run, demos, tmp_path, capsys):
    config = {"low.source": str(run), "high.updates": 4, "evaluation.episodes": 128, "evaluation.curve_points": 1}
    agent = hrl_lang.train(tmp_path / "run", env=Kiln(), demos=demos, config=config, init=run)
    assert agent.subgoals == STEPS and "high" in agent.params
    assert f"The plan is that of {run}" in capsys.readouterr().err
    assert folder.read_evaluation(tmp_path / "run").success["Kiln"] >= 0.95
    with pytest.raises(InputError, match="use --preset=subgoals"):
        hrl_lang.train(tmp_path / "other", "finetune", env=Kiln(), demos=demos, init=run)


@pytest.mark.slow
@pytest.mark.optimised
def test_a_task_with_two_routes_is_solved_both_ways_with_the_defaults(tmp_path):
    env = TwoRoutes()
    hrl_lang.save_demos(tmp_path / "demos", recording.successes(env, env.play, 10, 7, 0.25), played_by="scripted")
    hrl_lang.train(tmp_path / "run", env=env, demos=tmp_path / "demos")
    result = folder.read_evaluation(tmp_path / "run")
    assert result.success["TwoRoutes"] >= 0.95 and min(result.reached) >= 0.25 and min(result.obeyed) >= 0.9
