import csv

import pytest

from experiments.babyai import level

pytestmark = pytest.mark.slow


def test_the_setter_names_the_bots_sub_goals_and_only_the_hierarchys_solver_waits():
    waiting, direct = (list(level.demonstrations(30, seed=0, waits=waits)) for waits in (True, False))
    for patient, brisk in zip(waiting, direct, strict=True):
        assert [action for action in patient.actions if action != 6] == brisk.actions
        assert all(step % 8 == 0 for step in patient.sentences)
        first, *_, last = patient.sentences.values()
        mission = f"put {first.removeprefix('pick up ')} {last.removeprefix('put it ')}"
        assert mission == patient.observations[0]["mission"]


def test_the_launcher_trains_both_agents(launch, no_report, tmp_path):
    printed = launch("babyai.run", "--demos=8", "--cloning=4", "--reinforcing=1", "--episodes=4", f"--out={tmp_path}")
    assert [row["agent"] for row in csv.DictReader(printed.splitlines())] == ["hierarchical", "flat"]
