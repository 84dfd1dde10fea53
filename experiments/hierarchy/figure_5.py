"""Figure 5: the flat agent at three weights of its language loss.

python -m experiments.hierarchy.figure_5
"""

from experiments.hierarchy import launch
from experiments.hierarchy.results import BY_TASK

PLOT = launch.Plot.of_curves("figure_5", ("flat_language_0", "flat", "flat_language_5"), BY_TASK)

if __name__ == "__main__":
    launch.run(PLOT.main)
