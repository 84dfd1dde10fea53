"""Detects from the observations that a step was undone, when no event reports it.

Clean demonstrations never drop anything. If a step paid only once, a learner without memory would learn to drop things
and take them again. The reward is restored when a later step is done, so a false detection blocks nothing.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

TOLERANCE = 1e-6  # For comparing sums of float32 rewards.


class Due(NamedTuple):
    """The event that was rewarded on leaving an observation, and the total reward before it."""

    event: int
    paid: float


class ByState:
    """Detects reversals in `Discrete` observations.

    A step is reversed when the agent returns to an observation from which that step was rewarded, in any episode.
    A learner without memory expects the same reward there again.
    """

    def __init__(self) -> None:
        self._due: dict[int, Due] = {}

    def start(self, observation: Any) -> None:
        self._before = self._after = int(observation)
        self._paid = 0.0

    def reversed_by(self, observation: Any) -> int:
        """Takes the next observation, and gives the event of a step that it reverses, or -1."""
        self._before, self._after = self._after, int(observation)
        due = self._due.get(self._after)
        return due.event if due and due.paid < self._paid - TOLERANCE else -1

    def note(self, event: int, reverse: int, reward: float) -> None:
        """Records the event, the reversed event and the plan's reward for the latest observation."""
        if reward > 0 and self._before != self._after:
            self._due[self._before] = Due(event, self._paid)
        self._paid += reward


class ByEntries:
    """Detects reversals in other observations: a step is reversed once the entries that it changed are restored.

    Entries that also change without an event, as a position or a clock does, are ignored. If that leaves none,
    the whole observation must be restored.
    """

    def start(self, observation: Any) -> None:
        self._before = self._after = _entries(observation)
        self._volatile = np.zeros(self._after.shape, bool)
        self._steps: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # By event: the entries before, and which changed.

    def reversed_by(self, observation: Any) -> int:
        self._before, self._after = self._after, _entries(observation)
        if self._after.shape != self._before.shape:  # As in a Sequence space, whose entries cannot be compared.
            self.start(observation)
        for event, (was, changed) in reversed(self._steps.items()):
            marks, back = changed & ~self._volatile, self._after == was
            if back[marks].all() if marks.any() else back.all():
                return event
        return -1

    def note(self, event: int, reverse: int, reward: float) -> None:
        changed = self._before != self._after
        if reward < 0:
            self._steps.pop(reverse, None)
        elif reward > 0 and changed.any():
            self._steps.pop(event, None)  # So that the latest comes last.
            self._steps[event] = self._before, changed
        elif event < 0:
            self._volatile |= changed


def _entries(observation: Any) -> np.ndarray:
    leaves = map(np.ravel, jax.tree.leaves(observation))
    return np.concatenate([leaf for leaf in leaves if leaf.dtype.kind in "biuf"] or [np.zeros(0)])
