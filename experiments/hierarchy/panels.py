"""The kinds of panel that the figures are made of."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.estimates import Estimate
from experiments.hierarchy.arms import ARMS
from experiments.hierarchy.results import Results

BLUE, ORANGE, GREEN, RED, PINK, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
COLOURS = {
    "bc_rl": BLUE,
    "bc": GREEN,
    "bc_successful": SKY,
    "flat_successful": RED,
    "rl": "dimgrey",
    "flat": ORANGE,
    "bc_1000_rl_1": SKY,
    "bc_1_rl_1000": PINK,
    "flat_language_0": RED,
    "flat_language_5": PINK,
}
STEPS = "environment steps after the warm-up (millions)"


def learning_curves(results: Results, names: Sequence[str], groups: Mapping[str, Sequence[str]]) -> Figure:
    """A panel for each group of tasks."""
    figure = Figure(figsize=(max(8, 3 * len(groups)), 3.6), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(groups), sharey=True), groups, strict=True):
        curves(axes, results, names, groups[title], title)
        axes.set_xlabel("")
    figure.axes[0].set_ylabel("success (mean, 95% interval)")
    figure.supxlabel(STEPS, fontsize="medium")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def curves(axes: Axes, results: Results, names: Sequence[str], tasks: Sequence[str], title: str) -> None:
    for name in names:
        curve = results.curve(name, tasks)
        steps, (mean, low, high) = np.array(list(curve)) / 1e6, np.array(list(curve.values())).T
        axes.plot(steps, mean, "o-", color=COLOURS[name], markersize=3, label=ARMS[name].label, clip_on=False)
        axes.fill_between(steps, low, high, color=COLOURS[name], alpha=0.15, linewidth=0)
    tidy(axes, title, xlabel=STEPS, ylim=(0, 1))


def bars(axes: Axes, series: Mapping[str, tuple[str, Sequence[Sequence[float]]]], ticks: Sequence[str]) -> None:
    """Each series has a colour and, for each tick, a value for each seed. A dot is a seed."""
    width = 0.8 / len(series)
    for number, (label, (colour, samples)) in enumerate(series.items()):
        places = np.arange(len(ticks)) + (number + 0.5) * width - 0.4
        mean, low, high = np.array([Estimate.of(sample or [0], most=np.inf) for sample in samples]).T
        axes.bar(places, mean, width, color=colour, alpha=0.75, label=label)
        axes.vlines(places, low, high, color="black", linewidth=0.8)
        for place, sample in zip(places, samples, strict=True):
            axes.plot([place + width / 5] * len(sample), sample, ".", color="black", markersize=3, clip_on=False)
    axes.set_xticks(range(len(ticks)), ticks)


def tidy(axes: Axes, title: str, **settings: object) -> None:
    axes.set(**settings)
    axes.set_title(title, fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    axes.set_axisbelow(True)
