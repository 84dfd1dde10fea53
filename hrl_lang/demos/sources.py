"""Opens whatever a user gives as demonstrations: a set of ours, or a robot's files."""

import dataclasses
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hrl_lang.demos import copies, curation, importing, store
from hrl_lang.demos.demonstrations import Demonstrations, Player
from hrl_lang.demos.frames import Observations
from hrl_lang.demos.robots import layout
from hrl_lang.demos.robots.reader import UNKNOWN, Reader
from hrl_lang.envs import Environment, observations
from hrl_lang.errors import InputError


class Numbered(NamedTuple):
    number: int  # The episode's number in its file.
    single: Demonstrations
    task: str = ""


@dataclasses.dataclass(frozen=True)
class Source:
    path: Path
    reader: Reader | None
    notes: dict[str, Any]

    @classmethod
    def at(cls, path: Path, with_pictures: bool = False, mask: str | None = None) -> "Source":
        if reader := reader_for(path, with_pictures, mask):
            return cls(path, reader, {store.ROBOT_FORMAT: reader.format, store.ENTRY_NAMES: reader.entry_names})
        return cls(path, None, store.notes(path))

    @property
    def entry_names(self) -> layout.EntryNames | None:
        return self.notes.get(store.ENTRY_NAMES)

    def episodes(self, player: Player = UNKNOWN, quietly: bool = False) -> Iterator[Numbered]:
        """Yields the episodes one at a time, as they are stored."""
        if self.reader:
            episodes = self.reader.episodes(player, quietly)
            yield from (Numbered(own.number, single, own.task) for own, single in episodes)
            return
        shards, numbers = map(store.read_shard, store.shard_paths(self.path)), itertools.count()
        yield from (Numbered(next(numbers), single) for shard in shards for single in curation.singles(shard))

    def whole(self) -> Demonstrations:
        if not self.reader:
            return store.load(self.path)
        shards = importing.in_shards(one.single for one in self.episodes())
        if (first := next(shards, None)) is None:
            raise store.no_episodes(self.path)
        return Demonstrations.join(itertools.chain([first], shards))

    def laid_out(self, demos: Demonstrations, env: Environment | None) -> Demonstrations:
        """Keeps the parts that `env` observes. Without `env`, it joins the vectors whose entries may have names."""
        if store.ROBOT_FORMAT not in self.notes or not isinstance(demos.frames, Observations):
            return demos
        parts = observations.named(demos.frames.observation)
        if env is not None:
            seen = layout.for_environment(parts, self.entry_names, env)
        elif self.entry_names:
            seen = layout.joined(parts, self.entry_names)
        else:
            seen = next(iter(parts.values())) if len(parts) == 1 else demos.frames.observation
        return Demonstrations(demos.episodes, demos.frames.replace(observation=seen))


def reader_for(path: Path, with_pictures: bool = False, mask: str | None = None) -> Reader | None:
    """Returns a reader for `path`, or None if it is not in a robot file format."""
    if path.suffix == ".json" and path.with_suffix(".h5").is_file():
        path = path.with_suffix(".h5")
    if path.is_file() and path.suffix.lower() in (".h5", ".hdf5", ".hdf"):
        from hrl_lang.demos.robots import hdf5  # Their libraries are an optional extra.

        return hdf5.open_file(path, with_pictures, mask)
    if mask is not None:
        raise InputError(f"{path} is not robomimic's, so it has no masks; drop --mask.")
    if (path / "meta" / "info.json").exists() or any(path.glob("data/chunk-*")):
        from hrl_lang.demos.robots import lerobot

        return lerobot.LeRobot(path, with_pictures)
    return None


def load(path: Path, env: Environment) -> Demonstrations:
    source = Source.at(path, layout.wants_pictures(env))
    return source.laid_out(source.whole(), env)


def import_(source: Source, folder: Path, player: Player | None) -> None:
    if folder.resolve().is_relative_to(source.path.resolve()):
        raise InputError(f"{folder} lies inside {source.path}, which is never changed; give another --out.")
    if player and player.kind == "person":
        copies.note(folder)
    is_new = not folder.exists()
    try:
        store.save(folder, importing.in_shards(one.single for one in source.episodes(player or UNKNOWN)), source.notes)
    except InputError:
        if is_new and not store.is_finished(folder):
            shutil.rmtree(folder, ignore_errors=True)
        raise
