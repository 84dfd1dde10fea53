"""The interactive driver of a policy: one episode, an observation at a time, from Python."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Num, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents.policy import Order, Policy
from hrl_lang.envs import Environment, observations
from hrl_lang.errors import InputError
from hrl_lang.language.menu import Menu
from hrl_lang.language.tokenizer import Tokenizer

_start, _step, _watch = jax.jit(Policy.start), jax.jit(Policy.step), jax.jit(Policy.watch)
_begin_turn, _choose = jax.jit(Policy.begin_turn), jax.jit(Policy.choose)


class InteractivePolicy:
    """Plays one episode: call it with each observation in turn. `sentence` and `tell` are public too."""

    def __init__(self, policy: Policy, env: Environment, tokenizer: Tokenizer | Menu, key: PRNGKeyArray) -> None:
        self._policy, self._env, self._tokenizer, self._state = policy, env, tokenizer, _start(policy, key)
        self._told: str | None = None
        self._order = Order(tokenizer.encode([""])[0], np.False_, np.False_)  # type: ignore[arg-type]

    def __call__(self, observation: Any) -> Any:
        """The action. Both are in the environment's own forms, so Gymnasium's for a hosted one."""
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

    def tell(self, sentence: str | None) -> None:
        """From the next step on, the low level follows `sentence` in place of the high level's. None hands back."""
        if self._policy.low is None and sentence is not None:
            raise InputError("A flat agent does not follow sentences; give a hierarchical run.")
        if sentence != self._told:
            tokens = self._tokenizer.encode_whole("" if sentence is None else sentence)
            self._told, self._order = sentence, Order(tokens, np.bool(sentence is not None), np.True_)  # type: ignore[arg-type]

    def act(self, observation: PyTree) -> Num[np.ndarray, " action"]:
        """The same as a call, in the protocol's forms."""
        self._state, action = _step(self._policy, self._state, observation, self._order)
        self._order = self._order.replace(is_new=np.False_)
        return np.array(action)

    def turn_is_over(self, observation: PyTree) -> bool:
        return bool(_watch(self._policy, self._state, observation)[1])

    def progress_at(self, observation: PyTree) -> Any:
        """What the tracker will make of `observation`, on the host."""
        return jax.device_get(_watch(self._policy, self._state, observation)[0].turn.progress)

    def watch(self, observation: PyTree) -> None:
        """Follows a step that someone else took."""
        self._state = _watch(self._policy, self._state, observation)[0]

    def speak(self, observation: PyTree) -> str:
        """The high level's sentence for a turn that someone else carries out."""
        self._state = _begin_turn(self._policy, self._state, observation)
        return self.sentence

    def choose(self, observation: PyTree, sentences: Sequence[str]) -> int:
        """In place of `speak`: scores each sentence under the decoder, and gives the index of the most likely."""
        self._state, choice = _choose(self._policy, self._state, observation, self._tokenizer.encode(sentences))
        return int(choice)
