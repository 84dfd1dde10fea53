"""What a profile, a plan and RUDDER's LSTM share: rewards are the differences of an episode's prefix scores."""

import abc
import functools
import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from align.errors import InputError, shown
from align.events.plain import as_events, as_list, spelling
from align.returns import as_returns


class Redistribution(abc.ABC):
    """The methods that take events and run from Python."""

    alphabet: tuple[Hashable, ...]

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Returns the immutable model itself. Gymnasium copies wrapper arguments, and a JAX copy hangs after a fork."""
        return self

    def encode(self, events: Iterable[Hashable]) -> Int[np.ndarray, " T"]:
        """The events' ids; -1, which scores nothing, for those that no fitted episode had.

        An event is also found by its text, so 7 finds the "7" of a CSV file.
        """
        return self._encode_all([events])[0]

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
        episodes = as_list(episodes, "episodes")
        totals = as_returns(returns, len(episodes))
        scores = self._prefix_scores(self._encode_all(episodes))
        rewards = [self._reward_per_score * np.diff(prefixes) + 0.0 for prefixes in scores]  # No -0.0.
        return [np.append(paid, total - paid.sum()) for paid, total in zip(rewards, totals, strict=True)]

    def _encode_all(self, episodes: Sequence[Iterable[Hashable]]) -> list[Int[np.ndarray, " _T"]]:
        """Encodes the episodes. Raises if all events are of another kind than the model's, and so could never score."""
        for text in (one for one in episodes if isinstance(one, str | bytes) and not self._has_letters):
            raise InputError(f"{shown(text)} would be read letter by letter; give a list, such as [{shown(text)}]")
        given = list(map(as_events, episodes))
        distinct = dict.fromkeys(itertools.chain(*given))
        ids = {one: self._ids.get(one, self._ids_by_spelling.get(spelling(one), -1)) for one in distinct}
        if ids and max(ids.values()) < 0 and self._kinds.isdisjoint(map(_kind, ids)):
            raise InputError(
                f"got {_kind(first := next(iter(ids)))} such as {shown(first)}, but the model's events are like "
                f"{shown(self.alphabet[0])}; give those, or pass ids to `rewards` or `step`"
            )
        return [np.array([ids[event] for event in events], np.int32) for events in given]

    @functools.cached_property
    def _ids(self) -> dict[Hashable, int]:
        return {event: number for number, event in enumerate(self.alphabet)}

    @functools.cached_property
    def _ids_by_spelling(self) -> dict[str, int]:
        return {spelling(event): number for number, event in enumerate(self.alphabet)}

    @functools.cached_property
    def _kinds(self) -> set[str]:
        return set(map(_kind, self.alphabet))

    @functools.cached_property
    def _has_letters(self) -> bool:
        return all(isinstance(event, str) and len(event) == 1 for event in self.alphabet)

    @property
    def _reward_per_score(self) -> float:
        return 1.0

    @abc.abstractmethod
    def _prefix_scores(self, episodes: Sequence[Int[np.ndarray, " _T"]]) -> list[Float[np.ndarray, " T+1"]]:
        """Each episode's scores, from the empty prefix on."""


def _kind(event: Hashable) -> str:
    return "numbers" if spelling(event).lstrip("-").isdecimal() else "tuples" if isinstance(event, tuple) else "names"
