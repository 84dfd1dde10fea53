"""Notices in the observations that a step was undone, where no event says so."""

from typing import Any

import jax
import numpy as np


class Reversals:
    """A paid step is reversed once the entries that it changed are back at their earlier values.

    Entries that also change without an event, as a position or a clock does, are passed over. If that leaves none,
    the whole observation must be back. One object serves one episode.
    """

    def __init__(self, observation: Any) -> None:
        self._before = self._after = _entries(observation)
        self._restless = np.zeros(np.shape(self._after), bool)
        self._steps: dict[int, tuple[Any, Any]] = {}  # By event: the entries before it, and which of them it changed.

    def reversed_by(self, observation: Any) -> int:
        """Takes the next observation, and gives the event of the latest step that it reverses, or -1."""
        self._before, self._after = self._after, _entries(observation)
        if isinstance(self._after, int):
            return next((event for event, (was, _) in reversed(self._steps.items()) if was == self._after), -1)
        if self._after.shape != self._restless.shape:  # As in a Sequence space, whose entries cannot be compared.
            self._before, self._restless, self._steps = self._after, np.zeros(self._after.shape, bool), {}
        for event, (was, changed) in reversed(self._steps.items()):
            marks, back = changed & ~self._restless, self._after == was
            if back[marks].all() if marks.any() else back.all():
                return event
        return -1

    def note(self, event: int, reverse: int, reward: float) -> None:
        """Takes what the plan made of that observation."""
        if reward < 0:
            self._steps.pop(reverse, None)
        elif reward > 0:
            self._steps.pop(event, None)
            if np.any(changed := self._before != self._after):
                self._steps[event] = self._before, changed
        elif event < 0 and not isinstance(self._after, int):
            self._restless |= self._before != self._after


def _entries(observation: Any) -> Any:
    """A `Discrete` observation as it is, which is quick, and any other's numbers as a vector."""
    if isinstance(observation, int | np.integer):
        return int(observation)
    leaves = map(np.ravel, jax.tree.leaves(observation))
    return np.concatenate([leaf for leaf in leaves if leaf.dtype.kind in "biuf"] or [np.zeros(0)])
