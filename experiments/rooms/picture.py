"""Draws what Align-RUDDER makes of one trial's demonstrations: the regions, the alignment and the rewards.

python -m experiments.rooms.picture
"""

import jax
import numpy as np
from absl import flags
from jaxtyping import Int
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from align import plots
from align.fitting import Analysis
from align.profile import columns_above
from experiments import launch
from experiments.rooms import jobs, trials
from experiments.rooms.learners.redistributing import AlignRudder, analyze
from hrl_lang import trees
from hrl_lang.envs.rooms import Rooms, Steps, layout

_ENV = flags.DEFINE_string("env", "FourRooms", "The task, with any of -repaired and -slip0.1.")
_DEMOS = flags.DEFINE_integer("demos", 10, "How many scripted demonstrations.", lower_bound=1)
_SEED = flags.DEFINE_integer("seed", 0, "The trial.")
_OUT = flags.DEFINE_string("out", str(launch.IMAGES / "rooms-steps.png"), "The picture to write.")

# By event id. The id -1, a gap or a cell that no demonstration visited, is grey.
PALETTE = np.array([*plots.COLOURS, (0.92, 0.92, 0.92)])


def draw(env: Rooms, demos: Steps) -> Figure:
    analysis, event_ids = analyze(env, demos)
    names = [str(event).removeprefix("region ").replace("goal", "G") for event in analysis.model.alphabet] + [""]
    figure = Figure(figsize=(10, 8.5), layout="constrained")
    top, middle, bottom = figure.subfigures(3, squeeze=False, height_ratios=[1.15, 1, 0.9]).flat

    top.suptitle("Events: clusters of the successor representation (grey: in no demonstration)")
    layers = len(env.moves) // layout.SIDE**2
    first, later = top.subfigures(1, 2, squeeze=False, width_ratios=[1, 1.6]).flat
    for layer, axes in enumerate(first.subplots(4, 5).flat):
        _room(axes, env, layer, event_ids, [""] * len(names))
    first.supxlabel("the 20 first rooms", fontsize=10)
    grid = later.subplots(-(-(layers - layout.FIRST_ROOMS) // 4), min(4, layers - layout.FIRST_ROOMS), squeeze=False)
    for layer, axes in enumerate(grid.flat, layout.FIRST_ROOMS):
        axes.set_axis_off()
        if layer < layers:
            _room(axes, env, layer, event_ids, names)
            axes.set_title(f"room {layer - layout.FIRST_ROOMS + 2}", fontsize=10)

    _alignment(middle.subplots(), analysis, names)
    learner = AlignRudder.create(env, demos, jax.random.key(0))
    _rewards(bottom.subplots(), learner, trees.index(demos, 0), names)
    return figure


def _room(axes: Axes, env: Rooms, layer: int, event_ids: Int[np.ndarray, " cells"], names: list[str]) -> None:
    rows, columns = np.indices((layout.SIDE, layout.SIDE))
    cells = layout.cell_at(rows, columns, np.array(layer))
    walkable = (np.asarray(env.moves)[cells] != cells[..., None]).any(axis=-1)
    _tiles(axes, np.where(walkable, event_ids[cells], -1), names, walkable)
    axes.set_axis_off()


def _tiles(axes: Axes, ids: np.ndarray, names: list[str], shown: np.ndarray, square: bool = True) -> None:
    axes.imshow(np.where(shown[..., None], PALETTE[ids], 1.0), aspect=1 if square else "auto", interpolation="nearest")
    for (row, column), event in np.ndenumerate(ids):
        axes.text(column, row, names[event], ha="center", va="center", fontsize=8)


def _alignment(axes: Axes, analysis: Analysis, names: list[str]) -> None:
    aligned, strategy = analysis.alignments[0], analysis.model.strategies[0]
    rows = np.array([aligned.row(member) for member in aligned.members])
    _tiles(axes, rows, names, rows >= 0, square=False)
    subgoals = columns_above(strategy.support, 0.8)
    axes.plot(subgoals, np.full(len(subgoals), -1), "kv", markersize=5)
    axes.set(title="Alignment of the demonstrations (▼: a sub-goal)", xticks=[], ylabel="demonstration")
    axes.set_yticks(range(len(rows)), map(str, aligned.members), fontsize=8)
    axes.set_ylim(len(rows) - 0.5, -1.6)
    axes.spines[:].set_visible(False)


def _rewards(axes: Axes, learner: AlignRudder, episode: Steps, names: list[str]) -> None:
    paid = np.asarray(learner.rewards(episode))[episode.valid]
    ids, steps = np.asarray(learner.event_ids)[episode.next_cell[episode.valid]], np.arange(1, len(paid) + 1)
    bars = axes.bar(steps, paid, color=PALETTE[ids])
    axes.bar_label(bars, [names[event] if reward else "" for event, reward in zip(ids, paid, strict=True)], fontsize=8)
    title = (
        f"Redistributed reward of demonstration 0, to which the task pays {episode.reward.sum():.2f} at the last step"
    )
    axes.set(title=title, xlabel="step", ylabel="reward")
    axes.margins(x=0.01, y=0.12)
    axes.spines[["top", "right"]].set_visible(False)


def main(_: list[str]) -> None:
    env, _pool = jobs.variant(_ENV.value)
    plots.save(draw(env, trials.demonstrations(env, _DEMOS.value, _SEED.value)), _OUT.value)


if __name__ == "__main__":
    launch.run(main)
