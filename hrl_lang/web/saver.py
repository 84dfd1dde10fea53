"""Saves finished episodes, and keeps those that cannot be written.

A failed write is retried every five seconds, and no new episode begins meanwhile. A copy goes to the user's state
folder. If that fails too, Ctrl-C waits until one of the two writes succeeds.
"""

import asyncio
import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path

from hrl_lang import progress
from hrl_lang.demos import store, unsaved
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.demos.recorder import blank_frames
from hrl_lang.demos.writer import Writer, notes_on
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError

_RETRY_SECONDS = 5.0


class Saver:
    def __init__(self, folder: Path, world: World) -> None:
        self._writer = Writer(folder, {"players": "people", **notes_on(world)}, blank_frames(world))
        self.folder, self._closing = folder, asyncio.Event()
        self._saves: set[asyncio.Task[None]] = set()
        self._refused: set[int] = set()  # The `id` of each episode that waits for the disk.
        episodes = self._writer.at_start
        # The checksum of the episodes that the set has at the start, if it has any.
        self.checksum = zlib.crc32(store.episodes_to_json(episodes).encode()) if episodes else None

    @property
    def is_refused(self) -> bool:
        return bool(self._refused)

    def save(self, assemble: Callable[[], Demonstrations], on_fate: Callable[[str], None]) -> None:
        """Saves even if the game has closed. `on_fate` may get "delayed", and then gets "saved" or "withdrawn"."""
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
            saved = await asyncio.to_thread(self._writer.append, shard, again=False)
        except (OSError, InputError) as error:
            progress.note(f"Warning: no new episode begins until {self.folder} has saved the last one. {error}")
            self._refused.add(id(shard))
            on_fate("delayed")
            if (retried := await self._retry(shard)) is None:
                return
            saved = retried
            self._refused.remove(id(shard))
        steps = shard.episodes[0].steps
        progress.note(
            f"Saved an episode of {steps} steps." if saved else "Dropped an episode of a person who has withdrawn."
        )
        on_fate("saved" if saved else "withdrawn")

    async def _retry(self, shard: Demonstrations) -> bool | None:
        """Retries `Writer.append`. Returns None if the server stops while a copy is safe outside the set."""
        spare, stopping = None, False
        while True:
            if spare is None:
                with contextlib.suppress(OSError, RuntimeError):  # The latter is for a user without a home.
                    spare = await asyncio.to_thread(unsaved.keep, self._writer.study, self.folder, shard)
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
                saved = await asyncio.to_thread(self._writer.append, shard, again=True)
                if spare:
                    spare.unlink(missing_ok=True)
                return saved
