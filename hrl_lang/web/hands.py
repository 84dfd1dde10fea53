"""Turns a person's keys and mouse, which change at any time, into one action a step."""

import math

import numpy as np
from jaxtyping import Int

from hrl_lang.envs.keygate import actions

_TURN, _LOOK = (actions.Controls._fields.index(name) for name in ("turn", "look"))
# The avatar turns slower than a mouse can, and should not spin on for long after the mouse has stopped.
_MAX_AIM = math.radians(60)


class Hands:
    def __init__(self) -> None:
        self._held, self._tapped = np.zeros_like(actions.IDLE), np.zeros_like(actions.IDLE)
        self._aim = np.zeros(2)  # The turn and the look that the mouse has asked for, and not yet got.

    def hold(self, notches: list[int]) -> None:
        """A key that goes down and up between two steps still counts for one."""
        held = np.array(notches, np.int32)
        self._tapped = np.where((held != self._held) & (held != 0), held, self._tapped)
        self._held = held

    def aim(self, turn: float, look: float) -> None:
        self._aim = np.clip(self._aim + np.array([turn, look]), -_MAX_AIM, _MAX_AIM)

    @property
    def busy(self) -> bool:
        return bool(self._held.any() or self._tapped.any() or self._aimed().any())

    def take(self) -> Int[np.ndarray, "10"]:
        aimed = self._aimed()
        turn = actions.FAST_TURN if abs(aimed[_TURN]) == 2 else actions.FINE_TURN
        self._aim -= np.sign(aimed[[_TURN, _LOOK]]) * np.array([turn, actions.LOOK_STEP])
        keyed = np.where(self._tapped != 0, self._tapped, self._held)
        self._tapped = np.zeros_like(keyed)
        return np.where(keyed != 0, keyed, aimed) + actions.IDLE

    def _aimed(self) -> Int[np.ndarray, "10"]:
        (turn, look), notches = np.abs(self._aim), np.zeros_like(actions.IDLE)
        sizes = [int(turn >= actions.FINE_TURN) + int(turn >= actions.FAST_TURN), int(look >= actions.LOOK_STEP)]
        notches[[_TURN, _LOOK]] = np.sign(self._aim) * sizes
        return notches
