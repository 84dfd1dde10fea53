"""One pair's episodes, in real time.

Play goes in turns, of eight steps unless the agent has others, and between turns the world waits for the people.
A person's turn runs to its end, and sentences are heard after it. A machine's stops as soon as a person types or gives
an order. In a turn-based world, a person takes one step with each key, and may speak before any.
"""

import asyncio
import dataclasses
import time
from typing import Any

from hrl_lang.errors import InputError
from hrl_lang.web.episode import Cast, Episode, Pairing
from hrl_lang.web.keyboard import Keyboard
from hrl_lang.web.messages import MalformedError, Message, RefusedError, check_sentence
from hrl_lang.web.venue import Venue
from hrl_lang.web.visitor import Visitor

_PICTURES_PER_STEP = 2  # The first shows the step half done.
_MAX_SENTENCES, _SHOWN_SENTENCES = 2000, 40


@dataclasses.dataclass
class _Requests:
    """What the people have asked of the episode."""

    running: bool  # Turns follow one another automatically.
    one_turn: bool = False
    finishing: bool = False  # A turn that was asked for has begun, and goes on after an interruption.
    interrupted: bool = False
    overruling: bool = False
    driving: bool = False  # A person's keys move the body, in the agent's place.
    unheard: list[tuple[str, float, str, bool]] = dataclasses.field(default_factory=list)
    ready: set[Visitor] = dataclasses.field(default_factory=set)  # For the next episode.


class Game:
    def __init__(self, venue: Venue, visitors: list[Visitor], pairing: Pairing, cast: Cast, goal: str) -> None:
        self._venue, self._pairing, self._cast, self._goal = venue, pairing, cast, goal
        self.visitors = visitors
        self.episode: Episode | None = None
        self.keyboard, self._requests = self._new_keyboard(), _Requests(running=False)
        self._proposal = ""  # A machine Setter's, for this turn.
        self._typing = False  # It outlasts an episode, as the text in the box does.
        self._hands = "hand_back"  # Who is in control, as last reported to the episode.
        self._held = False  # Whether a failed save blocks play, as last reported to the pages.
        self._ending: str | None = None
        self._save_status: str | None = None  # What became of the recording.
        self._results: list[bool] = []  # Whether each episode that was played to an end succeeded.
        self.moving, self._picture, self._due = False, b"", 0.0
        self._closed, self._changed = False, asyncio.Event()

    async def run(self) -> None:
        while not self._closed:
            episode = await self._begin()
            while not self._ending:
                await self._await_turn(episode)
                await self._play_turn(episode)
            self._keep(episode)
            while not (self._closed or self._may_begin()):
                await self._await_change()

    @property
    def is_under_way(self) -> bool:
        return self.episode is not None and not self._ending and self.episode.record.steps > 0

    def close(self) -> None:
        """Ends `run`. An episode that has just finished is saved first."""
        self._closed, self._ending, self.visitors = True, self._ending or "discarded", []
        self._changed.set()

    def greet(self, visitor: Visitor) -> None:
        """Sends the current picture and state to a page that has reconnected."""
        if self._picture:
            visitor.send(self._picture)
        self._publish()

    def miss(self, visitor: Visitor) -> None:
        """Releases all keys when a page disconnects, since it can no longer report their release."""
        self.keyboard = self._new_keyboard()
        self._publish()

    def note_disk(self) -> None:
        if self._held != self._venue.is_held:
            self._publish()

    def handle(self, visitor: Visitor, message: Message) -> None:
        requests, kind = self._requests, message["type"]
        sets, solves = visitor.seat != "solver", visitor.seat != "setter"
        commands_machine = sets and self._pairing.solver != "person"
        if kind == "next" and self._ending:
            requests.ready.add(visitor)
        elif kind == "typing" and commands_machine:
            self._typing = message["on"]
            requests.interrupted |= self._typing
        elif self._ending or self.episode is None:  # The message was sent before the episode ended.
            if kind == "say":
                raise RefusedError("The episode ended before that sentence arrived.")
            return
        elif kind in ("keys", "aim") and not self._are_all_present:
            return
        elif kind == "keys" and (solves or self._may_drive):
            self.keyboard.hold(message["held"])
            if self._may_drive and self.keyboard.busy and not requests.driving:
                requests.overruling = self._cast.watcher is not None
                self._redirect(running=False, driving=True)
        elif kind == "aim" and solves:
            self.keyboard.aim(message["turn"], message["look"])
        elif kind in ("say", "choose"):
            self._say(self.episode, visitor, message)
        elif kind == "turn" and (solves or commands_machine):
            requests.one_turn = True
        elif kind == "run" and commands_machine:
            requests.running, requests.finishing, requests.interrupted = message["on"], False, True
        elif kind == "hand_back" and self._cast.watcher:
            requests.overruling = False
            self._redirect(running=True, driving=False)
        elif kind in ("finish", "discard"):
            self._ending = f"{kind}ed"
        else:
            raise RefusedError("Your role cannot do that.")
        self._publish()

    def _say(self, episode: Episode, visitor: Visitor, message: Message) -> None:
        requests, role = self._requests, "solver" if visitor.seat == "solver" else "setter"
        if (message["type"] == "choose") != (self._pairing.solver == "scripted"):
            raise RefusedError(
                "The scripted player takes only its listed commands, and other players take only sentences."
            )
        if len(episode.log) + len(requests.unheard) >= _MAX_SENTENCES:
            raise RefusedError("This episode has reached its limit of sentences.")
        if message["type"] == "choose" and message["entry"] >= len(self._venue.menu):
            raise MalformedError
        order = self._venue.menu[message["entry"]].sentence if message["type"] == "choose" else message["text"]
        check_sentence(order)
        if self._pairing.solver == "agent" and (agent := self._venue.agent):
            if not self._venue.follows:
                raise RefusedError("A flat agent takes no orders.")
            try:
                agent.understand(order)
            except InputError as error:
                raise RefusedError(str(error)) from error
        if self._cast.watcher and not requests.overruling:
            requests.overruling, requests.running = True, False
        if self._pairing.solver != "person":
            self._redirect(requests.running, driving=False)
            requests.one_turn = True
        requests.unheard.append((order, episode.record.clock(), role, requests.overruling))

    def _redirect(self, running: bool, driving: bool) -> None:
        """Ends a machine's turn at once. An order that it has not begun is never carried out."""
        requests = self._requests
        requests.running, requests.driving, requests.interrupted = running, driving, True
        requests.one_turn = requests.finishing = False
        requests.unheard.clear()

    @property
    def _may_drive(self) -> bool:
        return self._pairing.solver == "agent" and self._venue.can_take_over

    @property
    def _is_by_person(self) -> bool:
        return self._pairing.solver == "person" or self._requests.driving

    @property
    def _are_all_present(self) -> bool:
        return all(visitor.is_present for visitor in self.visitors)

    def _may_begin(self) -> bool:
        everyone_ready = len(self._requests.ready) == len(self.visitors)
        return everyone_ready and self._save_status != "saving" and not self._venue.is_held

    async def _begin(self) -> Episode:
        episode = await asyncio.to_thread(self._venue.begin, self._pairing)
        await self._show(episode, 1.0)
        self.episode, self._ending, self._save_status = episode, "discarded" if self._closed else None, None
        self.keyboard, self._requests = self._new_keyboard(), _Requests(running=self._cast.watcher is not None)
        self._hands = "hand_back"
        return episode

    async def _await_turn(self, episode: Episode) -> None:
        requests = self._requests
        while not self._ending:
            self._report_control(episode)
            if episode.turn_is_over or (requests.unheard and self._pairing.solver != "person"):
                self._proposal = await asyncio.to_thread(episode.consult)
                self._report_control(episode)
                if episode.turn_is_over:
                    continue
            self._hear_people(episode)
            if self._pairing.setter != "person" and not requests.overruling:
                # A person decides for themselves whether a lost level is worth going on with.
                if self._why_lost(episode):
                    self._ending = "lost"
                elif self._proposal and self._proposal != episode.order:
                    episode.hear(self._proposal)
            self.moving = not self._ending and self._may_move(episode)
            self._publish()
            if self.moving or self._ending:
                break
            await self._await_change()
        requests.finishing |= requests.one_turn
        requests.one_turn = requests.interrupted = False

    def _report_control(self, episode: Episode) -> None:
        """Tells the episode if a person has taken the keys, or has handed back, since the last step."""
        requests = self._requests
        hands = (
            "take_over"
            if requests.driving
            else "order"
            if requests.overruling or not self._cast.watcher
            else "hand_back"
        )
        if hands not in ("order", self._hands):
            episode.transfer_control(hands)
            self.keyboard.rest_at(episode.idle_action if requests.driving else None)
        self._hands = hands

    def _why_lost(self, episode: Episode) -> str:
        """Returns why the task can no longer be done, or "". Only the first goal, the task itself, can be lost."""
        goals = episode.env.briefing.goals
        return episode.status.lost if not goals or self._goal == goals[0].name else ""

    def _hear_people(self, episode: Episode) -> None:
        for said in self._requests.unheard:
            episode.hear(*said)
        self._requests.unheard.clear()

    def _may_move(self, episode: Episode) -> bool:
        requests = self._requests
        if not self._are_all_present:
            return False
        if self._is_by_person:
            waits_for_keys = self.keyboard.is_turn_based
            return self.keyboard.busy or (not waits_for_keys and (requests.one_turn or episode.status.settling))
        awaits_an_order = self._pairing.setter == "person" and not episode.order
        goes_on = requests.finishing or (requests.running and not episode.page_state["outcome"])
        return not awaits_an_order and (requests.one_turn or (goes_on and not self._typing))

    async def _play_turn(self, episode: Episode) -> None:
        requests, by_person = self._requests, self._is_by_person
        by_key = by_person and self.keyboard.is_turn_based
        while not episode.turn_is_over:
            if not by_key:
                await self._await_picture_time()
            is_interrupted = requests.interrupted and self._pairing.solver != "person"
            if self._ending or is_interrupted or ((by_key or requests.driving) and not self.keyboard.busy):
                return
            await asyncio.to_thread(episode.step, self.keyboard.take() if by_person else None)
            requests.finishing &= not episode.turn_is_over
            if (outcome := episode.record.outcome).last:
                ending = "won" if episode.record.success else "over" if outcome.terminated else "time"
                self._ending = self._ending or ending
            if self._ending or by_key:
                await self._show(episode, 1.0)
                return
            self._publish()
            for number in range(1, _PICTURES_PER_STEP + 1):
                if number > 1:
                    await self._await_picture_time()
                await self._show(episode, number / _PICTURES_PER_STEP)

    async def _await_picture_time(self) -> None:
        # Lost time is not made up: on a busy machine the world slows down, and does not jump.
        self._due = max(self._due + self._venue.env.briefing.step_seconds / _PICTURES_PER_STEP, time.monotonic())
        await asyncio.sleep(self._due - time.monotonic())

    async def _show(self, episode: Episode, progress: float) -> None:
        picture = await asyncio.to_thread(episode.picture, progress)
        if picture and picture != self._picture:
            self._picture = picture
            for visitor in self.visitors:
                visitor.send(picture)

    def _new_keyboard(self) -> Keyboard:
        return Keyboard(self._venue.env.keyboard_controls, self._venue.env.action_spec.shape[0])

    def _keep(self, episode: Episode) -> None:
        """Hands the episode to the saver, if it is to be recorded, and only then tells the pages that it has ended."""
        self._hear_people(episode)
        saver, self.moving = self._venue.saver, False
        if episode.record.steps and self._ending != "discarded":
            self._results.append(episode.record.success)
        by_people = self._cast.watcher is None or episode.is_overruled
        if saver is None or self._ending == "discarded":
            self._save_status = "unrecorded"
        elif not (episode.record.steps and by_people):
            self._save_status = "empty"
        else:
            self._save_status = "saving"
            saver.save(lambda: episode.demonstration(self._cast, self._goal), self._set_save_status)
        self._publish()

    def _set_save_status(self, fate: str) -> None:
        self._save_status = fate
        self._publish()

    async def _await_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _publish(self) -> None:
        self._changed.set()
        self._held = self._venue.is_held
        if self.episode:
            state = self._describe(self.episode)
            for visitor in self.visitors:
                away = any(not other.is_present for other in self.visitors if other is not visitor)
                visitor.send(state | {"ready": visitor in self._requests.ready, "partner_away": away})

    def _describe(self, episode: Episode) -> dict[str, Any]:
        status, requests = episode.status, self._requests
        return {
            "type": "state",
            "screen": "game",
            **self._pairing._asdict(),
            "goal": self._goal,
            "step": episode.record.steps,
            **episode.page_state,
            "said": episode.log[-_SHOWN_SENTENCES:],
            "words": status.words,
            "status": status.text,
            "click": status.click,
            "description": episode.description,
            "moving": self.moving,
            "running": requests.running,
            "overruling": requests.overruling,
            "driving": requests.driving,
            "succeeded": bool(self._ending and episode.record.steps) and episode.record.success,
            "tally": [sum(self._results), len(self._results)],
            "lost": self._why_lost(episode) if self._ending in (None, "lost") else "",
            "held": self._held,
            "ending": self._ending if self._save_status else None,
            "fate": self._save_status,
        }
