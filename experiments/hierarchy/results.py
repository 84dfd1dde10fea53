"""Reads the tables by seed, and gives means with intervals over the seeds."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments import tables
from experiments.estimates import Estimate
from experiments.hierarchy import arms
from hrl_lang import envs
from hrl_lang.errors import InputError

EASY, HARD = envs.TASKS[::2], envs.TASKS[1::2]
OVERALL = {"Easy tasks": EASY, "Hard tasks": HARD}
BY_TASK = {task: (task,) for task in (*EASY, *HARD)}


@dataclasses.dataclass(frozen=True)
class Results:
    folder: Path
    observation: str

    def success(self, arm: str, tasks: Sequence[str]) -> list[float]:
        """Each seed's final success, as a mean over `tasks`."""
        return list(_means(self._rows(arms.SUCCESS, arm, tasks), "seed").values())

    def curve(self, arm: str, tasks: Sequence[str]) -> dict[int, Estimate]:
        """Success by the number of environment steps. Cloning alone takes none, and is placed by its updates."""
        steps_at = {row["update"]: int(row["steps"]) for row in self._rows(arms.CURVES, "bc_rl", tasks, needed=False)}
        by_steps = collections.defaultdict(list)
        for row in self._rows(arms.CURVES, arm, tasks):
            by_steps[int(row["steps"]) or steps_at.get(row["update"], 0)].append(row)
        return {steps: Estimate.of(_means(rows, "seed").values()) for steps, rows in sorted(by_steps.items())}

    def commands(self, arm: str, tasks: Sequence[str]) -> list[collections.Counter[str]]:
        """How often each seed's high level said each command."""
        return self._counts(arms.COMMANDS, arm, tasks, "command", "count")

    def instructions(self, arm: str, tasks: Sequence[str]) -> list[float]:
        """The mean number of instructions in a solved episode, for each seed that solved any."""
        histograms = self._counts(arms.INSTRUCTIONS, arm, tasks, "instructions", "episodes")
        return [sum(int(length) * count for length, count in one.items()) / one.total() for one in histograms]

    def _counts(self, table: str, arm: str, tasks: Sequence[str], key: str, count: str) -> list[collections.Counter]:
        by_seed: dict[str, collections.Counter] = collections.defaultdict(collections.Counter)
        for row in self._rows(table, arm, tasks, needed=False):
            by_seed[row["seed"]][row[key]] += int(row[count])
        return list(by_seed.values())

    def _rows(self, table: str, arm: str, tasks: Sequence[str], needed: bool = True) -> list[dict[str, str]]:
        rows = tables.read_rows(self.folder / table, arm=arm, observation=self.observation)
        if needed and not rows:
            raise InputError(f"{self.folder / table} has no {arm} with {self.observation}; run the figure's launcher.")
        return [row for row in rows if row["task"] in tasks]


def _means(rows: list[dict[str, str]], by: str) -> dict[str, float]:
    groups = collections.defaultdict(list)
    for row in rows:
        groups[row[by]].append(float(row["success"]))
    return {key: float(np.mean(values)) for key, values in groups.items()}
