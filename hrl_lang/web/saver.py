"""Saves finished episodes, and holds on to those that the disk refuses."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from hrl_lang import progress
from hrl_lang.demos import store
from hrl_lang.demos.frames import Frames
from hrl_lang.errors import InputError

SOURCE = {"players": "people"}
_RETRY_SECONDS = 5.0


class Saver:
    def __init__(self, folder: Path, like: Frames) -> None:
        store.prepare(folder, SOURCE, like)
        self._folder, self._closing = folder, asyncio.Event()
        self._saves: set[asyncio.Task[bool]] = set()

    def save(self, assemble: Callable[[], store.Demonstrations], on_saved: Callable[[], None]) -> None:
        """The save goes on when its game has gone. It fails only if the server stops before the disk takes it."""
        task = asyncio.create_task(self._save(assemble, on_saved))
        self._saves.add(task)
        task.add_done_callback(self._saves.discard)

    async def close(self) -> None:
        self._closing.set()
        if lost := (await asyncio.gather(*self._saves)).count(False):
            raise InputError(f"{lost} finished episodes could not be written to {self._folder}, and are lost.")

    async def _save(self, assemble: Callable[[], store.Demonstrations], on_saved: Callable[[], None]) -> bool:
        episode, warned = await asyncio.to_thread(assemble), False
        while True:
            last_try = self._closing.is_set()
            try:
                await asyncio.to_thread(store.append, self._folder, episode, SOURCE)
            except (OSError, InputError) as error:
                if not warned:
                    progress.note(f"Warning: an episode is kept in memory until it can be saved. {error}")
                warned = True
            else:
                progress.note(f"Saved an episode of {episode.episodes[0].steps} steps.")
                on_saved()
                return True
            if last_try:
                return False
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _RETRY_SECONDS)
