"""Figure 7: the weights of cloning and RL, by task.

python -m experiments.hierarchy.figure_7
"""

from experiments.hierarchy import launch
from experiments.hierarchy.results import BY_TASK

PLOT = launch.Plot.of_curves("figure_7", ("bc", "bc_1000_rl_1", "bc_rl", "bc_1_rl_1000", "rl"), BY_TASK)

if __name__ == "__main__":
    launch.run(PLOT.main)
