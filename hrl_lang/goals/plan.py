"""A plan: goals as steps, their order, the routes through them, and what each step needs."""

import dataclasses
import functools
from collections.abc import Hashable, Sequence

import numpy as np
from jaxtyping import Bool, Int

import align
from hrl_lang.goals.goals import Goal

Wordings = tuple[tuple[int, str], ...]  # Pairs of a step and a further text for it, from the user.


@dataclasses.dataclass(frozen=True)
class Plan:
    goals: tuple[Goal, ...]  # Its steps, in an order that works.
    edges: tuple[tuple[int, int], ...]  # Pairs (i, j) with i < j: step i comes before step j, in a route with both.
    routes: tuple[tuple[int, ...], ...]  # The steps of each way to succeed.
    # Triples (route, i, j): in that route, what step i achieved must still hold for step j to be done.
    needs: tuple[tuple[int, int, int], ...] = ()
    task_return: float = 1.0  # The mean absolute return of the demonstrations.
    wordings: Wordings = dataclasses.field(default=(), repr=False)  # Left out of the checksum of a run's plan.

    @property
    def sentences(self) -> tuple[str, ...]:
        return tuple(goal.sentence for goal in self.goals)

    @property
    def events(self) -> list[Hashable]:
        return list(dict.fromkeys(goal.event for goal in self.goals))

    @property
    def event_of(self) -> Int[np.ndarray, " steps"]:
        """Each step's place in `events`."""
        events = self.events
        return np.array([events.index(goal.event) for goal in self.goals])

    @property
    def has_only_flags(self) -> bool:
        """Whether it has several steps and no thresholds, so that nothing shows how near a step is."""
        return len(self.goals) > 1 and not any(goal.is_threshold for goal in self.goals)

    @property
    def is_reversal(self) -> Bool[np.ndarray, " steps"]:
        """Marks the steps that reverse an earlier one, such as putting a key down."""
        first = {goal.reading: goal.test for goal in reversed(self.goals)}
        return np.array([goal.test != first[goal.reading] for goal in self.goals])

    @property
    def is_observable(self) -> Bool[np.ndarray, " steps"]:
        """Marks the steps that one observation can verify: an event's first, and the next while their targets rise."""
        climbing, targets = [], dict[Hashable, float]()
        for goal in self.goals:
            climbing.append(goal.target > targets.get(goal.event, -np.inf) and not goal.reading.is_momentary)
            targets[goal.event] = goal.target if climbing[-1] else np.inf
        return np.array(climbing)

    @functools.cached_property
    def order(self) -> align.Plan:
        """Its routes, in which each step is an event of its own, named by its sentence."""
        routes = []
        for steps in self.routes:
            edges = tuple((steps.index(i), steps.index(j)) for i, j in self.edges if i in steps and j in steps)
            routes.append(align.Route(tuple(self.sentences[step] for step in steps), edges))
        return align.Plan(tuple(routes), self.sentences)

    @functools.cached_property
    def before(self) -> Bool[np.ndarray, "routes steps steps"]:
        """Whether step i comes before step j in a route, directly or not."""
        before = np.zeros((len(self.routes), len(self.goals), len(self.goals)), bool)
        for table, steps, route in zip(before, self.routes, self.order.strategies, strict=True):
            table[np.ix_(steps, steps)] = route.before
        return before

    def renamed(self, sentences: Sequence[str]) -> "Plan":
        goals = tuple(goal._replace(sentence=sentence) for goal, sentence in zip(self.goals, sentences, strict=True))
        return dataclasses.replace(self, goals=goals)
