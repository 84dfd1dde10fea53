"""The join: the late, the redistributed and a hand-shaped reward on three-stage KeyChain.

python -m experiments.hierarchy.key_chain
"""

import numpy as np
from absl import flags
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments import tables
from experiments.estimates import Estimate
from experiments.hierarchy import chains, launch, panels
from experiments.hierarchy.results import Results
from hrl_lang.errors import InputError, check_choice

_ARMS = flags.DEFINE_list("arms", list(chains.COMPARED), f"Any of these, and {', '.join(chains.OTHER_DESIGNS)}.")
_COLOURS = dict(zip(chains.COMPARED, (panels.BLUE, panels.SKY, panels.PINK, panels.GREEN, panels.ORANGE), strict=True))


def draw(results: Results) -> Figure:
    ends = {name: tables.read_rows(results.folder / chains.STEPS, **arm.row) for name, arm in chains.COMPARED.items()}
    if not (ends := {name: rows for name, rows in ends.items() if rows}):
        raise InputError(f"{results.folder / chains.STEPS} holds no runs; run experiments.hierarchy.key_chain.")
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    curves, totals = figure.subplots(1, 2, width_ratios=(3, 2))
    for place, (name, rows) in enumerate(ends.items()):
        for row in rows:
            curve = tables.read_rows(results.folder / chains.CURVES, arm=name, seed=row["seed"])
            steps, success = np.array([[point["steps"], point["success"]] for point in curve], float).T
            curves.plot(steps / 1e6, success, color=_COLOURS[name], linewidth=1.2, clip_on=False, zorder=3)
        _total(totals, place, rows, _COLOURS[name])
    curves.axhline(chains.GOAL, color="grey", linestyle=":")
    panels.tidy(curves, "A line for each seed", xlabel=panels.STEPS, ylabel="success", xlim=0, ylim=(0, 1))
    totals.set_yticks(range(len(ends)), [chains.ARMS[name].label for name in ends])
    panels.tidy(totals, f"Steps to {chains.GOAL} success (▶ never)", xlabel="millions (mean, 95% interval)", xlim=0)
    totals.invert_yaxis()
    return figure


def _total(axes: Axes, place: int, rows: list[dict[str, str]], colour: str) -> None:
    steps = [int(row["steps"]) / 1e6 for row in rows]
    mean, low, high = Estimate.of(steps, most=np.inf)
    axes.barh(place, mean, 0.7, color=colour, alpha=0.75)
    axes.hlines(place, low, high, color="black", linewidth=0.8)
    for offset, at, row in zip(np.linspace(-0.22, 0.22, len(rows)), steps, rows, strict=True):
        axes.plot(at, place + offset, ">" if int(row["capped"]) else ".", color="black", markersize=4)


PLOT = launch.Plot("key_chain", draw)


def main(_: list[str]) -> None:
    for name in _ARMS.value:
        check_choice("arm", name, chains.ARMS)
    chains.complete(launch.the_study(), _ARMS.value, launch.seeds())
    PLOT.redraw()


if __name__ == "__main__":
    launch.run(main)
