"""Figure 7: the weights of cloning and RL, by task.

python -m experiments.hierarchy.figure_7
"""

from matplotlib.figure import Figure

from experiments.hierarchy import launch, panels
from experiments.hierarchy.results import BY_TASK, Results

NAME, ARMS = "figure_7", ("bc", "bc_1000_rl_1", "bc_rl", "bc_1_rl_1000", "rl")


def draw(results: Results) -> Figure:
    return panels.learning_curves(results, ARMS, BY_TASK)


def main(_: list[str]) -> None:
    launch.reproduce(NAME, ARMS, draw)


if __name__ == "__main__":
    launch.run(main)
