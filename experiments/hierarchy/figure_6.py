"""Figure 6: the hierarchical agent against the flat one, by task.

python -m experiments.hierarchy.figure_6
"""

from matplotlib.figure import Figure

from experiments.hierarchy import launch, panels
from experiments.hierarchy.results import BY_TASK, Results

NAME, ARMS = "figure_6", ("bc_rl", "flat")


def draw(results: Results) -> Figure:
    return panels.learning_curves(results, ARMS, BY_TASK)


def main(_: list[str]) -> None:
    launch.reproduce(NAME, ARMS, draw)


if __name__ == "__main__":
    launch.run(main)
