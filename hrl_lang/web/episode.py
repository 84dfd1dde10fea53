"""One live episode: the environment, its scripts and agents, and the sentences. `game` handles timing and people."""

import io
import time
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from hrl_lang.agents.agent import Agent
from hrl_lang.agents.turns import TurnRule
from hrl_lang.config import TurnConfig
from hrl_lang.demos.demonstrations import Demonstrations, Player
from hrl_lang.demos.recorder import Recorder
from hrl_lang.demos.scripts import Scripts
from hrl_lang.envs.interface import as_image
from hrl_lang.envs.worlds import World

KINDS = ("person", "scripted", "agent")
_HEIGHTS = 360, 640
_check_turn = jax.jit(TurnRule.check)


class Pairing(NamedTuple):
    """The kind of player in each role."""

    setter: str
    solver: str


class Cast(NamedTuple):
    setter: Player
    solver: Player
    watcher: Player | None = None  # A person who may overrule a Setter that is a machine.


class Episode:
    """A live episode. The constructor blocks on JAX, and so do `consult`, `step`, `picture` and `demonstration`."""

    def __init__(
        self, world: World, task: str, agent: Agent | None, scripts: Scripts | None, pairing: Pairing, key: PRNGKeyArray
    ) -> None:
        began, (level_key, *policy_keys) = time.monotonic(), jax.random.split(key, 3)
        self.record = Recorder(world, task, level_key, lambda: time.monotonic() - began)
        self.env, self._agent, self._pairing, self._before = self.record.env, agent, pairing, self.record.state
        self._menu = [entry.sentence for entry in scripts.menu] if scripts else []
        self._scripted = scripts.pair() if scripts and "scripted" in pairing else None
        self._high, self._low = (
            agent.interactive(self.env, key) if agent and kind == "agent" else None
            for kind, key in zip(pairing, policy_keys, strict=True)
        )
        self._rule = agent.turn_rule(self.env) if agent else TurnRule(TurnConfig().steps)
        self.order, self._taken, self._progress = "", 0, self._rule.start()
        self.log: list[tuple[str, bool, str]] = []  # Each row's role, whether it overrules, and its text.
        self._pending_order: tuple[str, str, bool, float | None] | None = (
            None  # An order that no step has followed yet.
        )
        self._is_commanded = False  # Whether the agent follows a person's order.
        self._driven: list[int] = []  # The steps that a person took in the agent's place.
        self._check_turn()
        self.turn_is_over = True
        self.status = self.env.play_status(self.record.state)
        self.description = ""  # In place of a picture.

    def consult(self) -> str:
        """Begins a turn, and gives what a machine Setter would say, if anything.

        Call it at every turn, overruled or not, since the Setter has memory.
        """
        self.turn_is_over, self._taken = False, 0
        if self._scripted and self._pairing.setter == "scripted":
            return self._scripted.speak(self.record.state)
        if not (self._high and self._agent and self._agent.speaks):
            return ""
        if self._pairing.solver == "scripted":  # It cannot read, so the high level picks from its menu.
            return self._menu[self._high.choose(self.record.observation, self._menu)]
        return self._high.speak(self.record.observation)

    def hear(self, text: str, seconds: float | None = None, role: str = "setter", overrules: bool = False) -> None:
        """Passes on a sentence. An order to a machine is recorded only with the first step that follows it."""
        self.log.append((role, overrules, text))
        if self._pairing.solver == "person":
            self.record.say(text, role, overrules, seconds)
        else:
            self._pending_order = text, role, overrules, self.record.clock() if seconds is None else seconds
        if role != "setter":
            return
        self.order = text
        if self._scripted:
            self._scripted.hear(self.record.state, text)
        if self._low and self._agent and "low" in self._agent.params:
            self._is_commanded = overrules or self._pairing.setter == "person"
            self._low.tell(None)  # "A bit left", said twice, is done twice.
            (self._low.tell if self._is_commanded else self._low.hear)(text)

    def transfer_control(self, role: str) -> None:
        """Logs that a person takes control ("take_over") or returns it ("hand_back"). The current order ends."""
        self.log.append((role, True, ""))
        self.order, self._pending_order, self._is_commanded, self.turn_is_over = "", None, False, True

    def step(self, persons_action: np.ndarray | None) -> None:
        record, self._before = self.record, self.record.state
        if self._pending_order:
            record.say(*self._pending_order)
            self._pending_order = None
        if persons_action is not None and self._low:
            self._driven.append(record.steps)
            self._low.watch(record.observation, persons_action)
        record.step(self._machines_action() if persons_action is None else persons_action)
        self._taken += 1
        self._check_turn()
        if self._high and self._rule.tracker:
            self._high.watch(record.observation)
        if self._low and self._is_commanded:  # Its turn ends on its own goal, and not on the silenced high level's.
            doing = self._low.status.doing
            self._low.track(record.observation)
            self._taken *= self._low.status.doing == doing  # Each sentence of a sequence gets a turn of its own.
            is_open_ended = not ((self._agent and self._agent.subgoals) or self._low.status.remaining)
            self.turn_is_over = not self._low.status.doing or (is_open_ended and self._taken >= self._rule.steps)
        self.status = self.env.play_status(record.state)

    @property
    def idle_action(self) -> np.ndarray | None:
        """What the entries that a person's keys leave alone are set to, once they have taken over."""
        return self._low.idle_action() if self._low else None

    @property
    def page_state(self) -> dict[str, Any]:
        """For the page: the current sentence, the status of a person's order, and the plan's finished steps."""
        status = self._low.status if self._low and self._is_commanded else None
        reached = self._progress.happened.tolist() if self._agent and self._agent.subgoals else []
        return {
            "order": (status and status.doing) or self.order,
            "understood": [status.doing, *status.remaining] if status and status.doing else [],
            "outcome": "" if not status or status.doing else "given_up" if status.given_up else "done",
            "reached": reached,
        }

    def picture(self, progress: float = 1.0) -> bytes | None:
        """Returns a JPEG of the view at the share `progress` of the last step, if there is one."""
        drawn = self.env.render_live(self._before, self.record.state, progress)
        if drawn is None:
            if progress == 1:
                self.description = self.env.describe(self.record.state)
            return None
        file = io.BytesIO()
        as_image(drawn, *_HEIGHTS).save(file, "JPEG", quality=85)
        return file.getvalue()

    @property
    def is_overruled(self) -> bool:
        return bool(self._driven) or any(said.overrules for said in self.record.utterances)

    def demonstration(self, cast: Cast, goal: str) -> Demonstrations:
        overruler = (cast.watcher or cast.setter) if self.is_overruled else None
        return self.record.demonstration(goal, cast.setter, cast.solver, overruler, tuple(self._driven))

    def _check_turn(self) -> None:
        sentence = self._agent.tokenizer.encode([self.order])[0] if self._agent else None
        self._progress, is_over = _check_turn(
            self._rule, self._progress, sentence, self._taken, self.record.observation
        )
        self.turn_is_over = bool(is_over)

    def _machines_action(self) -> np.ndarray:
        if self._low is None:
            assert self._scripted
            return self._scripted.act(self.record.state)
        if self._agent and "low" in self._agent.params and not self.order:
            self._low.hear("")
        return self._low.act(self.record.observation)
