"""Step 1: events from states, for episodes that do not come with their own."""

from align.events.definition import EventDefinition, collapse_repeats
from align.events.deltas import DeltaEvents, cluster_deltas
from align.events.successor import (
    FeatureEvents,
    StateEvents,
    cluster_features,
    cluster_states,
    successor_representation,
)

__all__ = [
    "DeltaEvents",
    "EventDefinition",
    "FeatureEvents",
    "StateEvents",
    "cluster_deltas",
    "cluster_features",
    "cluster_states",
    "collapse_repeats",
    "successor_representation",
]
