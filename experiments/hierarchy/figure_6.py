"""Figure 6: the hierarchical agent against the flat one, by task.

python -m experiments.hierarchy.figure_6
"""

from experiments.hierarchy import launch
from experiments.hierarchy.results import BY_TASK

PLOT = launch.Plot.of_curves("figure_6", ("bc_rl", "flat"), BY_TASK)

if __name__ == "__main__":
    launch.run(PLOT.main)
