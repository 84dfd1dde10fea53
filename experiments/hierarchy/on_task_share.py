"""What the paper leaves open: how much RL adds to cloning as more of the demonstrations go for the apple.

python -m experiments.hierarchy.on_task_share
"""

from matplotlib.figure import Figure

from experiments.hierarchy import launch, panels
from experiments.hierarchy.results import OVERALL, Results

_SUFFIXES = {"25%": "_share_25", "50%": "", "100%": "_share_100"}
_LABELS = {"bc": "BC alone", "bc_rl": "BC+RL"}
_ARMS = tuple(arm + suffix for suffix in _SUFFIXES.values() for arm in _LABELS)


def draw(results: Results) -> Figure:
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    for axes, (title, tasks) in zip(figure.subplots(1, 2, sharey=True), OVERALL.items(), strict=True):
        series = {
            label: (panels.COLOURS[arm], [results.success(arm + suffix, tasks) for suffix in _SUFFIXES.values()])
            for arm, label in _LABELS.items()
        }
        panels.bars(axes, series, list(_SUFFIXES))
        panels.tidy(axes, title, xlabel="demonstrations that go for the apple", ylim=(0, 1))
    figure.axes[0].set_ylabel("success (mean, 95% interval, seeds)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure


PLOT = launch.Plot("on_task_share", draw, _ARMS)

if __name__ == "__main__":
    launch.run(PLOT.main)
