"""Checks whether an agent does what its sentences say."""

import itertools

import numpy as np
from jaxtyping import Bool, Int


def tally(said: Int[np.ndarray, " time"], reached: Bool[np.ndarray, "time steps"]) -> Int[np.ndarray, "3 steps"]:
    """Returns three counts for each step of the plan in one episode. `said` is the announced step at each time.

    The rows are how often the agent began to say the step's sentence, how often that step was then the next to be
    reached, and how often it was reached before the sentence changed.
    """
    counts = np.zeros((3, reached.shape[1]), int)
    times = np.flatnonzero(reached.any(axis=1))
    for start, end in itertools.pairwise([*np.flatnonzero(np.diff(said, prepend=-1)), len(said)]):
        step, following = said[start], times[times >= start][:1]
        counts[:, step] += 1, reached[following, step].any(), reached[start:end, step].any()
    return counts
