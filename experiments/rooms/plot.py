"""Draws episodes against demonstrations from a table of trials, and prints the figures with their rank tests.

python -m experiments.rooms.plot
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from absl import flags
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from align import plots
from experiments import launch
from experiments.rooms import summary, tables
from experiments.rooms.summary import Summary
from hrl_lang.errors import InputError

_TABLE = flags.DEFINE_string("table", str(launch.RESULTS / "rooms.csv"), "The trials.")
_OUT = flags.DEFINE_string("out", str(launch.IMAGES / "rooms.png"), "The picture to write; empty for none.")

STYLES = {
    "align_rudder": ("Align-RUDDER", "#0072b2"),
    "bc_q": ("BC+Q", "#e69f00"),
    "dqfd": ("DQfD", "#009e73"),
    "rudder": ("RUDDER", "#d55e00"),
    "sqil": ("SQIL", "#cc79a7"),
}
# Align-RUDDER's means as read off the plots in its authors' blog post.
PUBLISHED = {"FourRooms": {2: 1500, 5: 1150, 10: 800}, "EightRooms": {2: 4450, 5: 1750, 10: 2200}}


def draw(summaries: Sequence[Summary]) -> Figure:
    envs = sorted({one.env for one in summaries}, key=lambda env: (not env.startswith("Four"), env))
    figure = Figure(figsize=(max(5 * len(envs), 8), 4.6), layout="constrained")
    for axes, env in zip(figure.subplots(1, len(envs), sharey=True, squeeze=False)[0], envs, strict=True):
        _panel(axes, env, [one for one in summaries if one.env == env])
    figure.axes[0].set_ylabel("episodes to 80% (mean, 95% interval)")
    key = {label: line for axes in figure.axes for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if any(one.capped for one in summaries):
        key["lower bound: capped/all trials"] = Line2D([], [], color="black", marker="^", linestyle="")
    figure.legend(key.values(), key.keys(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def _panel(axes: Axes, env: str, summaries: Sequence[Summary]) -> None:
    counts = sorted({one.demos for one in summaries})
    for place, method in enumerate(dict.fromkeys(one.method for one in summaries)):
        label, colour = STYLES.get(method, (method, "black"))
        own = [one for one in summaries if one.method == method]
        x = np.array([one.demos for one in own]) * 1.04 ** (place - 2)  # Apart, so that the intervals can be seen.
        axes.plot(x, [one.mean for one in own], color=colour, label=label)
        axes.vlines(x, [one.low for one in own], [one.high for one in own], color=colour)
        for at, one in zip(x, own, strict=True):
            axes.plot(at, one.mean, "^" if one.capped else "o", color=colour, markersize=7 if one.capped else 4)
            if one.capped:
                note = f"{one.capped}/{one.trials}"
                axes.annotate(note, (at, one.mean), (5, 3), textcoords="offset points", color=colour, fontsize=8)
    if published := PUBLISHED.get(env):
        axes.plot(list(published), list(published.values()), ":", color="grey", label="Align-RUDDER, published")
    axes.set(title=env, xscale="log", yscale="log", xlabel="demonstrations")
    axes.set_xticks(counts, map(str, counts))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)


def main(_: list[str]) -> None:
    if not (summaries := summary.summarize(tables.read(Path(_TABLE.value)))):
        raise InputError(f"{_TABLE.value} holds no trials; run experiments.rooms.sweep first.")
    if _OUT.value:
        plots.save(draw(summaries), _OUT.value)
    print(summary.overview(summaries), summary.rank_tests(summaries), sep="\n\n")


if __name__ == "__main__":
    launch.run(main)
