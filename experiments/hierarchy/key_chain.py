"""The join: a plan's reward, the profile's, the late one and a hand-shaped one on three-stage KeyChain.

python -m experiments.hierarchy.key_chain
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments import tables
from experiments.estimates import Estimate
from experiments.hierarchy import chains, launch, panels
from experiments.hierarchy.results import Results
from hrl_lang.errors import InputError

_IN_ORDER = panels.ORANGE, panels.GREEN, panels.BLUE, panels.SKY, panels.PINK, panels.RED
_COLOURS = dict(zip(chains.COMPARED, _IN_ORDER, strict=True))


def draw(results: Results) -> Figure:
    ends = {name: tables.read_rows(results.folder / chains.ENDS, arm=name) for name in chains.COMPARED}
    if not (ends := {name: rows for name, rows in ends.items() if rows}):
        raise InputError(f"{results.folder / chains.ENDS} holds no runs; run experiments.hierarchy.key_chain.")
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


PLOT = launch.Plot("key_chain", draw, size="rivals")


def main(_: list[str]) -> None:
    names = launch.chosen_arms(list(chains.COMPARED), chains.ARMS)
    chains.complete(launch.the_study(PLOT.size), names, launch.seeds())
    PLOT.redraw()


if __name__ == "__main__":
    launch.run(main)
