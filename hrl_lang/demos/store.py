"""Demonstration sets on disk. `docs/formats.md` describes the files.

A set grows by whole shards, and its header is rewritten after each. If a writer dies between the two, the shard still
counts: readers take the listed shards, and then any files that continue their numbering.
"""

import contextlib
import itertools
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from hrl_lang import files
from hrl_lang.demos.demonstrations import Demonstrations, Episode, Player, Utterance, check_alike, layout
from hrl_lang.demos.frames import Frames, formats, from_columns
from hrl_lang.errors import InputError

VERSION = 1
HEADER = "demos.json"
ENVIRONMENT, SPACES = "environment", "spaces"  # Notes on a user's environment: its name, and `spaces.describe`.
ROBOT_FORMAT, ENTRY_NAMES = "robot_format", "entry_names"  # Notes on a set that was imported from a robot's files.
SHARD_BYTES = 2**26  # A shard ends with the episode that takes it past this size.
_WHAT, _EPISODES = "demonstration set", "episodes.json"
_LOCK, _LOCK_SECONDS = "demos.lock", 30


def save(folder: Path, shards: Iterable[Demonstrations], source: dict[str, Any]) -> None:
    save_together({folder: (shards, source)})


def save_together(sets: Mapping[Path, tuple[Iterable[Demonstrations], dict[str, Any]]]) -> None:
    """Writes new sets from their shards and notes. None is readable until all are complete; a retry replaces them."""
    with contextlib.ExitStack() as stack:
        headers = {folder: _write_unfinished(folder, *content, stack) for folder, content in sets.items()}
        for folder, header in headers.items():
            _write_header(folder, header)


def is_finished(folder: Path) -> bool:
    return (folder / HEADER).exists() and not _is_unfinished(folder)


def check_free(folder: Path) -> None:
    """Raises unless a new set can be written there."""
    if not _is_unfinished(folder):
        files.check_unused(folder, _WHAT, but=_LOCK)


def append(
    folder: Path, shard: Demonstrations, source: dict[str, Any], only_if: Callable[[], bool] = lambda: True
) -> None:
    """Adds episodes to the set in `folder`. If there is none it starts one, with `source` as its notes.

    Several processes may append to one set at once, and any of them may be killed at any moment. `only_if` is
    called under the set's lock.
    """
    with _appending(folder, source, shard.frames) as header:
        if not only_if():
            return
        header["shards"].append(_next_name(header["shards"]))
        write_shard(folder / header["shards"][-1], shard)
        # Readers find the shard even if this fails, and a caller who retried would add it twice.
        with contextlib.suppress(OSError):
            _write_header(folder, header)


def prepare(folder: Path, source: dict[str, Any], like: Frames) -> int:
    """Raises now what appending such frames would raise later, and starts an empty set if `folder` has none.

    Gives the number that the next shard will have.
    """
    with _appending(folder, source, like) as header:
        _write_header(folder, header)
        return _next_number(header["shards"])


def load(folder: Path) -> Demonstrations:
    if (paths := shard_paths(folder)) and (demos := Demonstrations.join(map(read_shard, paths))).episodes:
        return demos
    raise no_episodes(folder)


def no_episodes(folder: Path) -> InputError:
    return InputError(f"{folder} has no episodes yet; record some, or give another set.")


def shard_paths(folder: Path) -> list[Path]:
    return [folder / name for name in _read_header(folder)["shards"]]


def notes(folder: Path) -> dict[str, Any]:
    return _read_header(folder)["source"]


def shared_notes(*folders: Path) -> dict[str, Any]:
    """Returns the notes on observations and actions that all these sets have in common."""
    first, *others = map(notes, folders)
    known = (key for key in (SPACES, ROBOT_FORMAT, ENTRY_NAMES) if first.get(key))
    return {key: first[key] for key in known if all(other.get(key) == first[key] for other in others)}


def catalogue(paths: Iterable[Path]) -> dict[Path, list[Episode]]:
    """Returns the episodes of each readable shard, without their frames."""
    found = {}
    for path in paths:
        with contextlib.suppress(InputError), files.reading(path), zipfile.ZipFile(path) as archive:
            found[path] = episodes_from_json(archive.read(_EPISODES))
    return found


def _write_unfinished(
    folder: Path, shards: Iterable[Demonstrations], source: dict[str, Any], stack: contextlib.ExitStack
) -> dict[str, Any]:
    """Writes the shards, and gives the header that will finish the set. It stays locked until `stack` closes."""
    check_free(folder)
    if (first := next(shards := iter(shards), None)) is None:
        raise InputError(f"There are no episodes to write to {folder}; give one or more.")
    stack.enter_context(locked(folder, seconds=0))
    check_free(folder)  # Another writer may have come first.
    header = _new_header(source, first.frames)
    _write_header(folder, header | {"unfinished": True})
    for stale in folder.glob("shard-*.npz"):
        stale.unlink()
    for shard in itertools.chain([first], shards):
        check_alike([first, shard])
        header["shards"].append(_next_name(header["shards"]))
        write_shard(folder / header["shards"][-1], shard)
    return header


@contextlib.contextmanager
def locked(folder: Path, seconds: float = _LOCK_SECONDS) -> Iterator[None]:
    """Locks the set, as every change to its files must. The system frees the lock of a killed process."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(timeout=seconds)
    except filelock.Timeout:
        raise InputError(f"Another process is writing to {folder}; wait for it, or give another folder.") from None
    with lock:
        yield


@contextlib.contextmanager
def _appending(folder: Path, source: dict[str, Any], like: Frames) -> Iterator[dict[str, Any]]:
    """Locks the set, checks that it can take frames `like` these, and yields its header."""
    try:
        files.check_unused(folder, _WHAT)
    except InputError:
        # This is checked second, since another writer may be creating the set at this moment.
        if not any((folder / name).exists() for name in (_LOCK, HEADER)):
            raise
    with locked(folder):
        if not (folder / HEADER).exists():
            _write_header(folder, _new_header(source, like))
        header = _read_header(folder)
        # An empty set takes any columns, and a header of the first release does not list them.
        held = header["shards"] and (header["columns"] or layout(read_shard(folder / header["shards"][-1]).frames))
        if held and held != layout(like):
            raise InputError(f"{folder} holds another environment's episodes; give a new folder.")
        if header["shards"]:
            _check_environment(folder, header, source)
        kept = header["source"] if header["shards"] else source
        yield header | {"legend": like.LEGEND, "columns": layout(like), "source": kept}


def _check_environment(folder: Path, header: dict[str, Any], source: dict[str, Any]) -> None:
    """Raises if the set is from another environment. Two may have the same columns, as all of MiniGrid's do."""
    if name := source.get(ENVIRONMENT):
        shards = (one for file in reversed(header["shards"]) for one in catalogue([folder / file]).values())
        if (held := next((one.task for shard in shards for one in shard if one.task), name)) != name:
            raise InputError(
                f"{folder} holds episodes of {held}, not of {name}; give a new folder. `demos mix` joins sets."
            )
    if len({one[SPACES] for one in (header["source"], source) if SPACES in one}) > 1:
        raise InputError(f"{folder} holds another environment's episodes, with other spaces; give a new folder.")


def _new_header(source: dict[str, Any], like: Frames) -> dict[str, Any]:
    return {"legend": like.LEGEND, "columns": layout(like), "source": source, "shards": []}


def _is_unfinished(folder: Path) -> bool:
    with contextlib.suppress(InputError):
        return bool(_stored_header(folder).get("unfinished"))
    return False


def _stored_header(folder: Path) -> dict[str, Any]:
    return files.read_header(folder / HEADER, _WHAT, VERSION, "make one with `hrl-lang collect`")


def _read_header(folder: Path) -> dict[str, Any]:
    header = _stored_header(folder)
    if header.get("unfinished"):
        raise InputError(f"{folder} is incomplete, or is still being written; repeat the command that makes it.")
    with files.reading(folder / HEADER):
        if not any(header["legend"] == kind.LEGEND for kind in formats()):
            raise InputError(f"{folder} records other entities or actions than this world has; collect a new set.")
        names = [Path(name).name for name in header["shards"]]
        # A writer that was killed between a shard and the header left that shard whole, but unlisted.
        while (folder / (name := _next_name(names))).exists():
            names.append(name)
        return {
            "legend": header["legend"],
            "columns": header.get("columns"),
            "source": dict(header["source"]),
            "shards": names,
        }


def _write_header(folder: Path, header: dict[str, Any]) -> None:
    files.write_header(folder / HEADER, _WHAT, VERSION, header)


def _next_number(names: list[str]) -> int:
    """Returns the highest shard number plus 1. The count may be lower, if a damaged shard was taken off the list."""
    return 1 + max((int(match[1]) for name in names if (match := re.fullmatch(r"shard-(\d+)\.npz", name))), default=-1)


def _next_name(names: list[str]) -> str:
    return f"shard-{_next_number(names):05d}.npz"


def write_shard(path: Path, shard: Demonstrations) -> None:
    # `np.savez_compressed` has no level, and its default is several times slower for little gain.
    with files.atomic_write(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_EPISODES, episodes_to_json(shard.episodes))
        for name, column in shard.frames.columns().items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, column)


def read_shard(path: Path) -> Demonstrations:
    with files.reading(path), zipfile.ZipFile(path) as archive:
        episodes, columns = episodes_from_json(archive.read(_EPISODES)), {}
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as member:
                columns[name.removesuffix(".npy")] = np.lib.format.read_array(member)
        return Demonstrations(episodes, from_columns(columns, sum(episode.steps + 1 for episode in episodes)))


def episodes_to_json(episodes: Sequence[Episode]) -> str:
    return json.dumps(episodes, default=lambda record: {name: getattr(record, name) for name in record.__slots__})


def episodes_from_json(text: str | bytes) -> list[Episode]:
    return [_parse_episode(record) for record in json.loads(text)]


def _parse_episode(record: dict[str, Any]) -> Episode:
    players: dict[str, Any] = {role: files.checked(Player(**record[role])) for role in ("setter", "solver")}
    players["overruler"] = files.checked(Player(**record["overruler"])) if record.get("overruler") else None
    utterances = tuple(files.checked(Utterance(**said)) for said in record["utterances"])
    episode = Episode(
        record["task"],
        record["goal"],
        record["steps"],
        record["success"],
        **players,
        utterances=utterances,
        terminated=record.get("terminated"),
        native_actions=record.get("native_actions", False),
        is_stated=record.get("is_stated", bool(record["task"])),  # Imported episodes name no task.
        success_step=record.get("success_step"),
        missions=tuple((int(frame), str(text)) for frame, text in record.get("missions", ())),
        lossy=tuple(record.get("lossy", ())),
        driven=tuple(map(int, record.get("driven", ()))),
    )
    if files.checked(episode).steps < 0 or not all(0 <= said.step <= episode.steps for said in utterances):
        raise ValueError("an utterance lies outside its episode")
    if not 0 <= (episode.success_step or 0) <= episode.steps:
        raise ValueError("a success lies outside its episode")
    return episode
