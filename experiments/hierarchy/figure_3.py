"""Figure 3: the hierarchy with both losses, and with each alone.

python -m experiments.hierarchy.figure_3
"""

from experiments.hierarchy import launch
from experiments.hierarchy.results import OVERALL

PLOT = launch.Plot.of_curves("figure_3", ("bc_rl", "bc", "rl"), OVERALL)

if __name__ == "__main__":
    launch.run(PLOT.main)
