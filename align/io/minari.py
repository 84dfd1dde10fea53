"""Episodes from Minari's data sets."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from align.errors import InputError
from align.events.plain import as_events
from align.io.episode import Episode
from align.io.observations import CURE, EventFunction, as_row, column_names, is_discrete
from align.limits import check_memory
from align.plumbing.checks import check_type
from align.plumbing.minari import Source, data_folder, observation_at, stored_episodes

if TYPE_CHECKING:
    import minari

DATASET_ID = re.compile(r"(?:[-\w]+/)*[-\w]+-v\d+")


def is_minari(path: Path) -> bool:
    """Whether `path` is a data set's folder, or no file and spelled like a data set's id."""
    return data_folder(path) is not None if path.exists() else bool(DATASET_ID.fullmatch(path.as_posix()))


def read(dataset: Source, events: EventFunction | None = None) -> list[Episode]:
    """The episodes of a Minari data set, each with the sum of its rewards as its return.

    Args:
        dataset: A loaded data set, its folder, or its id. Nothing is downloaded.
        events: From two consecutive observations to the event between them, or None. Without it, `Discrete`
            observations are the events, and any others become `states`, with a column for each of their numbers.
    """
    check_type("events", events, Callable | None, "a function of two consecutive observations")
    if not (episodes := [_episode(opened, stored, events) for opened, stored in stored_episodes(dataset)]):
        raise InputError("the Minari data set holds no episodes; give one that has some")
    return episodes


def _episode(dataset: "minari.MinariDataset", stored: "minari.EpisodeData", events: EventFunction | None) -> Episode:
    name, total = int(stored.id), float(np.sum(stored.rewards))
    observations = [observation_at(stored.observations, step) for step in range(len(stored) + 1)]
    if events is not None:
        found = map(events, observations, observations[1:])
        return Episode(name, as_events(event for event in found if event is not None), total)
    if is_discrete(observations[0]):
        return Episode(name, as_events(observations), total)
    if getattr(dataset.storage, "jpeg_encoding", False) and _has_pictures(dataset.observation_space):
        raise InputError(
            "Minari stored these pictures as JPEG, so their changes differ from those of live ones; "
            f"record with jpeg_encoding=False, or {CURE}"
        )
    check_memory(8 * as_row(observations[0]).nbytes * len(observations), "clustering these observations")
    return Episode(name, [], total, np.stack(list(map(as_row, observations))), column_names(observations[0]))


def _has_pictures(space: Any) -> bool:
    from minari.dataset.minari_storage import is_image_space

    parts = getattr(space, "spaces", ())
    return is_image_space(space) or any(map(_has_pictures, parts.values() if isinstance(parts, Mapping) else parts))
