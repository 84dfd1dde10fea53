"""A person at a seat, who outlasts a dropped connection, and the line to their page."""

import asyncio
import contextlib
import dataclasses
import secrets
from typing import Any

from aiohttp import web

from hrl_lang.demos.store import Player


class Line:
    """Sends only the newest message of each type, so that a slow page holds up nobody and queues nothing."""

    def __init__(self, socket: web.WebSocketResponse) -> None:
        self._socket, self._changed = socket, asyncio.Event()
        self._waiting: dict[str, dict[str, Any] | bytes] = {}
        self._farewell: tuple[int, str] | None = None

    def send(self, message: dict[str, Any] | bytes) -> None:
        self._waiting["picture" if isinstance(message, bytes) else message["type"]] = message
        self._changed.set()

    def hang_up(self, code: int, reason: str) -> None:
        self._farewell = code, reason
        self._changed.set()

    async def deliver(self) -> None:
        with contextlib.suppress(ConnectionError):
            while self._farewell is None:
                await self._changed.wait()
                self._changed.clear()
                while self._waiting:
                    message = self._waiting.pop(next(iter(self._waiting)))
                    sender: Any = self._socket.send_bytes if isinstance(message, bytes) else self._socket.send_json
                    await sender(message)
            await self._socket.close(code=self._farewell[0], message=self._farewell[1].encode())


@dataclasses.dataclass(eq=False)
class Visitor:
    seat: str
    player: Player | None  # None until they have consented.
    line: Line | None = None
    key: str = dataclasses.field(default_factory=secrets.token_urlsafe)  # Lets their page come back.

    def send(self, message: dict[str, Any] | bytes) -> None:
        if self.line:
            self.line.send(message)

    def tell(self, text: str) -> None:
        self.send({"type": "notice", "text": text})
