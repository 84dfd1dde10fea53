"""Draws the share of episodes that reach each sub-goal, for one seed, since each seed has its own consensus.

python -m experiments.diamond.plot --csv=experiments/results/diamond_subgoals.csv --out=docs/images/diamond_subgoals.png
"""

import csv
import sys
from pathlib import Path

from absl import flags
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from experiments import launch

_METHODS = {
    "align_rudder": ("Align-RUDDER", "#2f6fde", "o-"),
    "cloned_subtasks": ("Sub-task agents, cloned only", "#2f6fde", "o:"),
    "cloning_rl": ("Cloning + RL on the late reward", "#e2761b", "s-"),
    "cloning": ("Cloning alone", "#e2761b", "s:"),
}


def draw(rows: list[dict[str, str]]) -> Figure:
    figure = Figure(figsize=(9, 5.6), layout="constrained")
    axes = figure.subplots()
    for method, (label, colour, style) in _METHODS.items():
        own = [row for row in rows if row["method"] == method]
        if own:
            shares = [int(row["reached"]) / int(row["episodes"]) for row in own]
            fill = colour if style.endswith("-") else "white"
            label = f"{label} (diamond: {shares[-1]:.1%})"
            axes.plot([int(row["subgoal"]) for row in own], shares, style, c=colour, mfc=fill, ms=5, label=label)
    events = {int(row["subgoal"]): row["event"] for row in rows}
    axes.set_xticks(list(events), list(events.values()), rotation=40, ha="right", rotation_mode="anchor", fontsize=9)
    axes.set(ylim=(-0.02, 1.02), ylabel="episodes that reach it")
    axes.set_title(f"Sub-goals in {int(rows[0]['episodes']):,} unseen worlds, seed {rows[0]['seed']}", fontsize=11)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure


def main(_: list[str]) -> None:
    given = flags.FLAGS
    with Path(given.csv).open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["seed"] == str(given.seed)]
    if not rows:
        sys.exit(f"{given.csv} has no rows for seed {given.seed}; give another --seed.")
    draw(rows).savefig(given.out, dpi=110)


if __name__ == "__main__":
    flags.DEFINE_string("csv", None, "A diamond_subgoals.csv.", required=True)
    flags.DEFINE_string("out", None, "The picture to write.", required=True)
    flags.DEFINE_integer("seed", 0, "The run to draw.")
    launch.run(main)
