"""Checks an agent's word against what happens."""

import itertools

import numpy as np
from jaxtyping import Bool, Int


def tally(said: Int[np.ndarray, " time"], reached: Bool[np.ndarray, "time steps"]) -> Int[np.ndarray, "3 steps"]:
    """For each step of the plan, counts over one episode. `said` has the step whose sentence stands at each time.

    The rows are how often its sentence was taken up, how often the step was then the next to be reached, and how often
    it was reached while the sentence stood.
    """
    counts = np.zeros((3, reached.shape[1]), int)
    times = np.flatnonzero(reached.any(axis=1))
    for start, end in itertools.pairwise([*np.flatnonzero(np.diff(said, prepend=-1)), len(said)]):
        step, following = said[start], times[times >= start][:1]
        counts[:, step] += 1, reached[following, step].any(), reached[start:end, step].any()
    return counts
