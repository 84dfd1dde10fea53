"""Draws the share of episodes that reach each step of the plan.

python -m experiments.diamond.plot --csv=experiments/results/subgoals_steps.csv --out=docs/images/diamond_subgoals.png
"""

import collections
import re
from pathlib import Path

from absl import flags
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from experiments import launch, tables
from hrl_lang.errors import InputError


def draw(rows: list[dict[str, str]]) -> Figure:
    """Each seed has its own plan, so an item stands for the last of its steps."""
    seeds: dict[str, dict[str, float]] = collections.defaultdict(dict)
    for row in rows:
        seeds[row["seed"]][re.sub(r"^get | a \d+\w\w time$", "", row["sentence"])] = float(row["reached"])
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes, names = figure.subplots(), list(next(iter(seeds.values())))
    for seed, shares in seeds.items():
        known = [name for name in names if name in shares]
        axes.plot(known, [shares[name] for name in known], "o-", markersize=4, label=f"seed {seed}")
    axes.set(ylim=(0, 1.03), ylabel="episodes that reach it")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure


def main(_: list[str]) -> None:
    given = flags.FLAGS
    if not (rows := tables.read_rows(Path(given.csv), env="diamond", method="subgoals")):
        raise InputError(f"{given.csv} has no rows of the diamond; give a subgoals_steps.csv that has.")
    draw(rows).savefig(given.out, dpi=110)


if __name__ == "__main__":
    flags.DEFINE_string("csv", None, "A subgoals_steps.csv.", required=True)
    flags.DEFINE_string("out", None, "The picture to write.", required=True)
    launch.run(main)
