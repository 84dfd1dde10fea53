"""Models from Minari's data sets. Needs the `minari` extra."""

import dataclasses
from typing import Any

from align import fitting
from align.events import EventDefinition, cluster_deltas
from align.io.minari import read
from align.io.observations import EventFunction
from align.model import Model
from align.plumbing.minari import Source

__all__ = ["fit", "read"]


def fit(dataset: Source, events: EventFunction | None = None, **options: Any) -> Model:
    """`align.fit` on the episodes of a data set, with their returns.

    Nothing is downloaded and no code is run, so a data set whose metadata lacks a space is refused. Pictures that are
    stored as JPEG need an `events` function, because their changes differ from those of live pictures.

    Args:
        dataset: A loaded data set, its folder, or its id.
        events: From two consecutive observations to the event between them, or None. Without it, `Discrete`
            observations are the events; of any others the changes are clustered, and the model keeps the clusters.
        **options: As for `align.fit`.
    """
    demos = read(dataset, events)
    tables = [demo.states for demo in demos if demo.states is not None]
    clusters = cluster_deltas(tables, names=demos[0].features) if tables else None
    sequences = [clusters(demo.states) if clusters else demo.events for demo in demos]
    model = fitting.fit(sequences, [demo.episode_return for demo in demos], **options)
    return dataclasses.replace(model, definition=EventDefinition(clusters))
