"""What commit 4eaf470 stored, in format version 1. The figures are those that it computed from the same files."""

import json
import shutil
from pathlib import Path

import pytest

import hrl_lang
from hrl_lang.cli.main import main
from tests.released.lamp import Lamp

V1 = Path(__file__).with_name("v1")


def cloning_losses(run):
    return [json.loads(line)["cloning_loss"] for line in (run / "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(("name", "episodes"), [("lamp_demos", 6), ("keygate_demos", 2)])
def test_a_demonstration_set_opens(name, episodes, capsys):
    assert main(["demos", "validate", str(V1 / name)]) == 0
    assert f"Episodes: {episodes};" in capsys.readouterr().out


def test_a_run_that_stopped_in_the_high_level_resumes(tmp_path):
    run = shutil.copytree(V1 / "keygate_run", tmp_path / "run")
    hrl_lang.train(run, "debug")
    assert cloning_losses(run) == pytest.approx([11.48551, 11.32556, 35.11681, 30.04100], rel=1e-3)


@pytest.mark.slow
def test_a_run_that_read_a_grey_picture_as_numbers_resumes_and_still_does(tmp_path):
    run = shutil.copytree(V1 / "lamp_run", tmp_path / "run")
    hrl_lang.train(run, "debug", env=Lamp(), demos=V1 / "lamp_demos", config={"vocabulary": 320})
    assert cloning_losses(run) == pytest.approx([0.69333, 0.68688, 16.54729, 16.39309], rel=0.02)
    assert hrl_lang.evaluate(hrl_lang.load(run, Lamp()), 4).episodes == 4
