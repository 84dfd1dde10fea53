"""The curves of a run's report, as SVG."""

import io
import itertools
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hrl_lang.reports.episodes import Recording

Rows = list[dict[str, Any]]
_BLUE, _ORANGE, _GREY = "#2f6fde", "#e2761b", "#8a8f9c"
_POOLED_EPISODES = 20
_MEASURES = "success/", "return/"
_STAGES = {
    "low": "Low level: nats per action",
    "high": "High level: nats per sentence",
    "flat": "Flat agent: nats per action",
}


def success_by_task(rows: Rows, with_training: bool = False) -> list[bytes]:
    """Plots each task's success, and its return if that differs. The charts are separate, so that they can wrap.

    `with_training` adds the share of training episodes that were won, where winning them means success.
    """
    names = [name for name in dict.fromkeys(name for row in rows for name in row) if name.startswith(_MEASURES)]
    rows = _end_to_end(rows, {row["stage"] for row in rows if row.keys() & names})
    curves = {name: _series(rows, name) for name in names}
    charts = []
    for name, curve in curves.items():
        measure, _, task = name.partition("/")
        if measure == "success" or curve != curves.get(f"success/{task}"):
            axes = _panel()
            if with_training and measure == "success":
                axes.plot(*_series(list(_pooled_wins(rows)), "won"), color=_GREY, linewidth=1)
            axes.plot(*curve, "o-", color=_BLUE, markersize=3.5, clip_on=False)
            axes.set(ylabel=measure, ylim=(0, 1) if measure == "success" else None)
            charts.append(_finish(axes, task, rows))
    return charts


def spread(task: str, measure: str, results: Mapping[str, Sequence[float]]) -> bytes:
    """A column for each method, with a dot for each seed and a line at their mean."""
    axes = _panel()
    for at, (values, colour) in enumerate(zip(results.values(), (_ORANGE, _BLUE)[-len(results) :], strict=True)):
        places = at + np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]  # Side by side, so that equal results all show.
        axes.plot(places, values, "o", color=colour, markersize=4.5, clip_on=False)
        axes.hlines(np.mean(values), at - 0.3, at + 0.3, color=colour, linewidth=1, clip_on=False)
    axes.set_xticks(range(len(results)), list(results))
    axes.set(xlim=(-0.6, len(results) - 0.4), ylabel=measure, ylim=(0, 1) if measure == "success" else None)
    return _titled(axes, task)


def of_seeds(task: str, measure: str, logs: Sequence[Rows]) -> bytes:
    """Each seed's evaluations during training."""
    axes, name = _panel(), f"{measure}/{task}"
    for rows in logs:
        curve = _series(_end_to_end(rows, {row["stage"] for row in rows if name in row}), name)
        axes.plot(*curve, "o-", color=_BLUE, alpha=0.6, linewidth=1, markersize=3.5, clip_on=False)
    axes.set(xlabel="updates", xlim=(0, None), ylabel=measure, ylim=(0, 1) if measure == "success" else None)
    axes.locator_params("x", nbins=4)
    return _titled(axes, task)


def cloning_losses(rows: Rows) -> list[bytes]:
    charts = []
    for stage in dict.fromkeys(row["stage"] for row in rows if "held_out_loss" in row):
        own, axes = [row for row in rows if row["stage"] == stage], _panel()
        updates, held_out = _series(own, "held_out_loss")
        axes.plot(*_series(own, "cloning_loss"), color=_BLUE, linewidth=1, label="training")
        axes.plot(updates, held_out, "o", color=_ORANGE, markersize=4, label="held out", clip_on=False)
        # The first updates' loss would flatten all the rest.
        low, high = min(0, *held_out, *_series(own, "cloning_loss")[1]), max(held_out)  # A density can exceed 1.
        axes.set(ylim=(low, high + 0.6 * (high - low) + 1e-6))
        axes.legend(frameon=False, loc="lower left", ncols=2)
        charts.append(_finish(axes, _STAGES[stage], own))
    return charts


def payments(recording: Recording) -> bytes:
    """The reward so far along an episode. Each rise is labelled with the sentence in effect at that step."""
    rises = np.flatnonzero(recording.paid).tolist()
    labels = [(sentence, next(steps) + 1) for sentence, steps in itertools.groupby(rises, recording.sentence_at)]
    figure = Figure(figsize=(10, max(3.6, 1 + 0.2 * len(labels))), layout="constrained")
    axes, total = figure.subplots(), np.cumsum([0, *recording.paid])
    axes.step(range(len(total)), total, where="post", color=_BLUE, label="paid for sub-goals")
    late = [0] * recording.steps + [recording.episode_return]
    axes.step(range(len(late)), late, where="post", color=_ORANGE, label="the task's reward")
    style: dict[str, Any] = {"fontsize": 8, "va": "center", "parse_math": False, "textcoords": "axes fraction"}
    leader = {"arrowstyle": "-", "color": _GREY, "linewidth": 0.4, "relpos": (0, 0.5)}
    for row, (sentence, step) in enumerate(labels):  # In a column of their own, so that none covers another.
        place = 1.02, (row + 0.5) / len(labels)
        axes.annotate(textwrap.fill(sentence or "", 70), (step, total[step]), place, arrowprops=leader, **style)
    axes.set(xlabel="step", ylabel="reward so far")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left")
    return svg(figure)


def _pooled_wins(rows: Rows) -> Iterator[dict[str, float]]:
    """Yields the share of episodes won, pooling rows until they have enough episodes to smooth out noise."""
    wins = episodes = 0.0
    for row in (row for row in rows if "wins" in row):
        wins, episodes = wins + row["wins"], episodes + row["episodes"]
        if episodes >= _POOLED_EPISODES:
            yield {"update": row["update"], "won": wins / episodes}
            wins = episodes = 0.0


def _series(rows: Rows, name: str) -> tuple[list[int], list[float]]:
    having = [row for row in rows if name in row]
    return [row["update"] for row in having], [row[name] for row in having]


def _end_to_end(rows: Rows, stages: set[str]) -> Rows:
    """The rows of those stages, with the high level's updates counted on from the low level's."""
    rows = [row for row in rows if row["stage"] in stages]
    low = max((row["update"] for row in rows if row["stage"] == "low"), default=0)
    return [row | {"update": row["update"] + low * (row["stage"] != "low")} for row in rows]


def _panel() -> Axes:
    return Figure(figsize=(3.4, 2.5), layout="constrained").subplots()


def _finish(axes: Axes, title: str, rows: Rows) -> bytes:
    """Labels the axes, and shades the updates that only cloned if others went on to RL."""
    cloning_only = [row["update"] for row in rows if not row["env_steps"]]
    if 0 < len(cloning_only) < len(rows):
        axes.axvspan(0, max(cloning_only), color=_GREY, alpha=0.13, linewidth=0)
    axes.set(xlabel="updates", xlim=(0, rows[-1]["update"]))
    axes.locator_params("x", nbins=4)
    return _titled(axes, title)


def _titled(axes: Axes, title: str) -> bytes:
    axes.set_title(title, fontsize=11, pad=10, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    return svg(axes.get_figure(root=True))  # type: ignore[arg-type]


def svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    # Text stays text, so the browser draws it in fonts that Matplotlib may lack.
    with (
        matplotlib.rc_context({"svg.fonttype": "none"}),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()
