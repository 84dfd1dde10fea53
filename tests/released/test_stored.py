"""What commits 4eaf470 (v1) and b36365d (v2) stored. The figures are those that they computed from the same files."""

import json
import os
import shutil
from pathlib import Path

import gymnasium
import pytest

import align
import hrl_lang
from experiments.subgoals import outside
from hrl_lang.cli.main import main
from hrl_lang.demos import store
from hrl_lang.training import checkpoints, folder, metrics
from hrl_lang.worlds.keygate import recipe
from tests.released.kiln import Kiln
from tests.released.lamp import Lamp

V1, V2 = Path(__file__).with_name("v1"), Path(__file__).with_name("v2")
KILN = {"env.time_limit": 32, "low.updates": 200, "low.envs": 8, "low.learning_rate": 0.02, "low.w_bc": 1.0}
KILN |= {"low.network.width": 16, "low.network.memory": 4, "high.updates": 4, "high.envs": 4, "high.network.width": 4}
KILN |= {"evaluation.episodes": 128, "evaluation.curve_points": 2}


def cloning_losses(run):
    return [json.loads(line)["cloning_loss"] for line in (run / "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(("name", "episodes"), [("lamp_demos", 6), ("keygate_demos", 2)])
def test_a_demonstration_set_opens(name, episodes, capsys):
    assert main(["demos", "validate", str(V1 / name)]) == 0
    assert f"Episodes: {episodes};" in capsys.readouterr().out


@pytest.mark.slow
def test_a_run_that_stopped_in_the_high_level_resumes(tmp_path, monkeypatch):
    """It gets the episodes that the scripts of its release played."""
    run = shutil.copytree(V1 / "keygate_run", tmp_path / "run")
    monkeypatch.setattr(recipe, "play", lambda *_: store.load(V1 / "keygate_run_demos"))
    hrl_lang.train(run, "debug")
    assert cloning_losses(run) == pytest.approx([11.48551, 11.32556, 35.11681, 30.04100], rel=1e-3)


@pytest.mark.slow
def test_it_resumes_on_the_episodes_of_todays_scripts_too(tmp_path):
    run = shutil.copytree(V1 / "keygate_run", tmp_path / "run")
    assert not hrl_lang.train(run, "debug").config.turn.standing_orders
    assert len(losses := cloning_losses(run)) == 4 and losses[:3] == cloning_losses(V1 / "keygate_run")


def reusing_the_shipped_low_level(tmp_path):
    """As the release's `make run` left it, when the shipped agent had other weights and tokens than today."""
    run = shutil.copytree(V1 / "keygate_run", tmp_path / "run")
    header = json.loads((run / "run.json").read_text())
    header["config"]["low"]["source"] = "shipped"
    (run / "run.json").write_text(json.dumps(header))
    return run


@pytest.mark.slow
def test_a_run_on_the_released_low_level_resumes_with_its_own_copy(tmp_path, monkeypatch):
    run = reusing_the_shipped_low_level(tmp_path)
    monkeypatch.setattr(recipe, "play", lambda *_: store.load(V1 / "keygate_run_demos"))
    hrl_lang.train(run, "debug", config={"low.source": "shipped"})
    assert cloning_losses(run)[-1] == pytest.approx(30.04100, rel=1e-3)


def test_one_without_its_copy_is_not_given_todays_weights_under_its_old_tokens(tmp_path, monkeypatch):
    (run := reusing_the_shipped_low_level(tmp_path)).joinpath("low.npz").unlink()
    shutil.rmtree(run / "checkpoints")
    monkeypatch.setattr(recipe, "play", lambda *_: store.load(V1 / "keygate_run_demos"))
    with pytest.raises(hrl_lang.InputError, match="earlier release's shipped agent"):
        hrl_lang.train(run, "debug", config={"low.source": "shipped"})


@pytest.mark.slow
def test_a_run_that_read_a_grey_picture_as_numbers_resumes_and_still_does(tmp_path):
    run = shutil.copytree(V1 / "lamp_run", tmp_path / "run")
    hrl_lang.train(run, "debug", env=Lamp(), demos=V1 / "lamp_demos", config={"vocabulary": 320})
    assert cloning_losses(run) == pytest.approx([0.69333, 0.68688, 16.54729, 16.39309], rel=0.02)
    assert hrl_lang.evaluate(hrl_lang.load(run, Lamp()), 4).episodes == 4


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


def finished_copy(source, tmp_path):
    """A checkout does not keep the times of files, which tell whether the report is older than the sentences."""
    run = shutil.copytree(source, tmp_path / "run")
    for path in run.rglob("*"):
        os.utime(path, (0, 0))
    return run


def test_repeating_a_finished_run_of_the_first_release_changes_nothing(tmp_path):
    """Today's preset has standing orders, and so files that this run lacks."""
    run = finished_copy(V1 / "keygate_run", tmp_path)
    shutil.copy(V1 / "corridor_run" / "evaluation.json", run)
    (run / "report.html").write_text("The report.")
    folder.write_weights(run / "high.npz", checkpoints.latest_params(run / "checkpoints" / "high")[1])
    before = contents(run)
    assert main(["train", f"--out={run}", "--preset=debug"]) == 0
    assert contents(run) == before


def test_a_finished_run_with_a_plan_opens_with_its_own_sentences_and_repeating_it_changes_nothing(tmp_path):
    before = contents(run := finished_copy(V2 / "kiln_run", tmp_path))
    agent = hrl_lang.train(run, env=Kiln(), demos=V2 / "kiln_demos", config=KILN)
    assert contents(run) == before and "high" in agent.params
    assert agent.subgoals == ["get log", "get log a 2nd time", "fire the pot", "finish the task"]
    result = hrl_lang.evaluate(agent, 128)
    assert result.success == {"Kiln": 1} and result.reached == [1, 1, 1, 1]


@pytest.mark.slow
def test_a_half_done_run_with_a_plan_goes_on_from_its_checkpoint(tmp_path):
    run = shutil.copytree(V2 / "kiln_stopped", tmp_path / "run")
    hrl_lang.train(run, env=Kiln(), demos=V2 / "kiln_demos", config=KILN)
    rows = metrics.read(run)
    assert rows[:4] == metrics.read(V2 / "kiln_stopped") and rows[4]["update"] == 125
    assert rows[4]["cloning_loss"] < rows[0]["cloning_loss"] / 2 and not list(run.rglob("damaged-*"))
    assert folder.read_evaluation(run).success["Kiln"] >= 0.95 and "fire the pot" in (run / "report.html").read_text()


@pytest.mark.slow
def test_a_run_on_minigrid_still_reads_the_flag_that_its_adapter_had():
    policy = hrl_lang.load(V2 / "door_run", "gymnasium:MiniGrid-DoorKey-5x5-v0").policy()
    env, said = gymnasium.make("MiniGrid-DoorKey-5x5-v0"), []
    observation, ended = env.reset(seed=0)[0], False
    while not ended:
        policy(observation)
        said.append((policy.sentence, bool(env.unwrapped.carrying), observation["image"][3, 5].tolist() == [4, 4, 0]))
        observation, _, ended, *_ = env.step(outside._walk(env.unwrapped))
    first = {sentence: state for sentence, *state in reversed(said)}
    assert first == {"get key": [False, False], "get door open": [True, False], "finish the task": [True, True]}


def test_a_plan_and_a_model_open():
    plan, model = align.load(V2 / "plan.json"), align.load(V2 / "model.json")
    assert plan.steps == ["axe", "saw", "wood", "wood", "leave"] and plan.edges == [(0, 2), (1, 2), (2, 3), (3, 4)]
    assert plan.undoes == {"drop saw": "saw"} and plan.score(["saw", "wood"]) == pytest.approx(0.4)
    assert model.subgoals() == ["saw", "wood", "wood", "leave"]
    assert model.score(["saw", "wood"]) == pytest.approx(2.4954755)
