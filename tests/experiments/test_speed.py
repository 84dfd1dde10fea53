"""The benchmarks run, at a tiny size. Nothing here judges a speed."""

import concurrent.futures
import csv

import jax
import numpy as np
import pytest

from experiments import tables
from experiments.benchmarks import commands, learner, on_device


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(concurrent.futures, "ProcessPoolExecutor", lambda *_: concurrent.futures.ThreadPoolExecutor(1))


@pytest.mark.slow
def test_a_case_runs_in_a_process_of_its_own_and_its_rows_are_kept(launch, tmp_path):
    printed = launch("benchmarks.speed", f"--csv={tmp_path / 'speed.csv'}", "--tiny", "--cases=wrapper")
    rows = tables.read_rows(tmp_path / "speed.csv")
    assert [row["measure"] for row in rows] == ["plain_microseconds", "wrapped_microseconds"]
    assert rows == list(csv.DictReader(printed.splitlines()))


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", ["answers", "fit", "fit_growth", "learner_CartPole-v1", "msa_5x5000", "plan", "redistribution"]
)
def test_every_kind_of_case_runs(case, launch, in_this_process, monkeypatch):
    monkeypatch.setattr(learner, "_STEPS_PER_CALL", 8192)
    monkeypatch.setattr(learner, "_EPISODES", 4)
    monkeypatch.setattr(jax.config, "update", lambda *_: None)  # The race would turn the cache off for good.
    rows = list(csv.DictReader(launch("benchmarks.speed", "--tiny", f"--cases={case}").splitlines()))
    assert {row["case"] for row in rows if float(row["value"]) > 0} == {case}


def test_the_phases_of_a_run_are_read_from_its_folder(debug_run, monkeypatch):
    monkeypatch.setattr(commands, "train_line", lambda out, *_: ["cp", "-Rp", debug_run, out])
    measured = dict(commands.train("quick", {}, tiny=True))
    assert {"low_cloning_seconds", "high_rl_seconds", "report_seconds", "KeyChoice"} < set(measured)


@pytest.mark.slow
def test_the_check_of_an_accelerator_fails_on_one_that_computes_otherwise(
    launch, in_this_process, tmp_path, monkeypatch
):
    def scoring_wrongly(function, *arguments):
        right = jax.device_get(jax.jit(function)(*arguments))
        return [right, 1.1 * right if isinstance(right, np.ndarray) else right]

    monkeypatch.setattr(on_device, "_on_both", scoring_wrongly)
    with pytest.raises(SystemExit, match="do not agree"):
        launch("benchmarks.accelerator", f"--csv={tmp_path / 'card.csv'}", "--minutes=0")
    values = {(row["case"], row["measure"]): float(row["value"]) for row in tables.read_rows(tmp_path / "card.csv")}
    assert values["agreement", "agrees"] == 0 and values["agreement", "prefix_scores_differing"] > 0.5
    assert values["world", "96x72_steps_per_second"] > 0 and values["prefix", "align_gcells_per_second"] > 0
    assert [measure for case, measure in values if case == "pixel_training"] == ["seconds"]  # It had no time.


@pytest.mark.slow
def test_training_from_pixels_reports_its_updates_and_its_success():
    measured = dict(on_device.training(3600, tiny=True))
    assert measured["flat_updates"] == 4 and "success/KeyChoice" in measured


def test_wrong_values_and_nan_count_as_differing_and_rounding_does_not():
    expected = {"a": np.array([1.0, 2, 3, 4])}
    assert on_device._differing(expected, {"a": np.array([1.001, 2.5, np.nan, 4])}) == 0.5


def test_the_former_command_for_frame_rates_names_the_new_one(launch):
    with pytest.raises(SystemExit, match=r"benchmarks\.speed --cases=browser"):
        launch("benchmarks.play", "--pairs=1,2")
