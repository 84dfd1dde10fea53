"""Pictures of a fit and of a redistribution. Each function returns a Matplotlib figure, and needs no display."""

import functools
import os
import textwrap
import warnings
from collections.abc import Hashable, Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.markers import CARETDOWN
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from scipy.cluster import hierarchy

from align.errors import InputError, warn
from align.events.plain import as_events, check_array, text_of
from align.fitting import Analysis
from align.msa import GAP
from align.plans.layout import positions
from align.plans.plan import Plan
from align.plumbing.atomic import atomic_write
from align.plumbing.checks import check_choice, check_path, check_type
from align.profile import best_supported, columns_above, frequencies

__all__ = ["alignment", "guide_tree", "plan", "profile", "rewards", "save", "save_all", "scoring_matrix"]

# Beyond these limits, a picture shows only the most informative part and says so in its title.
MAX_LABELS, MAX_COLUMNS, MAX_STRATEGIES = 60, 400, 6
MAX_LABEL_LENGTH = 40
MAX_SLANTED = 20  # With more labels than this, they are drawn vertically on a wider figure.
# Strong colours first, without the palette's greys, which stand for all other events.
COLOURS = np.delete(mpl.colormaps["tab20"](range(20)), [14, 15], axis=0)[[*range(0, 18, 2), *range(1, 18, 2)], :3]
OTHER, BLANK = (0.75, 0.75, 0.75), (1.0, 1.0, 1.0)

Names = Sequence[Hashable] | None


def alignment(analysis: Analysis, names: Names = None, threshold: float = 0.8) -> Figure:
    """Each strategy's demonstrations, a row each, with its sub-goals marked above."""
    _check(analysis, names)
    alphabet, panels = analysis.model.alphabet, analysis.alignments[:MAX_STRATEGIES]
    coloured = _top_events(analysis, len(COLOURS))
    palette = np.array([*[OTHER] * len(alphabet), BLANK])
    palette[coloured] = COLOURS[: len(coloured)]
    heights = [0.8 + 0.22 * min(len(aligned.members), MAX_LABELS) for aligned in panels]
    figure = Figure(figsize=(12, sum(heights) + 0.6 + 0.08 * len(coloured)), layout="constrained")
    for index, axes in enumerate(figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]):
        members, (columns, note) = panels[index].members, _columns(analysis, index)
        table = np.array([panels[index].row(member)[columns] for member in members])
        axes.imshow(palette[table if table.size else [[GAP]]], aspect="auto", interpolation="nearest")
        if len(columns) <= 2 * MAX_LABELS and len(members) <= MAX_LABELS:
            axes.vlines(np.arange(len(columns)) + 0.5, -0.5, len(members) - 0.5, "white", linewidth=1)
            axes.hlines(np.arange(len(members)) + 0.5, -0.5, len(columns) - 0.5, "white", linewidth=1)
        subgoals = columns_above(np.take(analysis.model.strategies[index].support, columns), threshold)
        above = {"transform": axes.get_xaxis_transform(), "clip_on": False, "in_layout": False}
        axes.plot(subgoals, np.ones(len(subgoals)), "k", linestyle="", marker=CARETDOWN, **above)
        axes.set_title(f"Alignment{_of_strategy(analysis, index)}{note}; \u25bc marks a sub-goal", pad=10)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _name_ticks(axes.yaxis, [_name(names, member) for member in members])
    _add_key(figure, [alphabet[event] for event in coloured], with_other=len(alphabet) > len(coloured))
    return figure


def _add_key(figure: Figure, events: Sequence[Hashable], with_other: bool) -> None:
    labels, patches = [_label(event) for event in events], [Patch(color=colour) for colour in COLOURS[: len(events)]]
    if with_other:
        labels.append("other")
        patches.append(Patch(color=OTHER))
    across = 3 if max(map(len, labels)) > 20 else 6
    figure.legend(patches, labels, loc="outside lower center", ncols=across, frameon=False)


def scoring_matrix(analysis: Analysis) -> Figure:
    """The score for aligning each event with each other."""
    _check(analysis)
    events = _top_events(analysis, MAX_LABELS)
    scores = analysis.corpus.matrix[np.ix_(events, events)]
    labels = [analysis.model.alphabet[event] for event in events]
    side = 3 + 0.2 * len(events) + _margin(labels)
    figure, axes = _figure(side + 1, side)
    zero_is_white = TwoSlopeNorm(0, min(scores.min(), -1e-6), max(scores.max(), 1e-6))
    figure.colorbar(axes.imshow(scores, cmap="RdBu", norm=zero_is_white), label="score", shrink=0.7)
    axes.set_title(f"Scoring matrix{_part(len(events), len(analysis.model.alphabet), 'events')}")
    _name_ticks(axes.xaxis, labels, rotation=90)
    _name_ticks(axes.yaxis, labels)
    return figure


def guide_tree(analysis: Analysis, names: Names = None) -> Figure:
    """The demonstrations by similarity, coloured by strategy."""
    _check(analysis, names)
    given_at = analysis.corpus.given_at
    figure, axes = _figure(8, 1.6 + 0.22 * min(len(given_at), MAX_LABELS))
    strategy = {member: index for index, one in enumerate(analysis.model.strategies) for member in one.members}
    below = [{strategy[member]} for member in given_at]
    leaves = hierarchy.leaves_list(analysis.tree) if len(analysis.tree) else np.array([0])
    # Drawn here because SciPy's dendrogram recurses, and fails on the deep trees of a thousand near copies.
    places = [(0.0, float(row)) for row in np.argsort(leaves)]
    for left, right, height, _ in analysis.tree:
        (x_left, y_left), (x_right, y_right) = places[int(left)], places[int(right)]
        places.append((height, (y_left + y_right) / 2))
        below.append(below[int(left)] | below[int(right)])
        colour = COLOURS[min(below[-1]) % len(COLOURS)] if len(below[-1]) == 1 else "grey"
        axes.plot([x_left, height, height, x_right], [y_left, y_left, y_right, y_right], color=colour)
    axes.set(title="Guide tree, coloured by strategy", xlabel="distance (1 - similarity)", xlim=(0, None))
    axes.set_ylim(len(leaves) - 0.5, -0.5)
    _name_ticks(axes.yaxis, [_name(names, member) for member in given_at[leaves]])
    return figure


def profile(analysis: Analysis) -> Figure:
    """Each event's share of each column of each strategy's alignment."""
    _check(analysis)
    alphabet, panels = analysis.model.alphabet, analysis.alignments[:MAX_STRATEGIES]
    events = _top_events(analysis, MAX_LABELS // 2)
    figure = Figure(figsize=(12, len(panels) * (1.2 + 0.2 * len(events))), layout="constrained")
    for index, axes in enumerate(figure.subplots(len(panels), squeeze=False)[:, 0]):
        columns, note = _columns(analysis, index)
        shares = frequencies(panels[index], len(alphabet))[columns][:, events].toarray().T
        image = axes.imshow(
            shares if shares.size else [[0]], cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest"
        )
        figure.colorbar(image, label="share of demonstrations")
        axes.set(
            title=f"Profile{_of_strategy(analysis, index)}{note}{_part(len(events), len(alphabet), 'events')}",
            xlabel="column",
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _name_ticks(axes.yaxis, [alphabet[event] for event in events])
    return figure


def rewards(events: Sequence[Hashable], paid: Sequence[float] | np.ndarray, title: str = "Episode") -> Figure:
    """The rewards that `model.redistribute` gave for `events`, and their running sum."""
    events, paid = as_events(events), check_array("paid", paid)
    if paid.shape != (len(events) + 1,):
        raise InputError(f"paid has shape {paid.shape} for {len(events)} events; give what model.redistribute returns")
    steps, labels = np.arange(len(paid)), [*events, "(correction)"]
    named = len(paid) <= MAX_LABELS
    figure = Figure(figsize=(max(10, named * 0.22 * len(paid)), 4.5 + named * _margin(labels)), layout="constrained")
    total, each = figure.subplots(2, sharex=True)
    total.step([-1, *steps[:-1], len(events) - 0.5], np.cumsum([0, *paid[:-1], 0]), where="post", color=COLOURS[0])
    total.axhline(np.sum(paid), color="grey", linestyle="--", label="return")
    total.set(title=_label(title), ylabel="paid so far")
    total.legend(frameon=False)
    width = max(1, 300 / (len(paid) + 20))
    each.vlines(steps[:-1], 0, paid[:-1], color=COLOURS[0], linewidth=width)
    each.vlines(steps[-1], 0, paid[-1], color=COLOURS[1], linewidth=max(width, 3))
    each.axhline(0, color="black", linewidth=0.5)
    each.set(ylabel="reward", xlim=(-1 - len(paid) / 100, 1.01 * len(paid)))
    if named:
        slanted = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"}
        _name_ticks(each.xaxis, labels, **(slanted if len(paid) <= MAX_SLANTED else {"rotation": 90}))
    else:
        each.set_xlabel("event (the last bar is the correction)")
    return figure


def plan(plan: Plan) -> Figure:
    """Each strategy's steps from top to bottom, with an arrow from a step to each that waits for it."""
    check_type("plan", plan, Plan, "what align.fit_plan returns")
    routes = plan.strategies[:MAX_STRATEGIES]
    layouts = [positions(route) for route in routes]
    widths = [np.ptp(places[:, 0]) + 1.4 for places in layouts]
    rows = max(places[:, 1].max() for places in layouts) + 1
    figure = Figure((min(2.1 * sum(widths), 100), min(0.95 * rows + 0.5, 100)), layout="constrained")
    panels = figure.subplots(1, len(routes), squeeze=False, width_ratios=widths)[0]
    for number, (axes, route, places, width) in enumerate(zip(panels, routes, layouts, widths, strict=True), 1):
        boxes = []
        for place, step in enumerate(route.steps):
            lines = textwrap.wrap(f"{place + 1}. {text_of(step)}", 26, max_lines=3, placeholder="...")
            if undoing := [text_of(event) for event, undone in plan.undoing if undone == step]:
                lines += textwrap.wrap(f"(undone by {', '.join(undoing)})", 28, max_lines=2, placeholder="...)")
            box = {"boxstyle": "round,pad=0.4", "facecolor": "#e3eefa", "edgecolor": COLOURS[0]}
            label = axes.text(*places[place], "\n".join(lines), ha="center", va="center", size=8, bbox=box, zorder=4)
            label.set_parse_math(False)
            boxes.append(label.get_bbox_patch())
        for i, j in route.edges:
            # An arrow that skips a row bends outwards, round the steps in it.
            bend = 0 if places[j, 1] - places[i, 1] < 2 else 0.35 if places[[i, j], 0].sum() <= 0 else -0.35
            arrow = {"arrowstyle": "-|>", "color": "0.35", "connectionstyle": f"arc3,rad={bend}"}
            axes.annotate(
                "", places[j], places[i], arrowprops=arrow | {"patchA": boxes[i], "patchB": boxes[j]}, zorder=3
            )
        axes.set(xlim=(-width / 2, width / 2), ylim=(rows - 0.5, -0.5))
        axes.set_title(f"Strategy {number} of {len(plan.strategies)}" if plan.strategies[1:] else "Plan")
        axes.set_axis_off()
    return figure


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Writes a figure atomically. Letters that its font lacks are taken from any installed font that has them."""
    check_type("figure", figure, Figure, "a Matplotlib figure")
    path = check_path("path", path)
    check_choice("picture format", kind := path.suffix[1:].lower() or "png", figure.canvas.get_supported_filetypes())
    for text in figure.findobj(Text):
        if families := sorted(set(filter(None, map(_family_with, text.get_text())))):
            text.set_fontfamily([*text.get_fontfamily(), *families])
    with atomic_write(path) as file, warnings.catch_warnings(record=True, action="always") as caught:
        figure.savefig(file, format=kind, dpi=110)
    no_glyph = "no installed font has some of its letters; install one, such as Noto"
    for message in {no_glyph if "Glyph" in str(one.message) else str(one.message) for one in caught}:
        warn(f"{path}: {message}")


def save_all(analysis: Analysis, folder: str | os.PathLike[str], names: Names = None, threshold: float = 0.8) -> None:
    """Writes `alignment.png`, `scoring_matrix.png`, `guide_tree.png` and `profile.png`."""
    folder = check_path("folder", folder)
    save(alignment(analysis, names, threshold), Path(folder, "alignment.png"))
    save(scoring_matrix(analysis), Path(folder, "scoring_matrix.png"))
    save(guide_tree(analysis, names), Path(folder, "guide_tree.png"))
    save(profile(analysis), Path(folder, "profile.png"))


@functools.cache
def _family_with(letter: str) -> str | None:
    """An installed family of fonts that has a letter outside ASCII."""
    fonts = (font for font in font_manager.fontManager.ttflist if font.style == "normal" and "Resort" not in font.name)
    having = (font.name for font in fonts if font_manager.get_font(font.fname).get_char_index(ord(letter)))
    return None if letter.isascii() else next(having, None)


def _check(analysis: Analysis, names: Names = None) -> None:
    check_type("analysis", analysis, Analysis, "what align.analyze returns")
    if names is not None and (isinstance(names, str) or len(as_events(names)) <= analysis.corpus.given_at.max()):
        raise InputError("names must be a list with a name for each demonstration")


def _figure(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots()


def _top_events(analysis: Analysis, count: int) -> list[int]:
    """Returns the ids of the events with the highest profile scores, in order of first appearance in the profiles."""
    model = analysis.model
    chosen = set(np.argsort(-np.asarray(model.pssms).sum(axis=(0, 2)), kind="stable")[:count].tolist())
    by_consensus = [*(event for one in model.strategies for event in one.subgoals(0.5)), *model.alphabet]
    return [event for event in dict.fromkeys(model.encode(by_consensus).tolist()) if event in chosen]


def _columns(analysis: Analysis, strategy: int) -> tuple[np.ndarray, str]:
    """The columns to draw, and a note if those are only the best supported."""
    support = analysis.model.strategies[strategy].support
    columns = best_supported(support, MAX_COLUMNS)
    return columns, _part(len(columns), len(support), "columns")


def _of_strategy(analysis: Analysis, index: int) -> str:
    return f" of strategy {index + 1} of {len(analysis.alignments)}" if len(analysis.alignments) > 1 else ""


def _part(drawn: int, total: int, things: str) -> str:
    return f" (top {drawn:,} of {total:,} {things})" if drawn < total else ""


def _name(names: Names, member: int) -> Hashable:
    return int(member) if names is None else names[member]


def _label(event: Hashable) -> str:
    """Returns a short one-line label that Matplotlib will not parse as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in text_of(event))
    text = text if len(text) <= MAX_LABEL_LENGTH else f"{text[: MAX_LABEL_LENGTH - 1]}\u2026"
    return text.replace("$", r"\$")


def _margin(labels: Sequence[Hashable]) -> float:
    """Inches for the longest label."""
    return 0.07 * max(len(_label(label)) for label in labels)


def _name_ticks(axis: mpl.axis.Axis, labels: Sequence[Hashable], **style: object) -> None:
    ticks = range(0, len(labels), -(-len(labels) // MAX_LABELS))
    axis.set_ticks(ticks, [_label(labels[tick]) for tick in ticks], fontsize=9, **style)  # type: ignore[arg-type]
