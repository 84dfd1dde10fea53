"""Every number in the README's table of figures, worked out again from the committed results."""

import re
from pathlib import Path

import numpy as np
import pytest

from experiments import launch, tables
from experiments.robots import meta_world
from experiments.robots import summary as robots_summary
from experiments.subgoals import summary

ROOT = Path(__file__).parents[1]
SCOUT = "move_forward", "move_back", "turn_left", "turn_right", "turn_around"


def values(table, column, **wanted):
    rows = tables.read_rows(launch.RESULTS / f"{table}.csv", **wanted)
    assert rows, (table, wanted)
    return np.array([float(row[column]) for row in rows])


def mean(table, column, **wanted):
    return values(table, column, **wanted).mean()


def crafting(method):
    return np.mean(
        [one for env in summary.WORLDS for one in summary.successes(launch.RESULTS / "subgoals.csv", env, method)]
    )


def robots(*envs):
    return [mean("robots", "success", env=env, method="subgoals", demos=10) for env in envs]


def scout(prefix):
    return np.mean([mean("wording", "followed", run="shipped", kind=prefix + kind) for kind in SCOUT])


# By the words of a row's link, the numbers in its second cell.
FIGURES = {
    "Six Meta-World tasks": lambda: [np.mean(arms := robots(*meta_world.TASKS)), min(arms)],
    "A robot task of seven steps": lambda: [
        mean("robots", column, env="scene", method=method)
        for method in ("subgoals", "no_goals")
        for column in ("success", "steps")
    ],
    "Three crafting worlds": lambda: map(crafting, ("subgoals", "curriculum", "plan_reward")),
    "Commands that people gave a robot": lambda: [scout("scout ")],
    "A short task, or a frequent reward": lambda: [
        mean("overcooked", "soups", layout="cramped_room", method=method) for method in ("flat", "hierarchy")
    ],
}


def shown():
    section = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Figures")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (\[.+) \| (.+) \|$", section, re.M)
    return {re.match(r"\[(.*?)\]", case)[1]: re.findall(r"\d+(?:[.,]\d+)*", figures) for case, figures in rows}


def test_every_row_is_checked():
    assert shown().keys() == FIGURES.keys()


@pytest.mark.parametrize("row", FIGURES)
def test_the_readme_shows_what_was_measured(row):
    texts = shown()[row]
    measured = [f"{x:,.{len(text.partition('.')[2])}f}" for text, x in zip(texts, FIGURES[row](), strict=True)]
    assert texts == measured


def test_the_comparison_from_ten_demonstrations_is_the_committed_one():
    page = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    assert summary.comparison(launch.RESULTS / "subgoals.csv") in page
    assert robots_summary.table(launch.RESULTS / "robots.csv") in page
