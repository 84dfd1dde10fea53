"""The HTTP side: static pages, and a WebSocket for each visitor."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.typedefs import Handler

from hrl_lang.errors import InputError
from hrl_lang.web import SEATS, messages
from hrl_lang.web.guard import Guard, RateLimit
from hrl_lang.web.lobby import Lobby
from hrl_lang.web.messages import MalformedError, RefusedError
from hrl_lang.web.venue import Venue
from hrl_lang.web.visitor import Line

LOBBY = web.AppKey("lobby", Lobby)
WRONG_TOKEN, FULL = 4401, 4503  # Close codes.
_STATIC = Path(__file__).with_name("static")
# Named here, since on Windows the registry can give a script the wrong type.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HELLO_SECONDS, _HEARTBEAT_SECONDS = 5.0, 15.0
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # The latter is for a name that cannot be encoded.
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no such address"
        raise InputError(f"Cannot listen on {host} port {port} ({cause}); choose another --port or --host.") from error


def run(app: web.Application, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serves until Ctrl-C or SIGTERM."""
    web.run_app(app, sock=listener, access_log=None, shutdown_timeout=2, print=lambda _: on_ready())


def build(venue: Venue, guard: Guard) -> web.Application:
    lobby, sockets = Lobby(venue), set[web.WebSocketResponse]()

    @web.middleware
    async def check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not guard.knows_host(request.headers.get("Host", "")):
            raise web.HTTPForbidden(text="This server does not go by that name. Start it with --url to add one.")
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    async def connect(request: web.Request) -> web.StreamResponse:
        if not guard.knows_origin(request.headers.get("Origin", ""), request.host):
            raise web.HTTPForbidden(text="Only this server's own pages may connect.")
        # Pictures are compressed already.
        socket = web.WebSocketResponse(max_msg_size=messages.MAX_BYTES, compress=False, heartbeat=_HEARTBEAT_SECONDS)
        try:
            await socket.prepare(request)
            sockets.add(socket)
            code, reason = await _admit(socket, request.match_info["seat"], guard, lobby)
            await socket.close(code=code, message=reason.encode())
        except ConnectionError:  # The page has closed. aiohttp would try to answer, and log the failure.
            raise web.HTTPGone from None
        finally:
            sockets.discard(socket)
        return socket

    async def shut_down(_: web.Application) -> None:
        await asyncio.gather(*(socket.close(code=WSCloseCode.GOING_AWAY) for socket in sockets))
        await lobby.close()

    async def watch_and_save(_: web.Application) -> AsyncIterator[None]:
        watching = asyncio.create_task(lobby.watch())
        yield
        watching.cancel()
        if venue.saver:
            await venue.saver.close()

    app, seat = web.Application(middlewares=[check_host]), f"/{{seat:{'|'.join(SEATS)}}}"
    app[LOBBY] = lobby
    routes = {f"{seat}/socket": connect, **dict.fromkeys(["/", seat], _file(_STATIC / "index.html"))}
    routes |= {f"/static/{path.name}": _file(path) for path in _STATIC.iterdir() if path.suffix in _TYPES}
    # A proxy may strip its prefix or pass it on. The pages use only relative addresses.
    app.add_routes(web.get(prefix + path, handler) for prefix in {"", guard.prefix} for path, handler in routes.items())
    app.on_response_prepare.append(add_headers)
    app.on_shutdown.append(shut_down)
    app.cleanup_ctx.append(watch_and_save)
    return app


def _file(path: Path) -> Handler:
    content = path.read_bytes()

    async def get(_: web.Request) -> web.Response:
        return web.Response(body=content, content_type=_TYPES[path.suffix], charset="utf-8")

    return get


async def _admit(socket: web.WebSocketResponse, seat: str, guard: Guard, lobby: Lobby) -> tuple[int, str]:
    """Serves a page from its first message, which must have the token. Gives the code and reason to close with."""
    line = Line(socket)
    try:
        first = await asyncio.wait_for(socket.receive(), _HELLO_SECONDS)
        hello = messages.parse(first.data if first.type == WSMsgType.TEXT else "")
        if hello["type"] != "hello" or not guard.admits(seat, hello["token"]):
            return WRONG_TOKEN, "This link is not valid. Links change whenever the server starts, so ask for a new one."
        lobby.arrive(seat, hello["key"], hello["browser_key"], line)
        tasks = [asyncio.create_task(job) for job in (line.deliver(), line.beat(lambda: lobby.note_silence(line)))]
        try:
            return await _converse(socket, line, guard, lobby)
        finally:
            lobby.depart(line)
            for task in tasks:
                task.cancel()
    except RefusedError as error:
        return FULL, str(error)
    except (MalformedError, TimeoutError):
        return WSCloseCode.POLICY_VIOLATION, "The page sent something that the server does not understand."


async def _converse(socket: web.WebSocketResponse, line: Line, guard: Guard, lobby: Lobby) -> tuple[int, str]:
    anything, deliberate = RateLimit(per_second=100, burst=300), RateLimit(per_second=4, burst=12)
    async for received in socket:
        if not anything.take():
            return WSCloseCode.POLICY_VIOLATION, "The page sent too many messages."
        message = messages.parse(received.data if received.type == WSMsgType.TEXT else "")
        if line.hear():
            lobby.note_silence(line)
        if message["type"] == "catch_up":
            line.is_behind = False
        # Keys that the network held up would move the avatar long after they were let go.
        if message["type"] in ("beat", "catch_up") or (line.is_behind and message["type"] in ("keys", "aim")):
            continue
        try:
            if message["type"] in ("consent", "join", "say", "choose", "next") and not deliberate.take():
                raise RefusedError("Too fast. Wait a moment, then try again.")
            if guard.finds_token(received.data):
                raise RefusedError("That holds a link's secret part, so it was not sent.")
            await lobby.handle(line, message)
        except RefusedError as error:
            number = message.get("number") if message["type"] == "say" else None  # The page restores that text.
            line.send({"type": "notice", "text": str(error), "number": number})
    return WSCloseCode.OK, ""
