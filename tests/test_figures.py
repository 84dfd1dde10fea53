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
OUTSIDE = "Taxi", "MiniGrid-DoorKey-8x8", "MiniGrid-KeyCorridorS3R3"
KITCHENS = "cramped_room", "coord_ring"
SCOUT = "move_forward", "move_back", "turn_left", "turn_right", "turn_around"


def values(table, column, **wanted):
    rows = tables.read_rows(launch.RESULTS / f"{table}.csv", **wanted)
    assert rows, (table, wanted)
    return np.array([float(row[column]) for row in rows])


def mean(table, column, **wanted):
    return values(table, column, **wanted).mean()


def speed(case, measure):
    (value,) = values("speed", "value", case=case, measure=measure, version="current", device="cpu")
    return value


def crafting(method):
    return np.mean(
        [one for env in summary.WORLDS for one in summary.successes(launch.RESULTS / "subgoals.csv", env, method)]
    )


def robots(*envs):
    return [mean("robots", "success", env=env, method="subgoals", demos=25 if env == "door" else 10) for env in envs]


def hard(arm):
    tasks = "KeyChoiceHard", "KeyGateChoiceHard"
    return np.mean([mean("rivals/hierarchy", "success", arm=arm, task=task) for task in tasks])


def scout(prefix):
    return np.mean([mean("wording", "followed", run="shipped", kind=prefix + kind) for kind in SCOUT])


def span(*arrays):
    return np.concatenate(arrays).min(), np.concatenate(arrays).max()


# By the words of a row's link, the numbers in its second cell.
FIGURES = {
    "Robots": lambda: [
        np.mean(arms := robots(*meta_world.TASKS)),
        min(arms),
        *robots("scene", "door"),
        mean("robots", "success", method="sbx_sac"),
    ],
    "Taxi, DoorKey and KeyCorridor": lambda: [
        min(values("subgoals", "success", env=env, method="subgoals").min() for env in OUTSIDE)
    ],
    "Three crafting worlds": lambda: map(crafting, ("subgoals", "curriculum", "plan_reward", "profile_reward")),
    "A diamond": lambda: [mean("subgoals", "success", env="diamond", method=one) for one in ("subgoals", "cloning_rl")],
    "Overcooked's third soup": lambda: [
        mean("subgoals", "success", env=env, method=method) for method in ("subgoals", "cloning_rl") for env in KITCHENS
    ],
    "Overcooked with a frequent reward": lambda: [
        mean("overcooked", "soups", layout="cramped_room", method=method) for method in ("hierarchy", "cloning", "flat")
    ],
    "The shipped agents": lambda: span(*(values("presets", "success", agent=a) for a in ("shipped", "shipped-pixels"))),
    "Commands that people gave a robot": lambda: [scout("scout "), scout("scout amounts ")],
    "Commanding a slow script": lambda: span(values("slow_solver", "success")),
    "The Hard tasks": lambda: map(hard, ("bc_rl", "bc_successful", "flat_successful")),
    "BabyAI": lambda: [mean("babyai", "success", agent=agent) for agent in ("hierarchical", "flat")],
    "Three gates in a row": lambda: [
        mean("rivals/key_chain", "success", arm=arm) for arm in ("plan", "plan_automatic", "late", "late_repeated")
    ],
    "The rooms": lambda: [
        mean("rooms", "episodes", env=env, method=method, demos=2)
        for env, rival in (("FourRooms", "rudder"), ("EightRooms", "sqil"))
        for method in ("align_rudder", rival)
    ],
    "Training both levels from nothing": lambda: [
        speed("cpu", "seconds") / 60,
        mean("speed", "value", case="cpu-pixels", measure="seconds") / 60,
    ],
    "The camera": lambda: [
        speed("miniworld", f"{name}_steps_per_second") for name in ("batch_of_32", "alone", "miniworld")
    ],
}


def shown():
    section = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Figures")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (.+) \| (.+) \|$", section, re.M)
    return {re.match(r"\[(.*?)\]", case)[1]: re.findall(r"\d+(?:[.,]\d+)*", figures) for case, figures in rows}


def test_every_row_is_checked():
    assert shown().keys() == FIGURES.keys()


@pytest.mark.parametrize("row", FIGURES)
def test_the_readme_shows_what_was_measured(row):
    texts = shown()[row]
    measured = [f"{x:,.{len(text.partition('.')[2])}f}" for text, x in zip(texts, FIGURES[row](), strict=True)]
    assert texts == measured


def test_the_comparison_from_ten_demonstrations_is_the_committed_one():
    page = (ROOT / "docs" / "results-subgoals.md").read_text(encoding="utf-8")
    assert summary.comparison(launch.RESULTS / "subgoals.csv") in page
    assert robots_summary.table(launch.RESULTS / "robots.csv") in page
