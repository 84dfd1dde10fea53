"""One episode of a speaker over a low level, with the record that a demonstration needs."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.hierarchy import Hierarchy, HierarchyState
from hrl_lang.demos.frames import Frames
from hrl_lang.demos.store import Utterance
from hrl_lang.envs.keygate import actions
from hrl_lang.envs.keygate.env import KeyGate, KeyGateState
from hrl_lang.envs.keygate.view import View, view_of
from hrl_lang.envs.protocol import Outcome
from hrl_lang.envs.wrappers import Wrapper
from hrl_lang.errors import InputError
from hrl_lang.llm import description, replies
from hrl_lang.llm.history import History, Speaker


@dataclasses.dataclass(frozen=True)
class Played:
    success: bool
    turns: int
    utterances: tuple[Utterance, ...]  # One for each turn that had a sentence.
    frames: Frames


def play(speaker: Speaker, agent: Agent, task: str, key: PRNGKeyArray) -> Played:
    env = agent.environment(task)
    assert isinstance(env, Hierarchy) and isinstance(env.world, KeyGate)
    env = env.replace(world=_Recorder(env.world))
    state, view = _start(env, key)
    history, sentence, step = History((description.describe(jax.device_get(view)),)), "", 0
    utterances, frames = [], []
    while True:
        reply = speaker(history)
        if not isinstance(reply, str):
            raise InputError(f"A speaker must return a string, not {type(reply).__name__}; '' says nothing.")
        # After a silence the last sentence stands, as it does when training reads a demonstration.
        if said := replies.sentence_of(reply):
            sentence = said
            utterances.append(Utterance(step, round(step * actions.STEP_SECONDS, 3), "setter", said))
        state, *seen = _follow(env, state, agent.tokenizer.encode([sentence])[0])
        outcome, view, taken, latest = jax.device_get(seen)
        now = int(state.world.inner.time)
        frames.append(trees.index(taken, slice(now - step)))
        if outcome.last:
            joined = jax.tree.map(lambda *parts: np.concatenate(parts), *frames, trees.index(latest, None))
            return Played(bool(outcome.reward > 0), len(history.views), tuple(utterances), joined)
        history, step = History((*history.views, description.describe(view)), (*history.sentences, sentence)), now


class _Recorded(struct.PyTreeNode):
    inner: KeyGateState
    frame: Frames  # The one before, with the action that led here.


class _Recorder(Wrapper):
    """Keeps each step's frame in the state, which is how the low level's actions get out of `Hierarchy.follow`."""

    def start(self, key: PRNGKeyArray) -> _Recorded:
        inner = self.env.start(key)
        return _Recorded(inner, _frame(inner))

    def advance(self, state: _Recorded, action: Int[Array, "10"]) -> tuple[_Recorded, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        return _Recorded(inner, _frame(state.inner, action, outcome.reward)), outcome


def _frame(
    state: KeyGateState, action: Int[Array, "10"] | None = None, reward: Float[Array, ""] | float = 0.0
) -> Frames:
    action = jnp.asarray(actions.IDLE) if action is None else action
    return Frames.of(state.scene, state.time * actions.STEP_SECONDS, action, action, jnp.asarray(reward))


@jax.jit
def _start(env: Hierarchy, key: PRNGKeyArray) -> tuple[HierarchyState, View]:
    state = env.start(key)
    return state, view_of(state.world.inner.scene)


@jax.jit
def _follow(
    env: Hierarchy, state: HierarchyState, sentence: Int[Array, " tokens"]
) -> tuple[HierarchyState, Outcome, View, Frames, Frames]:
    """Also gives the frames of the turn, and the one that ends the episode if this turn does."""
    state, outcome, path = env.follow(state, sentence)
    return state, outcome, view_of(state.world.inner.scene), path.frame, _frame(state.world.inner)
