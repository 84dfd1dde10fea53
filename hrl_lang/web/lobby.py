"""Takes visitors from consent to a game, pairs them, and keeps their places while they reconnect."""

import asyncio
import contextlib
import itertools
import traceback
from typing import NamedTuple

from hrl_lang import progress
from hrl_lang.demos import roster
from hrl_lang.demos.demonstrations import Player
from hrl_lang.errors import InputError
from hrl_lang.web import consent
from hrl_lang.web.episode import Cast, Pairing
from hrl_lang.web.game import Game
from hrl_lang.web.messages import MAX_SENTENCE, Message, RefusedError
from hrl_lang.web.venue import Venue
from hrl_lang.web.visitor import Line, Visitor

GRACE_SECONDS = 120.0
REPLACED = 4409  # A close code.
_VISITORS_PER_GAME = 8
_WATCH_SECONDS = 1.0
_KEPT_NUMBERS = 16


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

    def arrive(self, seat: str, key: str, browser_key: str, line: Line) -> None:
        """Connects a page. `key` identifies this tab's visitor, and `browser_key` the browser's latest visitor."""
        visitor = self._visitors.get(key)
        # Where episodes are recorded, a new tab may be a new person, so the way back is through the consent form.
        if not (visitor or self._venue.saver) and (last := self._visitors.get(browser_key)) and not last.is_present:
            visitor = last
        if visitor is None or visitor.seat != seat:
            if len(self._visitors) >= _VISITORS_PER_GAME * self._settings.games:
                raise RefusedError("The server is full. Try again in a few minutes.")
            visitor = self._new_visitor(seat)
        self._connect(visitor, line)

    def depart(self, line: Line) -> None:
        if visitor := self._visitor_at(line):
            visitor.line = None
            self._note_presence(visitor)
            self._expiries[visitor] = asyncio.get_running_loop().call_later(GRACE_SECONDS, self._forget, visitor)

    def note_silence(self, line: Line) -> None:
        """Updates a visitor's presence when their connection stops answering, or answers again."""
        if visitor := self._visitor_at(line):
            self._note_presence(visitor)

    async def handle(self, line: Line, message: Message) -> None:
        if (visitor := self._visitor_at(line)) is None:
            return  # Another tab has taken over, and this one is being closed.
        game, kind = self._game_of(visitor), message["type"]
        if kind == "sign_out":
            self._sign_out(visitor)
        elif visitor.player is None:
            if kind == "consent":
                await self._consent(visitor, roster.tidy(message["name"]), message["returning"])
            elif kind == "join":  # Anything else was on its way when they were signed out.
                raise RefusedError("Read the consent text first.")
        elif kind == "leave":
            self._leave(visitor)
            self._show(visitor)
        elif kind == "join" and game is None:
            self._join(
                visitor, Pairing(message["setter"], message["solver"]), _Request(message["room"], message["goal"])
            )
        elif game and kind == "say":
            # After a lost connection, a page cannot know what arrived, and resends a sentence with its old number.
            if (number := message.get("number")) not in visitor.taken:
                game.handle(visitor, message)
                visitor.taken = [*visitor.taken, number][-_KEPT_NUMBERS:] if number is not None else visitor.taken
            visitor.send({"type": "taken", "numbers": visitor.taken})
        elif game and kind not in ("consent", "join"):
            game.handle(visitor, message)

    async def watch(self) -> None:
        """Acts on what changes outside the pages: a person withdraws, or the disk takes episodes again."""
        while saver := self._venue.saver:
            await asyncio.sleep(_WATCH_SECONDS)
            # Take the names before reading the roster, which may lack someone who consents meanwhile.
            named = {visitor: visitor.player.name for visitor in self._visitors.values() if visitor.player}
            with contextlib.suppress(OSError, InputError):  # The saver reports these.
                enrolled = (await asyncio.to_thread(roster.read, saver.folder)).names
                for visitor, name in named.items():
                    if name not in enrolled and visitor.key in self._visitors:
                        self._sign_out(visitor, "You have been withdrawn from the study, and your episodes removed.")
            for game in self.games:
                game.note_disk()
            self._match()

    async def close(self) -> None:
        self._waiting.clear()
        for game in self.games:
            game.close()
        await asyncio.gather(*self.games.values(), return_exceptions=True)

    def _new_visitor(self, seat: str) -> Visitor:
        visitor = Visitor(seat, None if self._venue.saver else Player("person"))
        self._visitors[visitor.key] = visitor
        return visitor

    def _connect(self, visitor: Visitor, line: Line) -> None:
        if visitor.line:
            self._disconnect(visitor)
        if expiry := self._expiries.pop(visitor, None):
            expiry.cancel()
        visitor.line = line
        visitor.send(self._welcome(visitor))
        visitor.send({"type": "taken", "numbers": visitor.taken})
        self._show(visitor)
        self._match()

    def _disconnect(self, visitor: Visitor) -> None:
        if visitor.line:
            visitor.line.hang_up(REPLACED, "Your place was taken up in another tab.")
        visitor.line = None
        self._note_presence(visitor)

    def _note_presence(self, visitor: Visitor) -> None:
        if game := self._game_of(visitor):
            (game.greet if visitor.is_present else game.miss)(visitor)
        self._match()

    async def _consent(self, visitor: Visitor, name: str, returning: bool) -> None:
        assert self._venue.saver
        self._disconnected_visitor(name)
        player = await asyncio.to_thread(consent.sign, self._settings, self._venue.saver.folder, name, returning)
        former, line = self._disconnected_visitor(name), visitor.line  # Check again after the wait.
        if former and former.seat == visitor.seat and line:
            self._forget(visitor)
            self._connect(former, line)
            return
        if former:
            self._disconnect(former)
            self._forget(former)
        visitor.player = player
        self._show(visitor)

    def _disconnected_visitor(self, name: str) -> Visitor | None:
        """Returns the disconnected visitor named `name`, if any. Raises if that visitor is connected."""
        holder = next((one for one in self._visitors.values() if one.player and one.player.name == name), None)
        if holder and holder.is_present:
            raise RefusedError("That pseudonym is in use on another page. Close that page, or choose another name.")
        return holder

    def _sign_out(self, visitor: Visitor, notice: str = "") -> None:
        """Signs out, and gives the page a new visitor, so that the last person's key does not work for the next."""
        self._forget(visitor)
        if line := visitor.line:
            line.send({"type": "signed_out"})
            self._connect(self._new_visitor(visitor.seat), line)
            if notice:  # A notice fades, since the next person at this computer must not read it.
                line.send({"type": "notice", "text": notice})

    def _join(self, visitor: Visitor, pairing: Pairing, request: _Request) -> None:
        sets, solves = (kind == "person" for kind in pairing)
        if not {"setter": sets or not solves, "solver": solves, "solo": sets and solves}[visitor.seat]:
            raise RefusedError("Your link is for another role.")
        if pairing not in self._venue.pairings:
            raise RefusedError("This server has no such player.")
        if obstacle := self._obstacle():
            raise RefusedError(obstacle)
        goals = [goal.name for goal in self._venue.env.briefing.goals] or [""]
        request = _Request(roster.tidy(request.room), request.goal if sets and request.goal in goals else goals[0])
        self._waiting.pop(visitor, None)
        visitor.news = ""
        if visitor.seat == "solo" or not (sets and solves):
            self._start([visitor], pairing, request.goal)
            return
        self._waiting[visitor] = request
        self._match()
        if visitor in self._waiting:
            self._show(visitor)

    def _obstacle(self) -> str:
        """Returns why no game can start now, or "" if one can."""
        if self._venue.is_held:
            return consent.CANNOT_RECORD
        return "Every game is taken. Try again in a few minutes." if len(self.games) >= self._settings.games else ""

    def _match(self) -> None:
        """Pairs those who wait for one room, in the order in which they came. One who is away keeps their place."""
        for pair in itertools.combinations([visitor for visitor in self._waiting if visitor.is_present], 2):
            requests = {visitor.seat: self._waiting[visitor] for visitor in pair if visitor in self._waiting}
            if len(requests) == 2 and requests["setter"].room == requests["solver"].room and not self._obstacle():
                for visitor in pair:
                    del self._waiting[visitor]
                self._start(list(pair), Pairing("person", "person"), requests["setter"].goal)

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
            self._match()

    def _leave(self, visitor: Visitor) -> None:
        self._waiting.pop(visitor, None)
        if game := self._game_of(visitor):
            game.visitors.remove(visitor)
            dropped = " The unfinished episode was not kept." if self._venue.saver and game.is_under_way else ""
            self._end(game, f"Your partner has left.{dropped}")

    def _end(self, game: Game, reason: str) -> None:
        visitors = game.visitors
        game.close()
        for visitor in visitors:
            visitor.news = reason
            self._show(visitor)

    def _forget(self, visitor: Visitor) -> None:
        self._leave(visitor)
        self._visitors.pop(visitor.key, None)
        if expiry := self._expiries.pop(visitor, None):
            expiry.cancel()

    def _visitor_at(self, line: Line) -> Visitor | None:
        return next((visitor for visitor in self._visitors.values() if visitor.line is line), None)

    def _game_of(self, visitor: Visitor) -> Game | None:
        return next((game for game in self.games if visitor in game.visitors), None)

    def _show(self, visitor: Visitor) -> None:
        visitor.send({"type": "name", "name": visitor.player.name if visitor.player else ""})
        if game := self._game_of(visitor):
            game.greet(visitor)
        elif request := self._waiting.get(visitor):
            visitor.send({"type": "state", "screen": "waiting", "room": request.room})
        else:
            visitor.send({"type": "state", "screen": "lobby" if visitor.player else "consent", "news": visitor.news})

    def _welcome(self, visitor: Visitor) -> Message:
        return {
            "type": "welcome",
            "key": visitor.key,
            "consent": self._settings.consent if self._venue.saver else None,
            "suggestion": None if self._settings.pseudonyms else consent.suggest(),
            "max_sentence": MAX_SENTENCE,
            **self._venue.describe(),
        }
