"""Turns a person's keys and mouse, which change at any time, into one action a step."""

import collections
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from hrl_lang.envs.interface import Controls

# An avatar turns slower than a mouse can, and should not spin on for long after the mouse has stopped.
_MAX_AIM = math.radians(60)
_MAX_QUEUED = 16


class Keyboard:
    def __init__(self, controls: Controls, entries: int) -> None:
        self._controls, self._keys = controls, {key.code: key for key in controls.keys}
        self._idle = np.array(controls.idle or [0] * entries, float)
        self.held: list[str] = []
        self._pressed: collections.deque[str] = collections.deque(maxlen=_MAX_QUEUED)  # Since the last step.
        self._aim = np.zeros(len(controls.mouse))  # The turns that the mouse has asked for, and not yet got.

    @property
    def is_turn_based(self) -> bool:
        return self._controls.idle is None

    @property
    def busy(self) -> bool:
        return bool(self._pressed or (not self.is_turn_based and (self.held or any(self._aimed_bins()))))

    def hold(self, codes: Sequence[str]) -> None:
        """Takes all the keys that are down. One that goes down and up between two steps still counts for one."""
        known = [code for code in codes if code in self._keys]
        self._pressed.extend(code for code in known if code not in self.held)
        self.held = known

    def rest_at(self, action: Float[np.ndarray, " action"] | None) -> None:
        """Sets the default of the action entries that no key sets, for example to keep a grasp."""
        if action is not None and not self.is_turn_based:
            self._idle = np.array(action, float)

    def aim(self, left: float, up: float) -> None:
        self._aim = np.clip(self._aim + np.array([left, up])[: len(self._aim)], -_MAX_AIM, _MAX_AIM)

    def take(self) -> Float[np.ndarray, " action"]:
        action = self._idle.copy()
        for number, (axis, bins) in enumerate(zip(self._controls.mouse, self._aimed_bins(), strict=True)):
            action[axis.entry] += bins
            self._aim[number] -= math.copysign(axis.radians[abs(bins) - 1], bins) if bins else 0
        if self.is_turn_based:
            codes = [self._pressed.popleft()]
        else:
            codes = [*self.held, *self._pressed]
            self._pressed.clear()
        for key in map(self._keys.__getitem__, codes):
            action[key.entry] = key.value
        return action

    def _aimed_bins(self) -> list[int]:
        """Returns, for each mouse axis, the largest step from the idle bin that does not overshoot."""
        return [
            int(np.sign(aim)) * sum(abs(aim) >= radians for radians in axis.radians)
            for axis, aim in zip(self._controls.mouse, self._aim.tolist(), strict=True)
        ]
