"""Demonstration sets in memory and on disk. `docs/formats.md` describes the files."""

import contextlib
import dataclasses
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from jaxtyping import Int

from hrl_lang import files
from hrl_lang.demos import spool
from hrl_lang.demos.frames import AnyFrames, ForeignFrames, from_columns
from hrl_lang.envs.keygate import actions, layout
from hrl_lang.envs.keygate.scene import KINDS, Kind
from hrl_lang.errors import InputError

VERSION = 1
HEADER = "demos.json"
_WHAT = "demonstration set"
_LOCK, _LOCK_SECONDS = "demos.lock", 30
_LEGEND = {
    "world": "keygate",
    "entities": [Kind(kind).name.lower() for kind in KINDS],
    "colours": list(layout.COLOURS),
    "shapes": list(layout.SHAPES),
    "actions": dict(zip(actions.Controls._fields, actions.SPEC.sizes, strict=True)),
}
_FOREIGN_LEGEND = {"world": "foreign"}


@dataclasses.dataclass(frozen=True, slots=True)
class Utterance:
    step: int  # The first frame at which it had been said.
    seconds: float
    role: str  # "setter" or "solver".
    text: str  # Exactly as typed.
    overrules: bool = False  # Said by the episode's overruler, in the Setter's place.


@dataclasses.dataclass(frozen=True, slots=True)
class Player:
    kind: str  # "scripted", "person" or "agent".
    name: str = ""  # A person's pseudonym, or which agent.
    consent: str = ""  # The text that a person agreed to, whole, so that it goes wherever the episode does.
    consented_at: str = ""  # ISO 8601.


@dataclasses.dataclass(frozen=True, slots=True)
class Episode:
    task: str
    goal: str  # "apple" or "errands".
    steps: int  # It has one frame more.
    success: bool
    setter: Player
    solver: Player
    utterances: tuple[Utterance, ...]
    overruler: Player | None = None  # A person who took over from the Setter for part of the episode.
    terminated: bool | None = None  # Whether the task ended, and not the clock. Where None, only success ends it.

    @property
    def people(self) -> list[Player]:
        players = dict.fromkeys((self.setter, self.solver, self.overruler))
        return [player for player in players if player and player.kind == "person"]


@dataclasses.dataclass(frozen=True)
class Demonstrations:
    """Episodes, and their frames end to end."""

    episodes: Sequence[Episode]
    frames: AnyFrames

    @property
    def starts(self) -> Int[np.ndarray, " episodes+1"]:
        """Each episode's first frame, and then the number of frames."""
        return np.cumsum([0, *(episode.steps + 1 for episode in self.episodes)])

    @classmethod
    def join(cls, parts: Iterable["Demonstrations"]) -> "Demonstrations":
        """Frames that would crowd the memory stay on disk."""
        episodes: list[Episode] = []
        samples: list[Demonstrations] = []

        def columns() -> Iterator[list[np.ndarray]]:
            for part in parts:
                episodes.extend(part.episodes)
                samples.append(cls([], jax.tree.map(lambda column: column[:0].copy(), part.frames)))
                check_alike([samples[0], samples[-1]])
                yield jax.tree.leaves(part.frames)

        joined = spool.concatenate(columns())
        return cls(episodes, jax.tree.unflatten(jax.tree.structure(samples[0].frames), joined))


def check_alike(sets: Sequence[Demonstrations]) -> None:
    layouts = {frozenset((name, c.dtype, c.shape[1:]) for name, c in one.frames.columns().items()) for one in sets}
    if len(layouts) > 1:
        raise InputError("These episodes differ in their observations or actions; a set holds one environment's.")


def save(folder: Path, shards: Iterable[Demonstrations], source: dict[str, Any]) -> None:
    """Writes a new set. The header follows each shard, so an interrupted set opens with the shards it has."""
    files.check_unused(folder, _WHAT)
    folder.mkdir(parents=True, exist_ok=True)
    names: list[str] = []
    for shard in shards:
        names.append(_next_name(names))
        _write_shard(folder / names[-1], shard)
        _write_header(folder, source, names, isinstance(shard.frames, ForeignFrames))
    if not names:
        raise InputError(f"There are no episodes to write to {folder}; give one or more.")


def append(folder: Path, shard: Demonstrations, source: dict[str, Any]) -> None:
    """Adds episodes to the set in `folder`. If there is none it starts one, with `source` as its notes.

    Several processes may append to one set at once, and any of them may be killed at any moment.
    """
    with _growing(folder, source) as header:
        names = [*header["shards"], _next_name(header["shards"])]
        _write_shard(folder / names[-1], shard)
        # Readers count the shard even so, and a caller who tried again would add it twice.
        with contextlib.suppress(OSError):
            _write_header(folder, header["source"], names)


def prepare(folder: Path, source: dict[str, Any]) -> None:
    """Raises now what `append` would raise later, and starts an empty set if `folder` has none."""
    with _growing(folder, source) as header:
        _write_header(folder, header["source"], header["shards"])


def load(folder: Path) -> Demonstrations:
    return Demonstrations.join(read_shard(path) for path in shard_paths(folder))


def shard_paths(folder: Path) -> list[Path]:
    if names := _read_header(folder)["shards"]:
        return [folder / name for name in names]
    raise InputError(f"{folder} has no episodes yet; record some, or give another set.")


@contextlib.contextmanager
def _growing(folder: Path, source: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The header of a set that nobody else changes meanwhile. The system frees the lock of a killed process."""
    try:
        files.check_unused(folder, _WHAT)
    except InputError:
        # Asked afterwards, since another writer may be starting the set at this very moment.
        if not any((folder / name).exists() for name in (_LOCK, HEADER)):
            raise
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(folder / _LOCK, timeout=_LOCK_SECONDS):
            if not (folder / HEADER).exists():
                _write_header(folder, source, [])
            if (header := _read_header(folder))["legend"] != _LEGEND:
                raise InputError(f"{folder} holds another environment's episodes; give a new folder.")
            yield header
    except filelock.Timeout as error:
        raise InputError(f"Another process has held {folder / _LOCK} for {_LOCK_SECONDS} s; end it.") from error


def _read_header(folder: Path) -> dict[str, Any]:
    header = files.read_header(folder / HEADER, _WHAT, VERSION, "make one with `hrl-lang collect`")
    with files.reading(folder / HEADER):
        if header["legend"] not in (_LEGEND, _FOREIGN_LEGEND):
            raise InputError(f"{folder} records other entities or actions than this world has; collect a new set.")
        names = [Path(name).name for name in header["shards"]]
        # A writer that was killed between a shard and the header left that shard whole, but unlisted.
        while (folder / (name := _next_name(names))).exists():
            names.append(name)
        return {"legend": header["legend"], "source": header["source"], "shards": names}


def _write_header(folder: Path, source: dict[str, Any], names: list[str], foreign: bool = False) -> None:
    legend = _FOREIGN_LEGEND if foreign else _LEGEND
    files.write_header(folder / HEADER, _WHAT, VERSION, {"legend": legend, "source": source, "shards": names})


def _next_name(names: list[str]) -> str:
    """Follows the highest number and not the count, since a damaged shard may have been struck from the list."""
    numbers = (int(match[1]) for name in names if (match := re.fullmatch(r"shard-(\d+)\.npz", name)))
    return f"shard-{max(numbers, default=-1) + 1:05d}.npz"


def _write_shard(path: Path, shard: Demonstrations) -> None:
    # `np.savez_compressed` has no level, and its default is several times slower for little gain.
    with files.atomic_write(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("episodes.json", episodes_to_json(shard.episodes))
        for name, column in shard.frames.columns().items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, column)


def read_shard(path: Path) -> Demonstrations:
    with files.reading(path), zipfile.ZipFile(path) as archive:
        episodes, columns = episodes_from_json(archive.read("episodes.json")), {}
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
    )
    if files.checked(episode).steps < 0 or not all(0 <= said.step <= episode.steps for said in utterances):
        raise ValueError("an utterance lies outside its episode")
    return episode
