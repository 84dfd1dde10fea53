"""Saves finished episodes, and holds on to those that the disk refuses."""

import asyncio
import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hrl_lang import progress
from hrl_lang.demos import roster, store, unsaved
from hrl_lang.demos.frames import Frames
from hrl_lang.demos.store import Demonstrations
from hrl_lang.errors import InputError

SOURCE = {"players": "people"}
_RETRY_SECONDS = 5.0


class Saver:
    """It begins by saving the episodes that an earlier server had to leave outside the set."""

    def __init__(self, folder: Path, like: Frames) -> None:
        store.prepare(folder, SOURCE, like)
        self.folder, self._closing = folder, asyncio.Event()
        self._saves: set[asyncio.Task[None]] = set()
        self._refused: set[int] = set()  # The `id` of each episode that waits for the disk.
        (self._study, _), episodes = roster.start(folder)
        for path in unsaved.paths(self._study):
            if self._append(shard := store.read_shard(path), again=True):
                episodes.extend(shard.episodes)
                progress.note("Saved an episode that the disk had refused.")
            path.unlink(missing_ok=True)
        # Of the episodes that the set has at the start, if it has any.
        self.checksum = zlib.crc32(store.episodes_to_json(episodes).encode()) if episodes else None

    @property
    def is_refused(self) -> bool:
        return bool(self._refused)

    def save(self, assemble: Callable[[], Demonstrations], on_fate: Callable[[str], None]) -> None:
        """Goes on when its game has gone. The fate is "saved" or "withdrawn", and before that it may be "delayed"."""
        task = asyncio.create_task(self._save(assemble, on_fate))
        self._saves.add(task)
        task.add_done_callback(self._saves.discard)

    async def close(self) -> None:
        """Waits until every episode is on some disk."""
        self._closing.set()
        await asyncio.gather(*self._saves)

    async def _save(self, assemble: Callable[[], Demonstrations], on_fate: Callable[[str], None]) -> None:
        shard = await asyncio.to_thread(assemble)
        try:
            saved = await asyncio.to_thread(self._append, shard, again=False)
        except (OSError, InputError) as error:
            progress.note(f"Warning: no new episode begins until {self.folder} takes the last one. {error}")
            self._refused.add(id(shard))
            on_fate("delayed")
            if (retried := await self._retry(shard)) is None:
                return
            saved = retried
            self._refused.remove(id(shard))
        steps = shard.episodes[0].steps
        progress.note(
            f"Saved an episode of {steps} steps." if saved else "Dropped an episode of one who has withdrawn."
        )
        on_fate("saved" if saved else "withdrawn")

    async def _retry(self, shard: Demonstrations) -> bool | None:
        """As `_append`, or None if the server stops while the episode is safe outside the set."""
        spare, stopping = None, False
        while True:
            if spare is None:
                with contextlib.suppress(OSError, RuntimeError):  # The latter is for a user without a home.
                    spare = await asyncio.to_thread(unsaved.keep, self._study, shard)
            if stopping and spare:
                progress.note(f"An unsaved episode waits as {spare}. The next `serve` with this --out saves it.")
                return None
            if stopping:
                progress.note(f"An episode is only in memory. Make room in {self.folder}, or Ctrl-C again to lose it.")
                await asyncio.sleep(_RETRY_SECONDS)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _RETRY_SECONDS)
            stopping = self._closing.is_set()
            with contextlib.suppress(OSError, InputError):
                saved = await asyncio.to_thread(self._append, shard, again=True)
                if spare:
                    spare.unlink(missing_ok=True)
                return saved

    def _append(self, shard: Demonstrations, again: bool) -> bool:
        """Whether the set now has the episode. It does not if one of its people has withdrawn."""
        enrolled = False

        def is_wanted() -> bool:
            nonlocal enrolled
            enrolled = roster.pseudonyms(shard.episodes) <= roster.read(self.folder).names
            return enrolled and not (again and self._has(shard))

        store.append(self.folder, shard, SOURCE, only_if=is_wanted)
        return enrolled

    def _has(self, shard: Demonstrations) -> bool:
        """Another server may have saved the spare copy, or one may have been killed before it deleted that."""
        return any(
            episodes == shard.episodes and np.array_equal(store.read_shard(path).frames.seconds, shard.frames.seconds)
            for path, episodes in store.catalogue(store.shard_paths(self.folder)).items()
        )
