"""One pair's episodes, in real time.

Play goes in turns of eight steps. A turn that has begun runs to its end, and between turns the world waits for
the people. Sentences are heard between turns, which is also where training takes them to begin.
"""

import asyncio
import dataclasses
import time
from typing import Any

from hrl_lang.demos import menu
from hrl_lang.envs.keygate import actions
from hrl_lang.language import STEPS_PER_SENTENCE
from hrl_lang.web.episode import Cast, Episode, Pairing
from hrl_lang.web.hands import Hands
from hrl_lang.web.machines import Order
from hrl_lang.web.messages import Message, RefusedError, check_sentence
from hrl_lang.web.venue import Venue
from hrl_lang.web.visitor import Visitor

_PICTURES_PER_STEP = 2  # The first shows the step half done.
_MAX_SENTENCES, _SHOWN_SENTENCES = 2000, 40


@dataclasses.dataclass
class _Wishes:
    """What the people have asked of the episode."""

    running: bool  # Turns follow one another unasked.
    one_turn: bool = False
    typing: bool = False
    overruling: bool = False
    unheard: list[tuple[Order, float, str, bool]] = dataclasses.field(default_factory=list)
    ready: set[Visitor] = dataclasses.field(default_factory=set)  # For the next episode.


class Game:
    def __init__(self, venue: Venue, visitors: list[Visitor], pairing: Pairing, cast: Cast, goal: str) -> None:
        self._venue, self._pairing, self._cast, self._goal = venue, pairing, cast, goal
        self.visitors = visitors
        self.episode: Episode | None = None
        self.hands, self._wishes = Hands(), _Wishes(running=False)
        self._ending: str | None = None
        self._fate: str | None = None  # What became of the recording.
        self.moving, self._picture, self._due = False, b"", 0.0
        self._closed, self._changed = False, asyncio.Event()

    async def run(self) -> None:
        while not self._closed:
            episode = await self._begin()
            while not self._ending:
                await self._await_turn(episode)
                await self._play_turn(episode)
            self._keep(episode)
            while not self._closed and (self._fate == "saving" or len(self._wishes.ready) < len(self.visitors)):
                await self._await_change()

    def close(self) -> None:
        """Ends `run`, by way of the recorder if the episode has just been finished."""
        self._closed, self._ending, self.visitors = True, self._ending or "discarded", []
        self._changed.set()

    def greet(self, visitor: Visitor) -> None:
        """For a page that has come back."""
        if self._picture:
            visitor.send(self._picture)
        self._publish()

    def miss(self, visitor: Visitor) -> None:
        """For a page that has gone, and can no longer say that a key came up."""
        if visitor.seat != "setter":
            self.hands = Hands()
        self._wishes.typing = False
        self._publish()

    def handle(self, visitor: Visitor, message: Message) -> None:
        wishes, kind = self._wishes, message["type"]
        sets, solves = visitor.seat != "solver", visitor.seat != "setter"
        commands_machine = sets and self._pairing.solver != "person"
        if kind == "next" and self._ending:
            wishes.ready.add(visitor)
        elif self._ending or self.episode is None:
            return  # It was on its way when the episode ended.
        elif kind == "keys" and solves:
            self.hands.hold(message["notches"])
        elif kind == "aim" and solves:
            self.hands.aim(message["turn"], message["look"])
        elif kind in ("say", "choose"):
            self._say(self.episode, visitor, message)
        elif kind == "turn" and (solves or commands_machine):
            wishes.one_turn = True
        elif kind == "run" and commands_machine:
            wishes.running = message["on"]
        elif kind == "typing" and commands_machine:
            wishes.typing = message["on"]
        elif kind == "hand_back" and self._cast.watcher:
            wishes.overruling, wishes.running = False, True
        elif kind in ("finish", "discard"):
            self._ending = f"{kind}ed"
        else:
            raise RefusedError("Your role cannot do that.")
        self._publish()

    def _say(self, episode: Episode, visitor: Visitor, message: Message) -> None:
        wishes, role = self._wishes, "solver" if visitor.seat == "solver" else "setter"
        if (message["type"] == "choose") != (self._pairing.solver == "scripted"):
            raise RefusedError("The script takes its own commands, and only it does.")
        if len(episode.utterances) + len(wishes.unheard) >= _MAX_SENTENCES:
            raise RefusedError("This episode has all the sentences that it can hold.")
        order = Order.of(menu.ENTRIES[message["entry"]]) if message["type"] == "choose" else Order(message["text"])
        check_sentence(order.text)
        if self._pairing.solver == "agent" and self._venue.agent.tokenizer.count_too_long([order.text]):
            visitor.tell("That is long: the agent hears only its start.")
        if self._cast.watcher and not wishes.overruling:
            wishes.overruling, wishes.running = True, False
        if self._pairing.solver != "person":
            wishes.one_turn, wishes.typing = True, False
        wishes.unheard.append((order, episode.world.seconds, role, wishes.overruling))

    async def _begin(self) -> Episode:
        episode = await asyncio.to_thread(self._venue.begin, self._pairing)
        await self._show(episode, 1.0)
        self.episode, self._ending, self._fate = episode, "discarded" if self._closed else None, None
        self.hands, self._wishes = Hands(), _Wishes(running=self._cast.watcher is not None)
        return episode

    async def _await_turn(self, episode: Episode) -> None:
        proposal = await asyncio.to_thread(episode.consult)
        while not self._ending:
            self._hear_people(episode)
            if self._pairing.setter != "person" and not self._wishes.overruling:
                if proposal is None:
                    self._ending = "lost"
                elif proposal != episode.order:
                    episode.hear(proposal, episode.world.seconds)
            self.moving = not self._ending and self._may_move(episode)
            self._publish()
            if self.moving or self._ending:
                break
            await self._await_change()
        self._wishes.one_turn = False

    def _hear_people(self, episode: Episode) -> None:
        for said in self._wishes.unheard:
            episode.hear(*said)
        self._wishes.unheard.clear()

    def _may_move(self, episode: Episode) -> bool:
        wishes = self._wishes
        if not all(visitor.line for visitor in self.visitors):
            return False
        if self._pairing.solver == "person":
            return wishes.one_turn or self.hands.busy or episode.world.status.settling
        awaits_first_order = self._pairing.setter == "person" and not episode.utterances
        return not awaits_first_order and (wishes.one_turn or (wishes.running and not wishes.typing))

    async def _play_turn(self, episode: Episode) -> None:
        for _ in range(STEPS_PER_SENTENCE):
            await self._await_picture_time()
            if self._ending:
                return
            changed = await asyncio.to_thread(episode.step, self.hands.take())
            if (status := episode.world.status).success or status.out_of_time:
                self._ending = self._ending or ("apple" if status.success else "time")
                await self._show(episode, 1.0)
                return
            self._publish()
            for number in range(1, _PICTURES_PER_STEP + 1):
                if number > 1:
                    await self._await_picture_time()
                if changed:
                    await self._show(episode, number / _PICTURES_PER_STEP)

    async def _await_picture_time(self) -> None:
        # Lost time is not made up: on a busy machine the world slows down, and does not jump.
        self._due = max(self._due + actions.STEP_SECONDS / _PICTURES_PER_STEP, time.monotonic())
        await asyncio.sleep(self._due - time.monotonic())

    async def _show(self, episode: Episode, progress: float) -> None:
        self._picture = await asyncio.to_thread(episode.world.picture, progress)
        for visitor in self.visitors:
            visitor.send(self._picture)

    def _keep(self, episode: Episode) -> None:
        """Pages learn that an episode has ended only once the recorder has it."""
        self._hear_people(episode)
        recorder, self.moving = self._venue.recorder, False
        by_people = self._cast.watcher is None or episode.is_overruled
        if recorder is None or self._ending == "discarded":
            self._fate = "unrecorded"
        elif not (episode.world.steps and by_people):
            self._fate = "empty"
        else:
            self._fate = "saving"
            recorder.save(lambda: episode.record(self._cast, self._goal), self._note_saved)
        self._publish()

    def _note_saved(self) -> None:
        self._fate = "saved"
        self._publish()

    async def _await_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _publish(self) -> None:
        self._changed.set()
        if self.episode:
            state = self._describe(self.episode)
            for visitor in self.visitors:
                visitor.send(state | {"ready": visitor in self._wishes.ready})

    def _describe(self, episode: Episode) -> dict[str, Any]:
        status, wishes = episode.world.status, self._wishes
        return {
            "type": "state",
            "screen": "game",
            **self._pairing._asdict(),
            "goal": self._goal,
            "step": episode.world.steps,
            "order": episode.order.text,
            "said": [[u.role, u.overrules, u.text] for u in episode.utterances[-_SHOWN_SENTENCES:]],
            "holding": status.holding,
            "can_grab": status.can_grab,
            "moving": self.moving,
            "running": wishes.running,
            "overruling": wishes.overruling,
            "partner_away": not all(visitor.line for visitor in self.visitors),
            "ending": self._ending if self._fate else None,
            "fate": self._fate,
        }
