"""Where episodes begin and end in a table of states that holds several."""

import itertools
from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool, Int

from align.errors import InputError

END_KEYS = {"done", "dones", "terminal", "terminals", "terminated", "terminations", "is_terminal", "is_last"}
END_KEYS |= {"truncated", "truncations", "timeout", "timeouts"}
START_KEYS = {"episode_start", "episode_starts", "is_first"}
LENGTH_KEYS = {"episode_lengths", "episode_ends"}
KEYS = END_KEYS | START_KEYS | LENGTH_KEYS

Rows = Int[np.ndarray, " _T"]


def by_label(labels: np.ndarray, steps: np.ndarray) -> list[Rows]:
    """The rows of each label in the order of their steps, with the labels in order of first appearance."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    order = np.lexsort([steps, first[inverse]])
    return np.split(order, np.flatnonzero(np.diff(inverse[order])) + 1) if len(order) else []


def by_flags(marks: Mapping[str, np.ndarray], steps: np.ndarray | None, length: int) -> list[Rows]:
    """The rows of each episode, cut at flags, at stated lengths, and where the steps start again."""
    if steps is not None and len(np.unique(steps)) == length:
        order = np.argsort(steps)
        in_order = {key: one[order] if len(one) == length else one for key, one in marks.items()}
        return [order[rows] for rows in by_flags(in_order, None, length)]
    starts = _starts(marks, length)
    if steps is not None:
        starts[1:] |= (np.diff(steps) < 0) & (steps[1:] == steps[0])
        for row in np.flatnonzero((np.diff(steps) < 0) & ~starts[1:])[:1]:
            raise InputError(
                f"step decreases in row {row + 1} but does not restart; add an episode number for each state"
            )
    return np.split(np.arange(length), np.flatnonzero(starts[1:]) + 1)


def _starts(marks: Mapping[str, np.ndarray], length: int) -> Bool[np.ndarray, " T"]:
    starts = np.zeros(length + 1, bool)
    for key, values in marks.items():
        if key in LENGTH_KEYS:
            ends = np.cumsum(values) if key == "episode_lengths" else values
            if not len(ends) or ends[-1] != length or any(a >= b for a, b in itertools.pairwise([0, *ends])):
                raise InputError(f"{key} does not add up to the {length} states; correct it")
            starts[ends.astype(int)] = True
        elif len(values) == length:
            starts[np.flatnonzero(values) + (key in END_KEYS)] = True
        elif (values[:-1] if key in END_KEYS else values[1:]).any():
            raise InputError(f"{key} has {len(values)} entries for {length} states; give one for each")
    return starts[:length]
