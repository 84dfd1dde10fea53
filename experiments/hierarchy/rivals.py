"""The hierarchy against its strongest simple rivals: cloning on the successes, and a flat agent with its budget.

python -m experiments.hierarchy.rivals
"""

from experiments.hierarchy import launch
from experiments.hierarchy.results import OVERALL

_ARMS = "bc_rl", "bc", "bc_successful", "flat_successful"
PLOT = launch.Plot.of_curves("rivals", _ARMS, OVERALL, size="rivals")

if __name__ == "__main__":
    launch.run(PLOT.main)
