"""Finds where a person's episodes have gone: into other sets, exports and runs, and into runs that began from those."""

import contextlib
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from align.plumbing.minari import data_folder
from hrl_lang.demos import copies, curation, store, withdrawal
from hrl_lang.demos.demonstrations import Episode
from hrl_lang.demos.withdrawal import Mark
from hrl_lang.errors import InputError
from hrl_lang.training import data, folder, reuse
from hrl_lang.training.folder import Header


class Places(NamedTuple):
    sets: list[Path]
    exports: list[Path]  # Minari's data sets, whoever wrote them.
    runs: list[Path]


def search(origin: Path, root: Path) -> Places:
    """Searches `root`, Minari's store and every place with a noted copy. It skips `origin` and hidden folders."""
    found, seen = Places([], [], []), {origin.resolve()}
    in_minari = Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")
    for place, folders, names in (entry for top in (root, in_minari, *copies.places()) for entry in os.walk(top)):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if (path := Path(place)).resolve() not in seen:
            seen.add(path.resolve())
            is_export = "data" in folders and data_folder(path) == path / "data"
            for paths, is_one in zip(found, (store.HEADER in names, is_export, folder.HEADER in names), strict=True):
                if is_one:
                    paths.append(path)
    return found


def holdings(places: Places, name: str) -> Iterator[tuple[Path, list[Mark] | InputError]]:
    """What each set and export has under that pseudonym, or why it cannot be read."""
    for path in [*places.sets, *places.exports]:
        try:
            yield path, withdrawal.marks_in(path, name) if path in places.sets else _exported(path, name)
        except InputError as error:
            yield path, error


def _exported(path: Path, name: str) -> list[Mark]:
    from hrl_lang.demos import minari  # An optional extra.

    return [withdrawal.marks(one)[0] for one in minari.exported(path) if withdrawal.took_part(name, one.episodes[0])]


def remove_copies(path: Path, name: str, theirs: Collection[Mark]) -> list[Path]:
    """Removes the person's episodes from a set or an export, and returns the files that cannot be read."""
    if (path / store.HEADER).exists():
        return withdrawal.remove(path, name, theirs).unreadable
    from hrl_lang.demos import minari

    minari.remove(path, lambda single: withdrawal.marks(single)[0] in theirs)
    return []


def advice(origin: Path, name: str, theirs: Sequence[Episode], places: Places) -> Iterator[str]:
    """Yields a line for each run to retrain once `name` and the episodes `theirs` are removed from `origin`."""
    sets = {path: _episodes(path) for path in (origin, *places.sets)}
    runs: dict[Path, Header] = {}
    for path in places.runs:
        try:
            runs[path] = folder.read_header(path)
        except InputError as error:
            yield f"Not checked: {error}"
    reasons = {
        path: why for path, header in runs.items() if (why := _use_of_their_episodes(header, name, theirs, sets))
    }
    pending = list(reasons)
    for source in pending:  # The list grows as runs that began from these are found.
        for heir in _derived_runs(source, runs):
            if heir not in reasons:
                reasons[heir] = f"it began from {source}"
                pending.append(heir)
    for path, why in reasons.items():
        yield f"Retrain {path}, and delete the old run: {why}."
    if theirs:
        yield (
            f"Runs checked: {len(runs)}. Any other that learned from these episodes, or began "
            "from one that did, has their typed words in its tokenizer, and must be retrained too."
        )


def _episodes(path: Path) -> list[Episode]:
    with contextlib.suppress(InputError):
        return [episode for shard in store.catalogue(store.shard_paths(path)).values() for episode in shard]
    return []


def _use_of_their_episodes(
    header: Header, name: str, theirs: Sequence[Episode], sets: dict[Path, list[Episode]]
) -> str:
    """How a run's own demonstrations had, or may have had, episodes of the person. Empty if they had none."""
    learned = header.fields.get("demos")
    if not learned or not any({one.setter.kind, one.solver.kind} <= set(learned["players"]) for one in theirs):
        return ""
    for path, episodes in sets.items():
        # A set grows at its end, so the run saw its first episodes.
        seen = episodes[: learned["episodes"]]
        with contextlib.suppress(InputError):
            if len(seen) == learned["episodes"] and _checksum(path, len(seen)) == learned["checksum"]:
                count = sum(withdrawal.took_part(name, episode) for episode in seen)
                return f"it learned from episodes of theirs ({count}) in {path}" if count else ""
    return "it learned from a set that has changed or is elsewhere, and may have had episodes of theirs"


def _checksum(path: Path, episodes: int) -> int:
    return data.describe(curation.select(store.load(path), range(episodes)))["checksum"]


def _derived_runs(source: Path, runs: dict[Path, Header]) -> Iterator[Path]:
    """Yields the runs that fine-tune `source` or reuse its low level, matched by weights or else by folder name."""
    roles = [role for role in runs[source].config.roles if folder.params_path(source, role).exists()]
    checksums = set()
    with contextlib.suppress(InputError):
        params = {role: folder.read_params(source, role) for role in roles}
        checksums = {reuse.checksum(params), reuse.checksum(params.get("low"))}
    for path, header in runs.items():
        if "source_checksum" in header.fields and roles:
            if header.fields["source_checksum"] in checksums:
                yield path
        elif source.name in (Path(name).name for name in (header.fields["init"], header.config.low_source) if name):
            yield path
