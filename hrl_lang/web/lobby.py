"""Takes visitors from consent to a game, pairs them, and keeps their places while they reconnect."""

import asyncio
import datetime
import secrets
import traceback
from typing import NamedTuple

from hrl_lang import progress
from hrl_lang.demos.store import Player
from hrl_lang.web import settings
from hrl_lang.web.episode import Cast, Pairing
from hrl_lang.web.game import Game
from hrl_lang.web.messages import MAX_SENTENCE, Message, RefusedError
from hrl_lang.web.venue import Venue
from hrl_lang.web.visitor import Line, Visitor

GRACE_SECONDS = 120.0
REPLACED = 4409  # A close code.
_VISITORS_PER_GAME = 8
_COLOURS = ("red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink")
_ANIMALS = ("badger", "crane", "gecko", "heron", "lemur", "lynx", "marten", "newt", "otter", "puffin", "tapir", "wren")


class _Request(NamedTuple):
    room: str
    goal: str


class Lobby:
    def __init__(self, venue: Venue) -> None:
        self._venue, self._settings = venue, venue.settings
        self._visitors: dict[str, Visitor] = {}
        self._expiries: dict[Visitor, asyncio.TimerHandle] = {}
        self._waiting: dict[Visitor, _Request] = {}
        self.games: dict[Game, asyncio.Task[None]] = {}

    def arrive(self, seat: str, key: str, line: Line) -> Visitor:
        visitor = self._visitors.get(key)
        if visitor is None or visitor.seat != seat:
            if len(self._visitors) >= _VISITORS_PER_GAME * self._settings.games:
                raise RefusedError("The server is full. Try again in a few minutes.")
            visitor = Visitor(seat, None if self._venue.saver else Player("person"))
            self._visitors[visitor.key] = visitor
        if visitor.line:
            visitor.line.hang_up(REPLACED, "Your place was taken up in another tab.")
        if expiry := self._expiries.pop(visitor, None):
            expiry.cancel()
        visitor.line = line
        visitor.send(self._welcome(visitor))
        self._show(visitor)
        return visitor

    def depart(self, visitor: Visitor, line: Line) -> None:
        if visitor.line is not line:
            return
        visitor.line = None
        self._waiting.pop(visitor, None)
        if game := self._game_of(visitor):
            game.miss(visitor)
        self._expiries[visitor] = asyncio.get_running_loop().call_later(GRACE_SECONDS, self._forget, visitor)

    def handle(self, visitor: Visitor, message: Message) -> None:
        game, kind = self._game_of(visitor), message["type"]
        if visitor.player is None:
            if kind != "consent":
                raise RefusedError("Read the consent text first.")
            self._consent(visitor, message["name"])
        elif kind == "leave":
            self._leave(visitor)
        elif kind == "join" and game is None:
            self._join(
                visitor, Pairing(message["setter"], message["solver"]), _Request(message["room"], message["goal"])
            )
        elif game and kind not in ("consent", "join"):
            game.handle(visitor, message)

    async def close(self) -> None:
        for game in self.games:
            game.close()
        await asyncio.gather(*self.games.values(), return_exceptions=True)

    def _consent(self, visitor: Visitor, typed: str) -> None:
        name = settings.tidy(typed)
        if self._settings.pseudonyms and name not in self._settings.pseudonyms:
            raise RefusedError("That is not one of this study's pseudonyms. Type the one that you were given.")
        if not settings.is_name(name):
            raise RefusedError(f"A pseudonym has 1 to {settings.MAX_NAME} letters, digits, spaces and -_.")
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        visitor.player = Player("person", name, self._settings.consent, now)
        self._show(visitor)

    def _join(self, visitor: Visitor, pairing: Pairing, request: _Request) -> None:
        sets, solves = (kind == "person" for kind in pairing)
        if not {"setter": sets or not solves, "solver": solves, "solo": sets and solves}[visitor.seat]:
            raise RefusedError("Your link is for another role.")
        if pairing not in self._venue.pairings:
            raise RefusedError("This server has no such player.")
        if len(self.games) >= self._settings.games:
            raise RefusedError("Every game is taken. Try again in a few minutes.")
        goals = [goal.name for goal in self._venue.env.briefing.goals] or [""]
        request = _Request(settings.tidy(request.room), request.goal if sets and request.goal in goals else goals[0])
        self._waiting.pop(visitor, None)
        if visitor.seat == "solo" or not (sets and solves):
            self._start([visitor], pairing, request.goal)
            return
        for other, wanted in self._waiting.items():
            if other.seat != visitor.seat and wanted.room == request.room:
                del self._waiting[other]
                self._start([other, visitor], pairing, (request if visitor.seat == "setter" else wanted).goal)
                return
        self._waiting[visitor] = request
        self._show(visitor)

    def _start(self, visitors: list[Visitor], pairing: Pairing, goal: str) -> None:
        people = {visitor.seat: visitor.player for visitor in visitors if visitor.player}
        machines = {"scripted": Player("scripted"), "agent": Player("agent", self._venue.agent_name)}
        setter, solver = (
            machines.get(kind) or people.get(role) or people["solo"] for role, kind in pairing._asdict().items()
        )
        watcher = None if "person" in pairing else people["setter"]
        game = Game(self._venue, visitors, pairing, Cast(setter, solver, watcher), goal)
        self.games[game] = asyncio.create_task(self._run(game))

    async def _run(self, game: Game) -> None:
        try:
            await game.run()
        except Exception:  # One game's failure must not leave its pages frozen, nor end the others.
            progress.note(traceback.format_exc())
            self._end(game, "The game failed on the server.")
        finally:
            del self.games[game]

    def _leave(self, visitor: Visitor) -> None:
        self._waiting.pop(visitor, None)
        if game := self._game_of(visitor):
            game.visitors.remove(visitor)
            self._end(game, "Your partner has left.")
        self._show(visitor)

    def _end(self, game: Game, reason: str) -> None:
        visitors = game.visitors
        game.close()
        for visitor in visitors:
            visitor.tell(reason)
            self._show(visitor)

    def _forget(self, visitor: Visitor) -> None:
        self._leave(visitor)
        del self._visitors[visitor.key], self._expiries[visitor]

    def _game_of(self, visitor: Visitor) -> Game | None:
        return next((game for game in self.games if visitor in game.visitors), None)

    def _show(self, visitor: Visitor) -> None:
        visitor.send({"type": "name", "name": visitor.player.name if visitor.player else ""})
        if game := self._game_of(visitor):
            game.greet(visitor)
        else:
            screen = "consent" if visitor.player is None else "waiting" if visitor in self._waiting else "lobby"
            visitor.send({"type": "state", "screen": screen})

    def _welcome(self, visitor: Visitor) -> Message:
        suggestion = f"{secrets.choice(_COLOURS)}-{secrets.choice(_ANIMALS)}-{secrets.randbelow(1000)}"
        return {
            "type": "welcome",
            "key": visitor.key,
            "consent": self._settings.consent if self._venue.saver else None,
            "suggestion": None if self._settings.pseudonyms else suggestion,
            "max_sentence": MAX_SENTENCE,
            **self._venue.describe(),
        }
