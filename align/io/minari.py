"""Minari's data sets."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from align.errors import InputError, shown
from align.events.plain import as_events
from align.extras import needs_extra
from align.io.episode import Episode
from align.io.observations import EventFunction, as_row, column_names, is_discrete
from align.limits import check_memory

if TYPE_CHECKING:
    import minari

Source: TypeAlias = "minari.MinariDataset | str | os.PathLike[str]"

DATASET_ID = re.compile(r"(?:[-\w]+/)*[-\w]+-v\d+")


def is_minari(path: Path) -> bool:
    """Whether `path` is a data set's folder, or no file and spelled like a data set's id."""
    return _data_folder(path) is not None if path.exists() else bool(DATASET_ID.fullmatch(path.as_posix()))


def read(dataset: Source, events: EventFunction | None = None) -> list[Episode]:
    """The episodes of a Minari data set, each with the sum of its rewards as its return.

    Args:
        dataset: A loaded data set, its folder, or its id. Nothing is downloaded.
        events: From two consecutive observations to the event between them, or None. Without it, `Discrete`
            observations are the events, and any others become `states`, with a column for each of their numbers.
    """
    if not (episodes := [_episode(stored, events) for _, stored in stored_episodes(dataset)]):
        raise InputError("the Minari data set holds no episodes; give one that has some")
    return episodes


def _data_folder(folder: Path) -> Path | None:
    for data in folder / "data", folder:
        if (metadata := data / "metadata.json").is_file() and b'"minari_version"' in metadata.read_bytes():
            return data
    return None


def stored_episodes(dataset: Source) -> Iterator[tuple["minari.MinariDataset", "minari.EpisodeData"]]:
    """Each episode, beside the opened data set that has its spaces."""
    with needs_extra("minari"):
        import h5py  # noqa: F401  Minari's default storage, which it does not install by itself.
        import minari

    if not isinstance(dataset, minari.MinariDataset | str | os.PathLike):
        raise InputError(f"expected a Minari data set, its folder or its id, not {shown(dataset)}")
    try:
        opened = dataset if isinstance(dataset, minari.MinariDataset) else minari.MinariDataset(_find(Path(dataset)))
        yield from ((opened, episode) for episode in opened)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Each kind of storage raises its own.
        raise InputError(f"Minari cannot read {dataset} ({shown(str(error), 160)}); restore it from a copy") from error


def _find(path: Path) -> Path:
    from minari.storage import get_dataset_path

    if data := _data_folder(path) or _data_folder(get_dataset_path(path.as_posix())):
        return data
    raise InputError(f"{path} is no Minari data set on this machine; check the path, or run `minari download {path}`")


def _episode(stored: "minari.EpisodeData", events: EventFunction | None) -> Episode:
    name, total = int(stored.id), float(np.sum(stored.rewards))
    observations = [observation_at(stored.observations, step) for step in range(len(stored) + 1)]
    if events is not None:
        found = map(events, observations, observations[1:])
        return Episode(name, as_events(event for event in found if event is not None), total)
    if is_discrete(observations[0]):
        return Episode(name, as_events(observations), total)
    check_memory(8 * as_row(observations[0]).nbytes * len(observations), "clustering these observations")
    return Episode(name, [], total, np.stack(list(map(as_row, observations))), column_names(observations[0]))


def observation_at(observations: Any, step: int) -> Any:
    """Minari keeps time innermost: a dict of sequences, not a sequence of dicts."""
    if isinstance(observations, Mapping):
        return {key: observation_at(part, step) for key, part in observations.items()}
    if isinstance(observations, tuple):
        return tuple(observation_at(part, step) for part in observations)
    return observations[step]
