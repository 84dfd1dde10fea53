"""Demonstration sets in memory and on disk. `docs/formats.md` describes the files."""

import contextlib
import dataclasses
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hrl_lang import files
from hrl_lang.envs.keygate import actions, layout
from hrl_lang.envs.keygate.scene import KINDS, Entities, Kind, Scene, avatar_pose, entities_of, scene_of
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


def _column(dtype: type, *shape: int) -> Any:
    return struct.field(metadata={"dtype": dtype, "shape": shape})


class Frames(struct.PyTreeNode):
    """Moments of play, each with the action taken from it. An episode's final frame has an idle action."""

    seconds: Float[Array, "*frames"] = _column(np.float32)
    avatar: Float[Array, "*frames 5"] = _column(np.float32, 5)
    present: Bool[Array, "*frames entities"] = _column(np.bool_, len(KINDS))
    colour: Int[Array, "*frames entities"] = _column(np.int8, len(KINDS))
    shape: Int[Array, "*frames entities"] = _column(np.int8, len(KINDS))
    position: Float[Array, "*frames entities 3"] = _column(np.float16, len(KINDS), 3)
    angles: Float[Array, "*frames entities 3"] = _column(np.float16, len(KINDS), 3)
    active: Float[Array, "*frames entities"] = _column(np.float16, len(KINDS))
    action: Int[Array, "*frames 10"] = _column(np.int8, *actions.SPEC.shape)
    meant_action: Int[Array, "*frames 10"] = _column(np.int8, *actions.SPEC.shape)
    reward: Float[Array, "*frames"] = _column(np.float32)

    @classmethod
    def of(cls, scene: Scene, seconds: Array, action: Array, meant_action: Array, reward: Array) -> "Frames":
        columns = vars(entities_of(scene)) | {"avatar": avatar_pose(scene), "seconds": seconds}
        columns |= {"action": action, "meant_action": meant_action, "reward": reward}
        return cls(**{f.name: jnp.asarray(columns[f.name], f.metadata["dtype"]) for f in dataclasses.fields(cls)})

    def scene(self) -> Scene:
        """Of a single frame."""
        colour, shape = (column.astype(jnp.int32) for column in (self.colour, self.shape))
        position, angles, active = (column.astype(jnp.float32) for column in (self.position, self.angles, self.active))
        return scene_of(self.avatar, Entities(self.present, colour, shape, position, angles, active))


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

    @property
    def people(self) -> list[Player]:
        players = dict.fromkeys((self.setter, self.solver, self.overruler))
        return [player for player in players if player and player.kind == "person"]


@dataclasses.dataclass(frozen=True)
class Demonstrations:
    """Episodes, and their frames end to end."""

    episodes: Sequence[Episode]
    frames: Frames

    @classmethod
    def join(cls, parts: Iterable["Demonstrations"]) -> "Demonstrations":
        parts = list(parts)
        frames = jax.tree.map(lambda *columns: np.concatenate(columns), *(part.frames for part in parts))
        return cls([episode for part in parts for episode in part.episodes], frames)


def save(folder: Path, shards: Iterable[Demonstrations], source: dict[str, Any]) -> None:
    """Writes a new set. The header follows each shard, so an interrupted set opens with the shards it has."""
    files.check_unused(folder, _WHAT)
    folder.mkdir(parents=True, exist_ok=True)
    names: list[str] = []
    for shard in shards:
        _add_shard(folder, names, shard, source)


def append(folder: Path, shard: Demonstrations, source: dict[str, Any]) -> None:
    """Adds episodes to the set in `folder`. If there is none it starts one, with `source` as its notes.

    Several processes may append to one set at once, and any of them may be killed at any moment.
    """
    with _growing(folder, source) as header:
        _add_shard(folder, header["shards"], shard, header["source"])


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
    import filelock  # Here, so that reading and training do without it.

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
            yield _read_header(folder)
    except filelock.Timeout as error:
        raise InputError(f"Another process has held {folder / _LOCK} for {_LOCK_SECONDS} s; end it.") from error


def _read_header(folder: Path) -> dict[str, Any]:
    header = files.read_header(folder / HEADER, _WHAT, VERSION, "make one with `hrl-lang collect`")
    with files.reading(folder / HEADER):
        if header["legend"] != _LEGEND:
            raise InputError(f"{folder} records other entities or actions than this world has; collect a new set.")
        names = [Path(name).name for name in header["shards"]]
        # A writer that was killed between a shard and the header left that shard whole, but unlisted.
        while (folder / (name := _next_name(names))).exists():
            names.append(name)
        return {"source": header["source"], "shards": names}


def _write_header(folder: Path, source: dict[str, Any], names: list[str]) -> None:
    files.write_header(folder / HEADER, _WHAT, VERSION, {"legend": _LEGEND, "source": source, "shards": names})


def _next_name(names: list[str]) -> str:
    """Follows the highest number and not the count, since a damaged shard may have been struck from the list."""
    numbers = (int(match[1]) for name in names if (match := re.fullmatch(r"shard-(\d+)\.npz", name)))
    return f"shard-{max(numbers, default=-1) + 1:05d}.npz"


def _add_shard(folder: Path, names: list[str], shard: Demonstrations, source: dict[str, Any]) -> None:
    names.append(_next_name(names))
    _write_shard(folder / names[-1], shard)
    _write_header(folder, source, names)


def _write_shard(path: Path, shard: Demonstrations) -> None:
    episodes = json.dumps(
        shard.episodes, default=lambda record: {name: getattr(record, name) for name in record.__slots__}
    )
    # `np.savez_compressed` has no level, and its default is several times slower for little gain.
    with files.atomic_write(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("episodes.json", episodes)
        for name, column in vars(shard.frames).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, column)


def read_shard(path: Path) -> Demonstrations:
    with files.reading(path), zipfile.ZipFile(path) as archive:
        episodes = [_parse_episode(record) for record in json.loads(archive.read("episodes.json"))]
        frame_count = sum(episode.steps + 1 for episode in episodes)
        columns: dict[str, Any] = {}
        for field in dataclasses.fields(Frames):
            with archive.open(f"{field.name}.npy") as member:
                column = np.lib.format.read_array(member)
            if column.shape != (frame_count, *field.metadata["shape"]) or column.dtype != field.metadata["dtype"]:
                raise ValueError(f"{field.name} is {column.dtype} {column.shape}, which does not fit its episodes")
            if not np.isfinite(column).all():
                raise ValueError(f"{field.name} is not finite")
            columns[field.name] = column
        for name in ("action", "meant_action"):
            if np.any((columns[name] < 0) | (columns[name] >= actions.SPEC.sizes)):
                raise ValueError(f"{name} has a bin out of range")
    return Demonstrations(episodes, Frames(**columns))


def _parse_episode(record: dict[str, Any]) -> Episode:
    players: dict[str, Any] = {role: Player(**record[role]) for role in ("setter", "solver")}
    players["overruler"] = Player(**record["overruler"]) if record.get("overruler") else None
    utterances = tuple(Utterance(**said) for said in record["utterances"])
    episode = Episode(
        record["task"], record["goal"], record["steps"], record["success"], **players, utterances=utterances
    )
    if episode.steps < 0 or not all(
        isinstance(u.text, str) and 0 <= u.step <= episode.steps for u in episode.utterances
    ):
        raise ValueError("an utterance has no text or lies outside its episode")
    return episode
