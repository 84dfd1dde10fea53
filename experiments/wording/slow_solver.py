"""The high level as Setter for a scripted Solver that idles on two steps of three, and errs.

python -m experiments.wording.slow_solver --run=shipped --csv=experiments/results/slow_solver.csv
"""

from pathlib import Path

from absl import flags

import hrl_lang
from experiments import launch, tables
from experiments.wording.slow_play import measure

TASKS = "KeyChoiceHard", "KeyGateChoiceHard"


def main(_: list[str]) -> None:
    given = flags.FLAGS
    agent = hrl_lang.load(given.run)
    for task in TASKS:
        owner = {"run": Path(given.run).name, "task": task, "seed": given.seed}
        row = {name: f"{value:.3f}" for name, value in measure(agent, task, given.levels, given.seed).items()}
        tables.replace_rows(Path(given.csv), owner, [row | {"levels": given.levels}], (*owner, "levels", *row))
        print(owner | row)


if __name__ == "__main__":
    flags.DEFINE_string("run", "shipped", "A run's folder, or the name of a shipped agent.")
    flags.DEFINE_integer("levels", 512, "Of each Hard task.", lower_bound=1)
    flags.DEFINE_integer("seed", 0, "Of the levels.")
    flags.DEFINE_string("csv", "slow_solver.csv", "The table to add the rows to.")
    launch.run(main)
