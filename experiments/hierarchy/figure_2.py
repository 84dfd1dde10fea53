"""Figure 2: hierarchical against flat (A), the weights of the losses (B), and what the high level says (C, D).

python -m experiments.hierarchy.figure_2
"""

import collections

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.hierarchy import launch, panels
from experiments.hierarchy.results import BY_TASK, OVERALL, Results

_RATIOS = {"rl": "RL alone", "bc_1_rl_1000": "1:1000", "bc_rl": "1:2", "bc_1000_rl_1": "1000:1", "bc": "BC alone"}
_COLOURS = dict(zip(OVERALL, (panels.BLUE, panels.RED), strict=True))
_COMMANDS_SHOWN = 12
_ARMS = ("flat", *_RATIOS)


def draw(results: Results) -> Figure:
    figure = Figure(figsize=(12, 7.4), layout="constrained")
    axes = figure.subplot_mosaic([["Easy tasks", "Hard tasks", "B"], ["C", "D", "D"]])
    for title, tasks in OVERALL.items():
        panels.curves(axes[title], results, ("bc_rl", "flat"), tasks, f"A. {title}")
    axes["Easy tasks"].set_ylabel("success (mean, 95% interval)")
    axes["Easy tasks"].legend(frameon=False, loc="lower right")

    success = {group: [results.success(arm, tasks) for arm in _RATIOS] for group, tasks in OVERALL.items()}
    panels.bars(axes["B"], {group: (_COLOURS[group], success[group]) for group in OVERALL}, list(_RATIOS.values()))
    panels.tidy(axes["B"], "B. Final success", xlabel="weight of BC : weight of RL", ylim=(0, 1))

    lengths = [results.instructions("bc_rl", tasks) for tasks in BY_TASK.values()]
    panels.bars(axes["C"], {"": ("grey", lengths)}, [task.replace("Choice", "\nChoice\n") for task in BY_TASK])
    panels.tidy(axes["C"], "C. Instructions in a solved episode")
    _commands(axes["D"], results)
    return figure


def _commands(axes: Axes, results: Results) -> None:
    said = {group: results.commands("bc_rl", tasks) for group, tasks in OVERALL.items()}
    total = sum((counts for by_seed in said.values() for counts in by_seed), collections.Counter[str]())
    shown = [command for command, _ in total.most_common(_COMMANDS_SHOWN)]
    shares = {
        group: (_COLOURS[group], [[counts[command] / counts.total() for counts in said[group]] for command in shown])
        for group in OVERALL
    }
    panels.bars(axes, shares, [command.replace(" ", "\n") for command in shown])
    panels.tidy(axes, "D. The commonest commands", ylabel="share of sentences")
    axes.tick_params(axis="x", labelsize=8)
    axes.legend(frameon=False)


PLOT = launch.Plot("figure_2", draw, _ARMS)

if __name__ == "__main__":
    launch.run(PLOT.main)
