"""What commit 4eaf470 stored, in format version 1. The figures are those that it computed from the same files."""

import json
import shutil
from pathlib import Path

import pytest

import hrl_lang
from hrl_lang.cli.main import main
from hrl_lang.demos import store
from hrl_lang.worlds.keygate.players.scripts import KeyGateScripts
from tests.released.lamp import Lamp

V1 = Path(__file__).with_name("v1")


def cloning_losses(run):
    return [json.loads(line)["cloning_loss"] for line in (run / "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(("name", "episodes"), [("lamp_demos", 6), ("keygate_demos", 2)])
def test_a_demonstration_set_opens(name, episodes, capsys):
    assert main(["demos", "validate", str(V1 / name)]) == 0
    assert f"Episodes: {episodes};" in capsys.readouterr().out


def test_a_run_that_stopped_in_the_high_level_resumes(tmp_path, monkeypatch):
    """It gets the episodes that the scripts of its release played."""
    run = shutil.copytree(V1 / "keygate_run", tmp_path / "run")
    monkeypatch.setattr(KeyGateScripts, "demonstrations", lambda *_: store.load(V1 / "keygate_run_demos"))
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


def test_a_run_on_the_released_low_level_resumes_with_its_own_copy(tmp_path, monkeypatch):
    run = reusing_the_shipped_low_level(tmp_path)
    monkeypatch.setattr(KeyGateScripts, "demonstrations", lambda *_: store.load(V1 / "keygate_run_demos"))
    hrl_lang.train(run, "debug", config={"low.source": "shipped"})
    assert cloning_losses(run)[-1] == pytest.approx(30.04100, rel=1e-3)


def test_one_without_its_copy_is_not_given_todays_weights_under_its_old_tokens(tmp_path, monkeypatch):
    (run := reusing_the_shipped_low_level(tmp_path)).joinpath("low.npz").unlink()
    shutil.rmtree(run / "checkpoints")
    monkeypatch.setattr(KeyGateScripts, "demonstrations", lambda *_: store.load(V1 / "keygate_run_demos"))
    with pytest.raises(hrl_lang.InputError, match="earlier release's shipped agent"):
        hrl_lang.train(run, "debug", config={"low.source": "shipped"})


@pytest.mark.slow
def test_a_run_that_read_a_grey_picture_as_numbers_resumes_and_still_does(tmp_path):
    run = shutil.copytree(V1 / "lamp_run", tmp_path / "run")
    hrl_lang.train(run, "debug", env=Lamp(), demos=V1 / "lamp_demos", config={"vocabulary": 320})
    assert cloning_losses(run) == pytest.approx([0.69333, 0.68688, 16.54729, 16.39309], rel=0.02)
    assert hrl_lang.evaluate(hrl_lang.load(run, Lamp()), 4).episodes == 4
