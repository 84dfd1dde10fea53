"""Finds where a person's episodes have gone: into other sets, into runs, and into runs that began from those."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hrl_lang.demos import curation, store, withdrawal
from hrl_lang.demos.store import Episode
from hrl_lang.errors import InputError
from hrl_lang.training import data, folder, reuse
from hrl_lang.training.folder import Header


def advice(origin: Path, name: str, theirs: Sequence[Episode], root: Path) -> Iterator[str]:
    """What else must go, under `root`, when `name` and the episodes `theirs` leave the set `origin`."""
    set_paths, run_paths = _search(root)
    sets = {origin: _episodes(origin)}
    sets |= {path: _episodes(path) for path in set_paths if not path.samefile(origin)}
    for path, episodes in sets.items():
        if copies := [episode for episode in episodes if path != origin and withdrawal.took_part(name, episode)]:
            theirs = [*theirs, *copies]
            yield f"Also remove them from the set {path}, which has episodes of theirs ({len(copies)})."

    runs: dict[Path, Header] = {}
    for path in run_paths:
        try:
            runs[path] = folder.read_header(path)
        except InputError as error:
            yield f"Not checked: {error}"
    reasons = {path: why for path, header in runs.items() if (why := _exposure(header, name, theirs, sets))}
    pending = list(reasons)
    for source in pending:  # It grows as heirs are found.
        for heir in _heirs(source, runs):
            if heir not in reasons:
                reasons[heir] = f"it began from {source}"
                pending.append(heir)
    for path, why in reasons.items():
        yield f"Retrain {path}, and delete the old run: {why}."
    if theirs:
        yield (
            f"Runs checked under {root.resolve()}: {len(runs)}. Any other that learned from these episodes, or began "
            "from one that did, has their typed words in its tokenizer, and must be retrained too."
        )


def _search(root: Path) -> tuple[list[Path], list[Path]]:
    """The sets and the runs under `root`, outside hidden folders."""
    sets, runs = [], []
    for place, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if store.HEADER in names:
            sets.append(Path(place))
        if folder.HEADER in names:
            runs.append(Path(place))
    return sets, runs


def _episodes(path: Path) -> list[Episode]:
    with contextlib.suppress(InputError):
        return [episode for shard in store.catalogue(store.shard_paths(path)).values() for episode in shard]
    return []


def _exposure(header: Header, name: str, theirs: Sequence[Episode], sets: dict[Path, list[Episode]]) -> str:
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


def _heirs(source: Path, runs: dict[Path, Header]) -> Iterator[Path]:
    """The runs that fine-tune `source` or reuse its low level: by its weights, or else by its folder's name."""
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
