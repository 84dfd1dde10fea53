"""Figure 3: the hierarchy with both losses, and with each alone.

python -m experiments.hierarchy.figure_3
"""

from matplotlib.figure import Figure

from experiments.hierarchy import launch, panels
from experiments.hierarchy.results import OVERALL, Results

NAME, ARMS = "figure_3", ("bc_rl", "bc", "rl")


def draw(results: Results) -> Figure:
    return panels.learning_curves(results, ARMS, OVERALL)


def main(_: list[str]) -> None:
    launch.reproduce(NAME, ARMS, draw)


if __name__ == "__main__":
    launch.run(main)
