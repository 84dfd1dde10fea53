"""Where a picture puts each step."""

import numpy as np
from jaxtyping import Float

from align.plans.route import Route


def positions(route: Route) -> Float[np.ndarray, "steps 2"]:
    """Returns the column and row of each step in a picture.

    A step is placed one row below its last predecessor, and near the columns of its predecessors.
    """
    places = np.zeros((len(route.steps), 2))
    for i, j in sorted(route.edges):
        places[j, 1] = max(places[j, 1], places[i, 1] + 1)
    for row in range(int(places[:, 1].max()) + 1):
        own = np.flatnonzero(places[:, 1] == row)
        pull = [np.mean([places[i, 0] for i, j in route.edges if j == step] or [0]) for step in own]
        places[own[np.argsort(pull, kind="stable")], 0] = np.arange(len(own)) - (len(own) - 1) / 2
    return places
