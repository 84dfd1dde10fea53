"""An event definition as JSON, for the files of models and of plans."""

import dataclasses
from typing import Any

import numpy as np

from align.events import DeltaEvents, EventDefinition, FeatureEvents, StateEvents
from align.io.values import event_from_json, event_to_json, finite, require

CLUSTER_KINDS: dict[str, Any] = {"states": StateEvents, "features": FeatureEvents, "deltas": DeltaEvents}
ARRAY_TYPES = {"labels": np.int32, "counted": bool}


def definition_to_json(definition: EventDefinition) -> dict[str, Any]:
    return {"collapse_repeats": definition.collapse, "clusters": _clusters_to_json(definition.clusters)}


def definition_from_json(document: dict[str, Any]) -> EventDefinition:
    return EventDefinition(_clusters(document["clusters"]), bool(document["collapse_repeats"]))


def _clusters_to_json(clusters: Any) -> dict[str, Any] | None:
    if clusters is None:
        return None
    stored: dict[str, Any] = {"kind": next(kind for kind, cls in CLUSTER_KINDS.items() if isinstance(clusters, cls))}
    for field in dataclasses.fields(clusters):
        value = getattr(clusters, field.name)
        stored[field.name] = event_to_json(value) if field.metadata.get("static") else np.asarray(value).tolist()
    return stored


def _clusters(stored: dict[str, Any] | None) -> Any:
    if stored is None:
        return None
    cls = CLUSTER_KINDS[stored["kind"]]
    clusters = cls(
        **{
            field.name: tuple(map(event_from_json, stored[field.name]))
            if field.metadata.get("static")
            else finite(stored[field.name], ARRAY_TYPES.get(field.name, np.float32))
            for field in dataclasses.fields(cls)
        }
    )
    known = len(clusters.states if cls is StateEvents else clusters.prototypes) + (cls is not FeatureEvents)
    require(clusters.labels.shape == (known,) and clusters.labels.max() < len(clusters.names), "bad cluster labels")
    if cls is not StateEvents:
        clusters.label(np.zeros((2, clusters.prototypes.shape[1])))  # Raises if the shapes disagree.
    return clusters
