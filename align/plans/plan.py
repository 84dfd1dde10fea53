"""A plan, which checks episodes and rewards their steps."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Hashable, Iterable, Sequence

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from align.dp.prefix import as_ids
from align.errors import InputError, shown
from align.events import EventDefinition
from align.events.plain import as_events, in_order
from align.io import stored_plan
from align.plans.route import Check, Route
from align.plans.tracker import EventId, Flags, Progress, Reward, Tracker
from align.plumbing.checks import check_path
from align.redistribution import Redistribution


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, repr=False)
class Plan(Redistribution):
    """What `fit_plan` learns. Pass it to jitted functions, or close over it.

    `score` and `check` take events. `step` takes the ids that `encode` gives. It works under `jit`, `vmap` and `scan`,
    and it runs in NumPy alone if no argument is a JAX array.

    Each step pays the same once the steps before it are done, and together they pay `total`. An event that comes early
    is paid when its turn comes, unless `counts_early` is false. A step that is undone gives its pay back, so no loop
    earns anything. With several `strategies`, the one that is furthest along counts.

    `line`, `steps`, `edges`, `undoes`, `init`, `ready`, `done`, `happened` and `save` are public too.
    """

    strategies: tuple[Route, ...]
    """Largest first."""
    alphabet: tuple[Hashable, ...]
    """The events. An event's id is its index here."""
    undoing: tuple[tuple[Hashable, Hashable], ...] = ()
    """The items of `undoes`."""
    total: float = 1.0
    """What all the steps pay together."""
    counts_early: bool = True
    """Whether an event that comes early counts when its turn comes, or has to happen again."""
    definition: EventDefinition = dataclasses.field(default_factory=EventDefinition)
    """How the command line turns a file's steps into events. No method here applies it."""
    undoing_late: tuple[Hashable, ...] = ()
    """The undoing events that `check` counts even after the next step is done."""

    @classmethod
    def line(
        cls, steps: Iterable[Hashable], alphabet: Iterable[Hashable] | None = None, counts_early: bool = True
    ) -> "Plan":
        """Steps that come one after the other, and that nothing is known to undo."""
        given = tuple(as_events(steps))
        known = in_order(given) if alphabet is None else tuple(as_events(alphabet))
        if not given or not set(given) <= set(known):
            raise InputError(f"the steps are {shown(given)}; give at least one, and only events of the alphabet")
        return cls((Route(given, tuple(itertools.pairwise(range(len(given))))),), known, counts_early=counts_early)

    def __repr__(self) -> str:
        return f"Plan(steps={len(self.steps)}, edges={len(self.edges)}, strategies={len(self.strategies)})"

    @property
    def steps(self) -> list[Hashable]:
        """The largest strategy's events, in a valid order. An event that is needed three times appears three times."""
        return list(self.strategies[0].steps)

    @property
    def edges(self) -> list[tuple[int, int]]:
        """Pairs `(i, j)`: `steps[i]` comes before `steps[j]`. Only the direct ones."""
        return list(self.strategies[0].edges)

    @property
    def undoes(self) -> dict[Hashable, Hashable]:
        """For each undoing event, the event that it undoes."""
        return dict(self.undoing)

    def check(self, events: Iterable[Hashable]) -> Check:
        """What is missing or out of order, by the strategy that the episode follows best."""
        known = [self.alphabet[event] for event in self.encode(events).tolist() if event >= 0]
        checks = []
        for number, route in enumerate(self.strategies):
            check = route.check(known, self.undoes, self.undoing_late)
            checks.append(check._replace(score=check.score / len(route.steps), strategy=number))
        return max(checks, key=lambda check: check.score)

    def score(self, events: Iterable[Hashable]) -> float:
        """The share of the steps that the episode has, less a little for each reversed edge; 1 at best."""
        return self.check(events).score

    def init(self) -> Progress:
        """The carry at the start of an episode."""
        return self._tracker.init()

    def step(self, carry: Progress, event_id: EventId, reverse_id: EventId = -1) -> tuple[Progress, Reward]:
        """The next carry and this event's reward. A negative id is no event.

        Args:
            carry: From `init` or `step`.
            event_id: What happened.
            reverse_id: The event that the same change would be if it ran backwards. If that is the latest step, and
                the change makes no progress, the step's pay is taken back until it or a later step is done.
        """
        if not isinstance(carry, Progress) or carry.counts.shape != self._tracker.events.shape:
            raise InputError(f"the carry is {shown(carry)}; give what this plan's init or step returned")
        return self._tracker.step(carry, _as_id(event_id), _as_id(reverse_id))

    def ready(self, carry: Progress, strategy: int = 0) -> Flags:
        """Returns which of `steps` are due: they are not done, and no earlier step is left to do."""
        return self._tracker.ready(carry)[self._places(strategy)]

    def done(self, carry: Progress, strategy: int = 0) -> Flags:
        """Which of `steps` have been paid, and not undone."""
        return (carry.done & ~carry.lapsed)[self._places(strategy)]

    def happened(self, carry: Progress, strategy: int = 0) -> Flags:
        """Which of `steps` have happened, in their turn or early."""
        return (carry.counts >= self._tracker.occurrences)[self._places(strategy)]

    def after(self, counts: Int[Array | np.ndarray, " alphabet"]) -> Progress:
        """The carry once each event has happened so many times, and nothing was undone."""
        return self._tracker.after(counts[self._tracker.events])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the plan as versioned JSON, atomically."""
        stored_plan.FORMAT.write(check_path("path", path), stored_plan.to_json(self))

    def _places(self, strategy: int) -> slice:
        if strategy not in range(len(self.strategies)):
            raise InputError(f"strategy is {shown(strategy)}; give a number below {len(self.strategies)}")
        start = sum(len(route.steps) for route in self.strategies[:strategy])
        return slice(start, start + len(self.strategies[strategy].steps))

    @functools.cached_property
    def _tracker(self) -> Tracker:
        return Tracker(self.strategies, self._ids, self.undoing, self.counts_early, self.total)

    def _prefix_scores(self, episodes: Sequence[Int[np.ndarray, " _T"]]) -> list[Float[np.ndarray, " T+1"]]:
        scores = []
        for events in episodes:
            carry, rewards = self.init(), [0.0]
            for event in events.tolist():
                carry, reward = self.step(carry, event)
                rewards.append(float(reward))
            scores.append(np.cumsum(rewards))
        return scores


def _as_id(event_id: EventId) -> EventId:
    """Checks an event id. Python and NumPy integers become `int`, so that they stay on the host."""
    on_host = isinstance(event_id, int | np.integer | np.ndarray) and np.asarray(event_id).dtype.kind in "iu"
    return int(event_id) if on_host and np.ndim(event_id) == 0 else as_ids(event_id, single=True)
