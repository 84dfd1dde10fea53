"""Opens Minari's data sets, without running anything that they name."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from align.errors import InputError, shown
from align.plumbing.extras import needs_extra

if TYPE_CHECKING:
    import minari

Source: TypeAlias = "minari.MinariDataset | str | os.PathLike[str]"


def stored_episodes(dataset: Source) -> Iterator[tuple["minari.MinariDataset", "minari.EpisodeData"]]:
    """Each episode, beside the opened data set that has its spaces."""
    with needs_extra("minari"):
        import h5py  # noqa: F401  Minari's default storage, which it does not install by itself.
        import minari

    if not isinstance(dataset, minari.MinariDataset | str | os.PathLike):
        raise InputError(f"expected a Minari data set, its folder or its id, not {shown(dataset)}")
    try:
        opened = dataset if isinstance(dataset, minari.MinariDataset) else _open(Path(dataset))
        yield from ((opened, episode) for episode in opened)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Each kind of storage raises its own.
        raise InputError(f"Minari cannot read {dataset} ({shown(str(error), 160)}); restore it from a copy") from error


def data_folder(folder: Path) -> Path | None:
    """The folder with a data set's metadata: `folder` itself, or the `data` in it."""
    for data in folder / "data", folder:
        if (metadata := data / "metadata.json").is_file() and b'"minari_version"' in metadata.read_bytes():
            return data
    return None


def observation_at(observations: Any, step: int) -> Any:
    """Returns the observation at `step`. Minari stores a dict of sequences, not a sequence of dicts."""
    if isinstance(observations, Mapping):
        return {key: observation_at(part, step) for key, part in observations.items()}
    if isinstance(observations, tuple):
        return tuple(observation_at(part, step) for part in observations)
    return observations[step]


def _open(path: Path) -> "minari.MinariDataset":
    import minari
    from minari.dataset.minari_storage import MinariStorage
    from minari.storage import get_dataset_path

    if not (data := data_folder(path) or data_folder(get_dataset_path(path.as_posix()))):
        cure = f"check the path, or run `minari download {path}`"
        raise InputError(f"{path} is not a Minari data set on this machine; {cure}")
    metadata = MinariStorage.read_raw_metadata(data)
    for space in "observation_space", "action_space":
        if not isinstance(metadata.get(space), str):
            raise InputError(
                f"{data / 'metadata.json'} has no {space}, and Minari would run the code that its env_spec names to "
                "find it; add the space to that file"
            )
    return minari.MinariDataset(data)
