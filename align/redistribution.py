"""What a profile and RUDDER's LSTM share: rewards are the differences of an episode's prefix scores."""

import abc
import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from align.errors import InputError, shown
from align.events.plain import as_events

MAX_RETURN = 1e30  # Streamed rewards are float32.


class Redistribution(abc.ABC):
    """The methods that take events and run from Python."""

    alphabet: tuple[Hashable, ...]

    def encode(self, events: Iterable[Hashable]) -> Int[np.ndarray, " T"]:
        """The events' ids; -1, which scores nothing, for those that no fitted episode had."""
        return np.array([self._ids.get(event, -1) for event in as_events(events)], np.int32)

    def score(self, events: Iterable[Hashable]) -> float:
        """The episode's best score over the profiles, before scaling; or the return that the LSTM predicts for it."""
        return float(self._prefix_scores([self.encode(events)])[0][-1])

    def redistribute(self, events: Iterable[Hashable], episode_return: float) -> Float[np.ndarray, " T+1"]:
        """One reward per event, each from the past alone, then the correction that makes them sum to the return."""
        return self.redistribute_all([events], [episode_return])[0]

    def redistribute_all(
        self, episodes: Sequence[Iterable[Hashable]], returns: Sequence[float]
    ) -> list[Float[np.ndarray, " T+1"]]:
        """`redistribute` for many episodes of any lengths, scored in batches."""
        totals = as_returns(returns, len(episodes))
        scores = self._prefix_scores([self.encode(events) for events in episodes])
        rewards = [self._reward_per_score * np.diff(prefixes) + 0.0 for prefixes in scores]  # No -0.0.
        return [np.append(paid, total - paid.sum()) for paid, total in zip(rewards, totals, strict=True)]

    @functools.cached_property
    def _ids(self) -> dict[Hashable, int]:
        return {event: number for number, event in enumerate(self.alphabet)}

    @property
    def _reward_per_score(self) -> float:
        return 1.0

    @abc.abstractmethod
    def _prefix_scores(self, episodes: Sequence[Int[np.ndarray, " _T"]]) -> list[Float[np.ndarray, " T+1"]]:
        """Each episode's scores, from the empty prefix on."""


def as_returns(returns: Any, episodes: int) -> Float[np.ndarray, " episodes"]:
    """Checks that there is one finite number per episode."""
    if isinstance(returns, str | bytes | Mapping | set):  # These would give digits, keys, or any order.
        raise InputError(f"returns must be a list in the episodes' order, not {shown(returns)}")
    try:
        values = np.asarray(list(returns), np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"returns must be one number per episode, not {shown(returns)}") from None
    if values.shape != (episodes,):
        raise InputError(f"got returns of shape {values.shape} for {episodes} episodes; give one number for each")
    for index in np.flatnonzero(~(np.abs(values) <= MAX_RETURN))[:1]:
        raise InputError(f"the return at index {index} is {values[index]}; give a number within +-{MAX_RETURN:g}")
    return values
