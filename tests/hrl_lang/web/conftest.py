import asyncio
import contextlib
import json
import threading
import time

import aiohttp
import pytest
from aiohttp import test_utils

from hrl_lang.web import game, server
from hrl_lang.web.guard import Guard
from hrl_lang.web.settings import Settings
from hrl_lang.web.venue import Venue

PATIENCE = 120  # Seconds. It only keeps a broken test from hanging.


class Network:
    """An event loop beside the test's thread, so that tests read from top to bottom."""

    def __init__(self):
        self.loop, self.cleanups = asyncio.new_event_loop(), contextlib.AsyncExitStack()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        self.client = self.enter(aiohttp.ClientSession)

    def do(self, awaitable):
        return asyncio.run_coroutine_threadsafe(asyncio.wait_for(awaitable, PATIENCE), self.loop).result()

    def enter(self, make):
        async def enter():
            return await self.cleanups.enter_async_context(make())

        return self.do(enter())


class Page:
    """A script that speaks to the server as a page does."""

    def __init__(self, network, link, key="", headers=None):
        address, token = link.split("#")
        headers = {"Origin": address.rsplit("/", 1)[0]} if headers is None else headers
        self.do, self.link, self.last = network.do, link, {}
        self.socket = network.enter(lambda: network.client.ws_connect(f"{address}/socket", headers=headers))
        self.send("hello", token=token, key=key)

    def send(self, kind, **fields):
        self.do(self.socket.send_json({"type": kind, **fields}))

    def receive(self):
        received = self.do(self.socket.receive())
        if received.type == aiohttp.WSMsgType.BINARY:
            self.last["picture"] = received.data
        elif received.type == aiohttp.WSMsgType.TEXT:
            message = json.loads(received.data)
            self.last[message["type"]] = message
            return message
        return {"type": "closed", "code": received.data} if received.type != aiohttp.WSMsgType.BINARY else {}

    def until(self, kind="state", **fields):
        wanted = {"type": kind, **fields}
        while True:
            message = self.receive()
            if all(message.get(name) == value for name, value in wanted.items()):
                return message
            assert message.get("type") != "closed", f"{message} came before {wanted}"

    def join(self, setter="person", solver="person", room="", goal="apple"):
        self.send("join", setter=setter, solver=solver, room=room, goal=goal)
        return self

    def tap(self, code="KeyW"):
        self.send("keys", held=[code])
        self.send("keys", held=[])

    def close(self):
        self.do(self.socket.close())


class Site:
    def __init__(self, network, venue, guard):
        self.network, self.venue, self.out = network, venue, venue.settings.out
        self.server = network.enter(lambda: test_utils.TestServer(server.build(venue, guard)))
        self.lobby, self.links = self.server.app[server.LOBBY], guard.links(self.server.port)

    def open(self, seat, **options):
        return Page(self.network, self.links[seat], **options)

    def visit(self, seat, name=None):
        """A page that has reached the lobby."""
        page = self.open(seat)
        if self.out:
            page.send("consent", name=name or f"test-{seat}")
        page.until(screen="lobby")
        return page

    def pair(self, room=""):
        pages = [self.visit(seat, f"test-{seat}{room}").join(room=room) for seat in ("setter", "solver")]
        for page in pages:
            page.until(screen="game")
        return pages

    def stop(self):
        self.network.do(self.server.close())


@pytest.fixture
def network():
    network = Network()
    yield network
    network.do(network.cleanups.aclose())
    network.loop.call_soon_threadsafe(network.loop.stop)
    network.thread.join()
    network.loop.close()


@pytest.fixture
def open_page(network):
    return lambda link, **options: Page(network, link, **options)


@pytest.fixture
def serve(network, shipped, tmp_path):
    def serve(url=None, agent=shipped, world=None, **changes):
        settings = Settings(**{"tasks": ("KeyChoice",), "out": tmp_path / "set", "seed": 0, **changes})
        return Site(network, Venue(settings, world or agent.world, agent, "shipped"), Guard("127.0.0.1", url))

    return serve


@pytest.fixture
def hurry(monkeypatch):
    """Steps come as fast as they can be computed."""
    monkeypatch.setattr(game, "_PICTURES_PER_STEP", 1)
    monkeypatch.setattr(game.Game, "_await_picture_time", lambda _: asyncio.sleep(0))


@pytest.fixture
def eventually():
    def eventually(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return eventually
