"""The event definition (step 1 of Align-RUDDER), as a value that is stored with a model."""

import dataclasses
import itertools
from collections.abc import Hashable, Iterable
from typing import Any

import jax

from align.events.deltas import DeltaEvents
from align.events.plain import as_events
from align.events.successor import FeatureEvents, StateEvents


def collapse_repeats(events: Iterable[Hashable]) -> list[Hashable]:
    """Keeps the first of each run of one event."""
    return [event for event, _ in itertools.groupby(as_events(events))]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EventDefinition:
    """Turns an episode's steps into events: through `clusters` if there are any, then collapsing repeats if asked.

    All clusters map a trajectory to its events when they are called, and `numbered_as(model.alphabet)` makes their
    `ids` those of a model.
    """

    clusters: StateEvents | FeatureEvents | DeltaEvents | None = None
    collapse: bool = dataclasses.field(default=False, metadata={"static": True})

    def __call__(self, steps: Any) -> dict[int, Hashable]:
        """The events, keyed by the step at which each happens."""
        if (clusters := self.clusters) is None:
            events = list(enumerate(as_events(steps)))
        else:
            events = [(step, clusters.names[label]) for step, label in enumerate(clusters.label(steps)) if label >= 0]
        if self.collapse:
            events = [next(run) for _, run in itertools.groupby(events, key=lambda timed: timed[1])]
        return dict(events)
