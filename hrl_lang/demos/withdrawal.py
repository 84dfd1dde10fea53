"""Removes a person from a set in place, while servers record into it and others read it.

Each shard of theirs is replaced, atomically, by one with the rest of its episodes, even if that is none. The header
does not change, so at every moment the set opens and has everyone else's episodes.
"""

import contextlib
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from align.plumbing.atomic import PARTIAL_SUFFIX
from hrl_lang.demos import curation, roster, store, unsaved
from hrl_lang.demos.demonstrations import Demonstrations, Episode, checksums
from hrl_lang.errors import InputError, check_choice

Mark = tuple[Episode, int]  # Identifies an episode and its copies.


class Removal(NamedTuple):
    episodes: int
    unreadable: list[Path]  # Files that may still hold something of the person's.


def episodes_of(folder: Path, name: str) -> dict[str, Episode]:
    """Returns a person's episodes by number or, for unlisted ones, by file. Raises for an unknown person."""
    listed, shards = set(store.shard_paths(folder)), store.catalogue(_shard_files(folder))
    placed: dict[str, Episode] = {}
    for path, episodes in shards.items():
        for row, episode in enumerate(episodes):
            placed[str(len(placed)) if path in listed else f"{path.name}:{row}"] = episode
    known = roster.pseudonyms(placed.values()) | (roster.read(folder).names if roster.exists(folder) else set())
    if name not in known and (unreadable := _unreadable(folder)):
        raise unreadable_error(unreadable, name)
    if not known:
        raise InputError(f"No person plays in {folder}, so there is nothing of {name!r} to remove; give another set.")
    check_choice("person", name, sorted(known))
    return {place: episode for place, episode in placed.items() if took_part(name, episode)}


def marks(demos: Demonstrations) -> list[Mark]:
    return list(zip(demos.episodes, checksums(demos), strict=True))


def marks_in(folder: Path, name: str) -> list[Mark]:
    """Returns the marks of the readable episodes under that pseudonym."""
    found = []
    for path, episodes in store.catalogue(_shard_files(folder)).items():
        if name in roster.pseudonyms(episodes):
            with contextlib.suppress(InputError):
                found += [mark for mark in marks(store.read_shard(path)) if took_part(name, mark[0])]
    return found


def remove(folder: Path, name: str, only: Collection[Mark] | None = None) -> Removal:
    """Removes a person's episodes. If it is interrupted, calling it again finishes the removal.

    With `only`, it removes just those episodes, so that those of another person with the same name stay.
    """
    removed, unreadable, stays = 0, [], False
    with store.locked(folder):
        paths = _shard_files(folder)
        for path, episodes in store.catalogue(paths).items():
            if name not in roster.pseudonyms(episodes):
                continue
            try:
                shard = store.read_shard(path)
            except InputError:
                unreadable.append(path)
                continue
            goes = [took_part(name, mark[0]) if only is None else mark in only for mark in marks(shard)]
            rest = curation.select(shard, [number for number, gone in enumerate(goes) if not gone])
            stays |= name in roster.pseudonyms(rest.episodes)
            if not any(goes):
                continue
            if path.parent == folder:
                store.write_shard(path, rest)
            else:
                path.unlink(missing_ok=True)  # An unsaved episode has a file to itself.
            removed += sum(goes)
        # Delete partial files of killed writers. A live writer would hold the lock, or has its episode in memory too.
        for place in [folder, *([unsaved.folder_of(roster.read(folder).study)] if roster.exists(folder) else [])]:
            for partial in place.glob(f"*{PARTIAL_SUFFIX}"):
                partial.unlink(missing_ok=True)
        # This comes last, so that the name stays reserved, and a retry finds it, while any episode is left.
        if roster.exists(folder) and not stays:
            study, names = roster.read(folder)
            roster.write(folder, roster.Roster(study, names - {name}))
    return Removal(removed, unreadable + _unreadable(folder))


def took_part(name: str, episode: Episode) -> bool:
    return name in roster.pseudonyms([episode])


def unreadable_error(paths: list[Path], name: str) -> InputError:
    return InputError(
        f"{', '.join(map(str, paths))} cannot be read, and may hold episodes of {name!r}; "
        f"restore it and repeat the command, or delete it here and in {store.HEADER}."
    )


def _shard_files(folder: Path) -> list[Path]:
    """Returns the set's shards, then any that were taken off its list, then the unsaved episodes."""
    waiting = unsaved.paths(roster.read(folder).study) if roster.exists(folder) else []
    return list(dict.fromkeys([*store.shard_paths(folder), *sorted(folder.glob("shard-*.npz")), *waiting]))


def _unreadable(folder: Path) -> list[Path]:
    readable = store.catalogue(paths := _shard_files(folder))
    return [path for path in paths if path not in readable and path.exists()]
