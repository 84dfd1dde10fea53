"""Tracks an episode's progress through a plan. The same code runs in JAX for JAX arrays, and in NumPy otherwise."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy.linalg import block_diag

from align.plans.route import Route

Flags = Bool[Array | np.ndarray, " steps"]
Counts = Int[Array | np.ndarray, " steps"]
EventId = Int[Array | np.ndarray, ""] | int
Reward = Float[Array | np.ndarray, ""]

MAX_UNITS = 2**20


class Progress(NamedTuple):
    """A plan's carry. The steps of all its strategies are concatenated."""

    counts: Counts
    """How often each step's event has happened, less how often it was undone."""
    done: Flags
    lapsed: Flags
    """Done, but since reversed by an event that the plan does not know to undo it."""


class Tracker:
    """Rewards the change in the share of steps that are done and not undone, in the strategy that is furthest along."""

    def __init__(
        self,
        routes: Sequence[Route],
        ids: Mapping[Hashable, int],
        undoes: Sequence[tuple[Hashable, Hashable]],
        counts_early: bool,
        total: float,
    ) -> None:
        self.events = np.array([ids[step] for route in routes for step in route.steps], np.int32)
        self.occurrences = np.concatenate([route.occurrences for route in routes])
        self._before = block_diag(*(route.before for route in routes))
        self._member = block_diag(*(np.ones((1, len(route.steps)), bool) for route in routes))
        self._same = np.equal.outer(self.events, self.events) & (self._member.T @ self._member)
        self._same_before = np.triu(self._same, 1)
        self._undone_by = np.full(len(ids) + 1, -1, np.int32)  # The last is for no event.
        for event, step in undoes:
            self._undone_by[ids[event]] = ids[step]
        # Progress is counted in integer units, so that the rewards of a loop sum to exactly zero.
        self._lengths = self._member.sum(axis=1, dtype=np.int32)
        self._units = min(math.lcm(*self._lengths.tolist()), MAX_UNITS)
        self._counts_early, self._total = counts_early, total

    def init(self) -> Progress:
        return self.after(np.zeros_like(self.events))

    def after(self, counts: Counts) -> Progress:
        """The progress of an episode in which nothing was undone."""
        nothing = np.zeros(len(self.events), bool)
        return Progress(counts, self._done(counts, nothing), nothing)

    def step(self, progress: Progress, event: EventId, reverse: EventId) -> tuple[Progress, Reward]:
        xp = _library(*progress, event, reverse)
        counts, done_tm1, lapsed = progress
        own = xp.equal(self.events, event)
        known = (event >= 0) & (event < len(self._undone_by))
        undone = xp.equal(self.events, xp.asarray(self._undone_by)[xp.where(known, event, -1)])

        # Doing a lapsed step again restores it, and is not one more occurrence.
        restored = own & lapsed & ~(lapsed @ self._same_before)
        counted = own & ~(restored @ self._same)
        if not self._counts_early:
            counted &= (own & self.ready(progress)) @ self._same
        advanced = restored.any() | (counted & (counts < self.occurrences)).any()
        counts = xp.maximum(counts + counted - undone, 0)
        done = self._done(counts, done_tm1)
        # Doing a later step shows that the lapsed steps before it were not undone after all.
        lapsed = lapsed & done & ~restored & ~(self._before @ (restored | (done & ~done_tm1)))

        standing = done & ~lapsed
        latest = standing & ~(self._before @ standing)
        lapsed |= latest & xp.equal(self.events, reverse) & ~(advanced | undone.any() | (reverse == event))

        after = Progress(counts, done, lapsed)
        gain = xp.asarray(self._units_done(after) - self._units_done(progress), np.float32)
        return after, gain / np.float32(self._units) * np.float32(self._total)

    def ready(self, progress: Progress) -> Flags:
        """Returns the steps that would be rewarded now, except those that precede a step that is already done."""
        standing = progress.done & ~progress.lapsed
        pending = ~(standing | (self._before @ standing))
        return pending & ~(pending @ self._before)

    def _done(self, counts: Counts, done_tm1: Flags) -> Flags:
        """Returns which steps are done.

        A step is done once it has happened, and each earlier step has either happened or precedes a step that is done.
        """
        happened = counts >= self.occurrences
        kept = happened & done_tm1
        blocking = ~(happened | (self._before @ kept))
        return kept | (happened & ~(blocking @ self._before))

    def _units_done(self, progress: Progress) -> Any:
        standing = (progress.done & ~progress.lapsed).astype(np.int32)
        return (self._member.astype(np.int32) @ standing * self._units // self._lengths).max()


def _library(*values: object) -> Any:
    return jnp if any(isinstance(value, jax.Array) for value in values) else np
