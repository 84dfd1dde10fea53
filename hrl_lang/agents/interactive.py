"""The interactive driver of a policy: one episode, an observation at a time, from Python."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jaxtyping import Num, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents.policy import Order, Policy
from hrl_lang.envs import Environment, observations
from hrl_lang.errors import InputError
from hrl_lang.language.listener import Listener
from hrl_lang.language.menu import Menu
from hrl_lang.language.tokenizer import Tokenizer

_RESTS = 3  # This many idle actions in a row show that a standing order is done.
_MOST_TURNS = 10  # The limit for a sentence that has another queued after it.

_start, _step, _watch = jax.jit(Policy.start), jax.jit(Policy.step), jax.jit(Policy.watch)
_begin_turn, _choose = jax.jit(Policy.begin_turn), jax.jit(Policy.choose)


class Idling(NamedTuple):
    """How a stopped agent waits: it takes `action`, except that the `kept` entries repeat those of its last action."""

    action: Sequence[float]
    kept: tuple[int, ...] = ()

    def after(self, last: Num[np.ndarray, " action"] | None) -> Num[np.ndarray, " action"]:
        keeps = np.isin(np.arange(len(self.action)), self.kept)
        return np.array(self.action) if last is None else np.where(keeps, last, self.action).astype(last.dtype)


class Status(NamedTuple):
    """The sentences that are `done`, the one that it is `doing`, those `remaining`, and those `given_up`."""

    done: list[str]
    doing: str  # Empty once an order is done.
    remaining: list[str]
    given_up: list[str]  # What was left of an order that made no progress for too long.


class Commanded(Protocol):
    """What a policy needs of its agent."""

    @property
    def tokenizer(self) -> Tokenizer | Menu: ...

    @property
    def idling(self) -> Idling | None: ...

    def pure_policy(self, env: Environment) -> Policy: ...

    def check_follows(self) -> None: ...

    @property
    def listener(self) -> Listener: ...


class InteractivePolicy:
    """Plays one episode: call it with each observation in turn. `sentence`, `tell` and `status` are public too."""

    def __init__(self, agent: Commanded, env: Environment, key: PRNGKeyArray) -> None:
        self._agent, self._env, self._tokenizer, self._policy = agent, env, agent.tokenizer, agent.pure_policy(env)
        self._state = _start(self._policy, key)
        self._order = Order(self._tokenizer.encode([""])[0], np.False_, np.False_)  # type: ignore[arg-type]
        self._told: str | None = None  # What the low level hears in place of the high level's sentence.
        self._text: str | None = None  # The person's order,
        self._queue: list[str] | None = None  # and its sentences that are not done. None if there is no order.
        self._done, self._given_up = list[str](), list[str]()
        self._last: np.ndarray | None = None  # Its last action.
        self._steps, self._rests = 0, 0  # The steps under this sentence, and the idle steps in a row at their end.

    def __call__(self, observation: Any) -> Any:
        """Returns the action. It and the observation are in the environment's own format: Gymnasium's, if hosted."""
        try:
            imported = trees.index(self._env.import_observations(observations.stack([observation])), 0)
        except (TypeError, ValueError) as error:
            raise InputError(f"The policy was given {error}; give it one observation, as it comes.") from error
        if not trees.is_finite(imported):
            raise InputError("The observation holds NaN or infinity; keep it finite.")
        return self._env.export_action(self.act(imported))

    @property
    def sentence(self) -> str:
        """What the low level is following. It is empty before the first step, and for a flat agent."""
        if self._told is not None:
            return self._told
        return self._tokenizer.decode(self._state.turn.sentence) if self._state.turn else ""

    @property
    def status(self) -> Status:
        """The status at the last observation. Without a plan, it covers only the order's own sentences."""
        if self._queue is None:
            return Status([], self.sentence, [], [])
        return Status(list(self._done), "".join(self._queue[:1]), self._queue[1:], self._given_up)

    def tell(self, sentence: str | None) -> None:
        """Gives an order in your own words, or withdraws it with None. Repeating the current order changes nothing."""
        if sentence is None or sentence != self._text or self._given_up:
            self._queue = None if sentence is None else self._understood(sentence)
            self._text, self._done, self._given_up = sentence, [], []
            self.hear(None if self._queue is None else "".join(self._queue[:1]))

    def hear(self, sentence: str | None) -> None:
        """From the next step on, the low level follows `sentence` as it is. None returns control to the high level."""
        if sentence is not None or self._told is not None:
            tokens = self._tokenizer.encode([sentence or ""])[0]
            self._told, self._order = sentence, Order(tokens, np.bool(sentence is not None), np.True_)  # type: ignore[arg-type]
            self._steps, self._rests = 0, 0

    def act(self, observation: PyTree) -> Num[np.ndarray, " action"]:
        """Like a call, but the observation and the action are in the format of the `Environment` protocol."""
        self.track(observation)
        self._state, chosen = _step(self._policy, self._state, observation, self._order)
        self._order = self._order.replace(is_new=np.False_)
        idle = self.idle_action() if self._is_stopped else None
        self._last = action = np.array(chosen if idle is None else idle, chosen.dtype)
        self._steps += 1
        self._rests = (self._rests + 1) * np.array_equal(action, self._env.keyboard_controls.idle or ())
        return action.copy()

    def idle_action(self) -> Num[np.ndarray, " action"] | None:
        return self._agent.idling.after(self._last) if self._agent.idling else None

    def track(self, observation: PyTree) -> None:
        """Goes on to an order's next sentence once one is done. The last one stays, since it may have no end."""
        if not self._queue:
            return
        rule, is_done = self._policy.rule, self._rests >= _RESTS and self._policy.rule.standing_orders
        if rule.tracker and self._steps:
            is_done |= bool(np.any(self.progress_at(observation).reached & rule.tracker.told(self._order.sentence)))
        if len(self._queue) > 1 and self._steps % rule.steps == 0:
            is_done |= self._steps >= (self._agent.listener.duration(self._queue[0]) or np.inf)
        can_tell = rule.tracker or rule.standing_orders  # Whether the end of a sentence can be detected.
        is_late = self._steps >= rule.steps * (_MOST_TURNS if can_tell else 1) and len(self._queue) > 1
        if is_done or (is_late and not can_tell):
            self._done.append(self._queue.pop(0))
            if self._queue:
                self.hear(self._queue[0])
        elif is_late:  # Later sentences may depend on this one, as a jump depends on having the key.
            self._given_up, self._queue = self._queue, []
            self.hear("")

    @property
    def _is_stopped(self) -> bool:
        return bool(self._given_up) or (self._queue == [] and not self._done and self._text != "")

    def _understood(self, text: str) -> list[str]:
        self._agent.check_follows()
        return [] if isinstance(text, str) and not text.strip() else self._agent.listener.understand(text)

    def turn_is_over(self, observation: PyTree) -> bool:
        return bool(_watch(self._policy, self._state, observation)[1])

    def progress_at(self, observation: PyTree) -> Any:
        """Returns the tracker's progress after `observation`, on the host, without changing the policy's state."""
        return jax.device_get(_watch(self._policy, self._state, observation)[0].turn.progress)

    def watch(self, observation: PyTree, action: Num[np.ndarray, " action"] | None = None) -> None:
        """Tracks a step that someone else took. If the agent is then stopped, it idles as if `action` were its own."""
        self._state, self._last = _watch(self._policy, self._state, observation)[0], action

    def speak(self, observation: PyTree) -> str:
        """The high level's sentence for a turn that someone else carries out."""
        self._state = _begin_turn(self._policy, self._state, observation)
        return self.sentence

    def choose(self, observation: PyTree, sentences: Sequence[str]) -> int:
        """In place of `speak`: scores each sentence under the decoder, and gives the index of the most likely."""
        self._state, choice = _choose(self._policy, self._state, observation, self._tokenizer.encode(sentences))
        return int(choice)
