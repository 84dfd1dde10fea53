"""Figure 5: the flat agent at three weights of its language loss.

python -m experiments.hierarchy.figure_5
"""

from matplotlib.figure import Figure

from experiments.hierarchy import launch, panels
from experiments.hierarchy.results import BY_TASK, Results

NAME, ARMS = "figure_5", ("flat_language_0", "flat", "flat_language_5")


def draw(results: Results) -> Figure:
    return panels.learning_curves(results, ARMS, BY_TASK)


def main(_: list[str]) -> None:
    launch.reproduce(NAME, ARMS, draw)


if __name__ == "__main__":
    launch.run(main)
