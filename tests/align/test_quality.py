"""Checks that quality does not fall below the figures in docs/results.md."""

import json

import numpy as np
import pytest

import align
from experiments.benchmarks import align_quality


def test_minecraft_gives_its_31_subgoals(data):
    model = align.fit(demo.events for demo in align.read(data / "minecraft/demos.jsonl"))
    assert model.subgoals() == json.loads((data / "minecraft/subgoals.json").read_text())


@pytest.mark.parametrize(
    ("name", "cases", "floor"), [("planted", 6, 1.14), ("proteins", 12, 0.91), ("cooking", 12, 0.905)]
)
def test_mean_quality(data, name, cases, floor):
    values = [value for _, value in getattr(align_quality, name)(data)]
    assert len(values) == cases
    assert np.mean(values) >= floor


def test_a_plan_detects_faulty_recordings(data):
    assert np.mean([auc for _, auc in align_quality.cooking(data, fit=align.fit_plan)]) >= 0.955


def test_a_missing_or_misplaced_step_lowers_the_score(noisy):
    rng = np.random.default_rng(0)
    model = align.fit([noisy(rng, "abcdefgh", rate=0.3) for _ in range(3)])
    assert model.score("abcdefgh") > max(map(model.score, ["abcdfgh", "abgdefch", "hgfedcba"]))
