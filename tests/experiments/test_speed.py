import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from experiments import tables
from experiments.benchmarks import on_device

ROOT = Path(__file__).parents[2]


def launch(name, table, *flags):
    subprocess.run(
        [sys.executable, "-m", f"experiments.benchmarks.{name}", f"--csv={table}", *flags], cwd=ROOT, check=True
    )
    return tables.read_rows(table)


@pytest.mark.slow
def test_every_kind_of_case_runs_at_a_tiny_size(tmp_path):
    """The accelerator's check has `world` and `prefix`."""
    cases = ["answers", "fit", "fit_growth", "learner", "msa_5x5000", "plan", "quick", "redistribution", "wrapper"]
    rows = launch("speed", tmp_path / "speed.csv", "--tiny", f"--cases={','.join(cases)}")
    assert sorted({row["case"] for row in rows if float(row["value"]) > 0}) == cases


@pytest.mark.slow
def test_the_check_of_an_accelerator_runs_small_on_a_cpu(tmp_path):
    rows = launch("accelerator", tmp_path / "card.csv", "--minutes=60")
    values = {(row["case"], row["measure"]): float(row["value"]) for row in rows}
    assert values["agreement", "agrees"] == 1 and values["agreement", "pixels_differing"] == 0
    assert values["world", "96x72_steps_per_second"] > 0 and values["prefix", "align_gcells_per_second"] > 0
    assert values["pixel_training", "flat_updates"] == 4 and ("pixel_training", "success/KeyChoice") in values


def test_wrong_values_and_nan_count_as_differing_and_rounding_does_not():
    expected = {"a": np.array([1.0, 2, 3, 4])}
    assert on_device._differing(expected, {"a": np.array([1.001, 2.5, np.nan, 4])}) == 0.5


def test_training_stops_at_its_deadline():
    assert list(dict(on_device.training(0, tiny=True))) == ["seconds"]
