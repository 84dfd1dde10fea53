import asyncio
import contextlib
import errno
import json
import os
import shutil
import threading
import time

import aiohttp
import pytest
from aiohttp import test_utils
from playwright.sync_api import expect, sync_playwright

from hrl_lang.demos import store
from hrl_lang.web import game, saver, server, visitor
from hrl_lang.web.guard import Guard
from hrl_lang.web.settings import Settings
from hrl_lang.web.venue import Venue

PATIENCE = 120  # Seconds. It only keeps a broken test from hanging.
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=60_000)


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
        self.send("hello", token=token, key=key, browser_key="")

    def send(self, kind, **fields):
        self.do(self.socket.send_json({"type": kind, **fields}))

    async def skip_beats(self):
        while (received := await self.socket.receive()).data == '{"type": "beat"}':
            with contextlib.suppress(ConnectionError):
                await self.socket.send_str(received.data)
        return received

    def receive(self):
        received = self.do(self.skip_beats())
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
    def __init__(self, network, venue, guard, port):
        self.network, self.venue, self.out = network, venue, venue.settings.out
        self.server = network.enter(lambda: test_utils.TestServer(server.build(venue, guard), port=port))
        self.lobby, self.links = self.server.app[server.LOBBY], guard.links(self.server.port)

    def open(self, seat, **options):
        return Page(self.network, self.links[seat], **options)

    def visit(self, seat, name=None, returning=False):
        """A page that has reached the lobby."""
        page = self.open(seat)
        if self.out:
            page.send("consent", name=name or f"test-{seat}", returning=returning)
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
def serve(network, shipped, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def serve(url=None, agent=shipped, world=None, port=None, strict=False, name="shipped", **changes):
        """Only a `strict` server minds a silent page: a scripted one answers beats only while it is being read."""
        if not strict:
            monkeypatch.setattr(visitor, "_SILENT_BEATS", float("inf"))
        settings = Settings(**{"tasks": ("KeyChoice",), "out": tmp_path / "set", "seed": 0, **changes})
        return Site(network, Venue(settings, world or agent.world, agent, name), Guard("127.0.0.1", url), port)

    return serve


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        if firefox := os.environ.get("HRL_LANG_TEST_FIREFOX"):  # An ordinary one; it needs Playwright 1.63.
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
            return
        assert path, "These tests need chromium on PATH."
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


class Computer:
    """One browser profile, with its tabs and what they store."""

    def __init__(self, context, errors):
        self.context, self.errors = context, errors
        context.set_default_timeout(60_000)

    def visit(self, link, name=None, returning=False):
        page = self.context.new_page()
        page.on("pageerror", self.note_error)
        page.on("console", self.note)
        page.goto(link)
        if name:
            self.consent(page, name, returning)
            expect(page.locator("#name")).to_have_text(name)
        return page

    @staticmethod
    def consent(page, name=None, returning=False):
        page.check(f"[name=returning][value={'yes' if returning else 'no'}]")
        if name:
            page.fill("#pseudonym", name)
        page.check("#agree")
        page.click("text=Continue")

    def note_error(self, error):
        self.errors.append(error)

    def note(self, message):
        # The browser also logs each attempt to reach a server that is down.
        if message.type == "error" and not message.text.startswith("WebSocket connection to"):
            self.errors.append(message.text)


@pytest.fixture
def new_computer(browser):
    """A script's error or a breach of the content policy fails the test."""
    errors = []
    with contextlib.ExitStack() as stack:
        yield lambda **options: Computer(stack.enter_context(browser.new_context(**options)), errors)
    assert errors == []


@pytest.fixture
def computer(new_computer):
    return new_computer()


@pytest.fixture
def visit(computer):
    return computer.visit


@pytest.fixture
def full(network, monkeypatch):
    """A list of the folders that have no room."""
    folders, write = [], store.write_shard

    def write_or_refuse(path, shard):
        if any(path.is_relative_to(folder) for folder in folders):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, shard)

    monkeypatch.setattr(saver, "_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(store, "write_shard", write_or_refuse)
    yield folders
    folders.clear()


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
