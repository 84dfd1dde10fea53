"""A visitor, who keeps their seat across dropped connections, and the connection to their page."""

import asyncio
import contextlib
import dataclasses
import secrets
from collections.abc import Callable
from typing import Any

from aiohttp import web

from hrl_lang.demos.demonstrations import Player

# A network failure closes no socket. Heartbeats are counted, not timed, so that a busy server does not drop pages.
_BEAT_SECONDS, _SILENT_BEATS = 0.25, 4


class Line:
    """Sends only the newest message of each type, so that a slow page holds up nobody and queues nothing."""

    def __init__(self, socket: web.WebSocketResponse) -> None:
        self._socket, self._changed = socket, asyncio.Event()
        self._waiting: dict[str, dict[str, Any] | bytes] = {}
        self._close_with: tuple[int, str] | None = None
        self._unanswered = 0
        self.is_behind = False  # After a silence, until the page's answer shows that all it sent meanwhile has come.

    @property
    def is_silent(self) -> bool:
        return self._unanswered >= _SILENT_BEATS

    def send(self, message: dict[str, Any] | bytes) -> None:
        kind = "picture" if isinstance(message, bytes) else message["type"]
        self._waiting.pop(kind, None)  # The new message goes to the end of the queue.
        self._waiting[kind] = message
        self._changed.set()

    def hang_up(self, code: int, reason: str) -> None:
        self._close_with = code, reason
        self._changed.set()

    def hear(self) -> bool:
        """Notes that the page has answered, and returns whether that ends a silence."""
        was_silent, self._unanswered = self.is_silent, 0
        if was_silent:
            self.is_behind = True
            self.send({"type": "catch_up"})
        return was_silent

    async def deliver(self) -> None:
        with contextlib.suppress(ConnectionError):
            while self._close_with is None:
                await self._changed.wait()
                self._changed.clear()
                while self._waiting:
                    message = self._waiting.pop(next(iter(self._waiting)))
                    sender: Any = self._socket.send_bytes if isinstance(message, bytes) else self._socket.send_json
                    await sender(message)
            await self._socket.close(code=self._close_with[0], message=self._close_with[1].encode())

    async def beat(self, on_silence: Callable[[], None]) -> None:
        """Sends heartbeats for the page to answer. The page cannot time them, since a hidden tab's timers are slow."""
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            if not self.is_silent:
                self.send({"type": "beat"})
                self._unanswered += 1
                if self.is_silent:
                    on_silence()


@dataclasses.dataclass(eq=False)
class Visitor:
    seat: str
    player: Player | None  # None until they have consented.
    line: Line | None = None
    key: str = dataclasses.field(default_factory=secrets.token_urlsafe)  # Lets their page come back.
    news: str = ""  # Why their last game ended, if that was not their doing.
    taken: list[int] = dataclasses.field(default_factory=list)  # The numbers that the page gave its last sentences.

    @property
    def is_present(self) -> bool:
        return self.line is not None and not self.line.is_silent

    def send(self, message: dict[str, Any] | bytes) -> None:
        if self.line:
            self.line.send(message)
