"""The figures of docs/align-performance.md, as floors."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import align
from experiments.benchmarks import align_quality


def test_minecraft_gives_its_31_subgoals(data):
    model = align.fit(demo.events for demo in align.read(data / "minecraft/demos.jsonl"))
    assert model.subgoals() == json.loads((data / "minecraft/subgoals.json").read_text())


@pytest.mark.parametrize(
    ("name", "cases", "floor"), [("planted", 6, 1.1), ("proteins", 12, 0.88), ("cooking", 12, 0.9)]
)
def test_mean_quality(data, name, cases, floor):
    values = [value for _, value in getattr(align_quality, name)(data)]
    assert len(values) == cases
    assert np.mean(values) >= floor


def test_a_missing_or_misplaced_step_lowers_the_score(noisy):
    rng = np.random.default_rng(0)
    model = align.fit([noisy(rng, "abcdefgh", rate=0.3) for _ in range(3)])
    assert model.score("abcdefgh") > max(map(model.score, ["abcdfgh", "abgdefch", "hgfedcba"]))


@pytest.mark.slow
def test_the_speed_benchmark_runs():
    pytest.importorskip("parasail")
    line = [sys.executable, "-m", "experiments.benchmarks.align_speed", "--cases=prefix", "--batch=8", "--repeats=1"]
    result = subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert "align_gcells_per_s" in result.stdout
