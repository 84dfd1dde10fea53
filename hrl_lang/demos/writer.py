"""Adds episodes to a set as they are played. It drops those of people who withdrew, and loses none to a full disk."""

import contextlib
from pathlib import Path
from typing import Any

from hrl_lang import progress
from hrl_lang.demos import roster, store, unsaved
from hrl_lang.demos.demonstrations import Demonstrations, Episode, checksums, layout
from hrl_lang.demos.frames import Frames
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError


def notes_on(world: World) -> dict[str, str]:
    """Returns the notes that a set stores about a user's environment."""
    if world.entry.recipe:
        return {}
    if not hasattr(env := world.make(), "pool"):
        return {store.ENVIRONMENT: world.tasks[0]}
    from hrl_lang.demos import spaces  # Gymnasium is an optional extra.

    return {store.ENVIRONMENT: world.tasks[0], store.SPACES: spaces.of(env)}


class Writer:
    """Appends episodes to a set, beginning with any that an earlier writer could not save."""

    def __init__(self, folder: Path, source: dict[str, Any], like: Frames) -> None:
        store.prepare(folder, source, like)
        self.folder, self._source = folder, source
        self._waiting: tuple[Demonstrations, Path | None] | None = None
        (self.study, _), episodes = roster.start(folder)
        self.at_start: list[Episode] = episodes
        own = unsaved.paths(self.study)
        # If the set was moved away, a new set in the same folder takes its unsaved episodes.
        for path in own or ([] if episodes else unsaved.played_for(folder)):
            shard = store.read_shard(path)
            if not own:
                is_alike = layout(shard.frames) == layout(like)
                if not is_alike or source.get(store.ENVIRONMENT) not in (None, shard.episodes[0].task):
                    continue
                for name in roster.pseudonyms(shard.episodes):
                    roster.enrol(folder, name)
            if self.append(shard, again=True):
                episodes.extend(shard.episodes)
                progress.note("Saved an episode that could not be written earlier.")
            path.unlink(missing_ok=True)

    def append(self, shard: Demonstrations, again: bool) -> bool:
        """Appends an episode unless one of its people has withdrawn. Returns whether the set now has it."""
        enrolled = False

        def is_wanted() -> bool:
            nonlocal enrolled
            enrolled = roster.pseudonyms(shard.episodes) <= roster.read(self.folder).names
            return enrolled and not (again and self._has(shard))

        roster.read(self.folder)  # If the set has been moved, appending would start another in its place.
        store.append(self.folder, shard, self._source, only_if=is_wanted)
        return enrolled

    def add(self, shard: Demonstrations) -> None:
        """Appends an episode, or keeps it for `flush` if that fails. Call `flush` before the next is played."""
        try:
            if not self.append(shard, again=False):
                progress.note("Dropped an episode of a person who has withdrawn.")
        except (OSError, InputError) as error:
            self._waiting = shard, None
            with contextlib.suppress(OSError, RuntimeError):  # The latter is for a user without a home.
                self._waiting = shard, unsaved.keep(self.study, self.folder, shard)
            progress.note(
                f"Could not write an episode to {self.folder}. It waits in {self._waiting[1] or 'memory'}. {error}"
            )

    def flush(self) -> None:
        """Appends the unsaved episode, if there is one. Raises if that fails."""
        if self._waiting:
            shard, spare = self._waiting
            self.append(shard, again=True)
            self._waiting = None
            if spare:
                spare.unlink(missing_ok=True)

    def _has(self, shard: Demonstrations) -> bool:
        """Returns whether the set has the episode. A writer may have saved the spare copy without deleting it."""
        return any(
            episodes == shard.episodes and checksums(store.read_shard(path)) == checksums(shard)
            for path, episodes in store.catalogue(store.shard_paths(self.folder)).items()
        )
