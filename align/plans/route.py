"""One strategy of a plan, as a graph of steps, and how an episode departs from it."""

import collections
import dataclasses
import functools
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

# The cost relative to a missing step. It is small, because few demonstrations also show needless orders.
REVERSAL_COST = 0.1


class Check(NamedTuple):
    """What an episode did wrong, as indices into the steps of the strategy that it follows best."""

    missing: list[int]
    out_of_order: list[int]
    """The steps that came before one that they should follow."""
    score: float
    strategy: int = 0


@dataclasses.dataclass(frozen=True)
class Route:
    """One way to succeed."""

    steps: tuple[Hashable, ...]
    """The events, in a valid order. An event that is needed three times appears three times."""
    edges: tuple[tuple[int, int], ...]
    """Pairs `(i, j)` with `i < j`: `steps[i]` comes before `steps[j]`. Only the direct ones."""
    demonstrations: int = 0

    @functools.cached_property
    def before(self) -> Bool[np.ndarray, "steps steps"]:
        """Whether step `i` comes before step `j`, directly or not."""
        direct = np.zeros((len(self.steps),) * 2, bool)
        for edge in self.edges:
            direct[edge] = True
        return closure(direct)

    @functools.cached_property
    def occurrences(self) -> Int[np.ndarray, " steps"]:
        """Which occurrence of its event each step is, from 1."""
        return np.array([self.steps[: place + 1].count(step) for place, step in enumerate(self.steps)], np.int32)

    def check(
        self, events: Sequence[Hashable], undoes: Mapping[Hashable, Hashable], late: Collection[Hashable] = ()
    ) -> Check:
        """Returns the missing and out-of-order steps. A step that was repeated at the right time counts as in order."""
        times = self.standing(events, undoes, late)
        when: dict[int, int] = {}
        taken: dict[Hashable, int] = {}
        early, reversals = [], 0
        for place, step in enumerate(self.steps):
            free = [time for time in times[step] if time > taken.get(step, -1)]
            if not free:
                continue
            free = free[: max(1, len(free) - self.steps[place + 1 :].count(step))]  # Leave some for the later steps.
            earlier = [when[other] for other in self._nearest_before(place, when)]
            when[place] = taken[step] = next((time for time in free if time > max(earlier, default=-1)), free[0])
            if reversed_edges := sum(time > when[place] for time in earlier):
                early.append(place)
                reversals += reversed_edges
        missing = [place for place in range(len(self.steps)) if place not in when]
        return Check(missing, early, len(when) - REVERSAL_COST * reversals)

    def _nearest_before(self, place: int, present: Mapping[int, int]) -> list[int]:
        """The step's direct predecessors once the missing steps are taken out, so that a gap hides no reversal."""
        if all(other in present for other in self._predecessors[place]):
            return self._predecessors[place]
        earlier = [other for other in present if self.before[other, place]]
        return [other for other in earlier if not self.before[other, earlier].any()]

    @functools.cached_property
    def _predecessors(self) -> list[list[int]]:
        return [[i for i, j in self.edges if j == place] for place in range(len(self.steps))]

    def standing(
        self, events: Sequence[Hashable], undoes: Mapping[Hashable, Hashable], late: Collection[Hashable] = ()
    ) -> dict[Hashable, list[int]]:
        """Returns the times of each event, without those that were undone.

        Once a later step has used a step, only the events in `late` can still undo it.
        """
        times: dict[Hashable, list[int]] = collections.defaultdict(list)
        for time, event in enumerate(events):
            times[event].append(time)
            if event in undoes and (own := times[undoes[event]]):
                places = [place for place, step in enumerate(self.steps) if step == undoes[event]]
                later = {self.steps[j] for i, j in self.edges if i in places[len(own) - 1 : len(own)]}
                if event in late or later.isdisjoint(events[own[-1] + 1 : time]):
                    own.pop()
        return times


def closure(order: Bool[np.ndarray, "steps steps"]) -> Bool[np.ndarray, "steps steps"]:
    """The transitive closure of an order whose pairs all point forward."""
    closed = order.copy()
    for place in range(len(closed)):
        closed[:, place] |= closed[:, np.flatnonzero(order[:, place])].any(axis=1)
    return closed


def direct_edges(closed: Bool[np.ndarray, "steps steps"]) -> tuple[tuple[int, int], ...]:
    """The pairs of a closed order that no other step stands between."""
    paths = closed.astype(np.float32)
    return tuple((i, j) for i, j in np.argwhere(closed & (paths @ paths == 0)).tolist())
