"""Environments around environments."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.envs.protocol import Environment, Outcome, State, no_outcome


def _forwarded(name: str, states: int = 0) -> Any:
    """The wrapped environment's method. Its first arguments, `states` in number, are unwrapped."""

    def method(self: "Wrapper", *arguments: Any) -> Any:
        return getattr(self.env, name)(*(state.inner for state in arguments[:states]), *arguments[states:])

    return method


class Wrapper(Environment):
    """Has the actions, observations and optional methods of `env`, whose state it keeps as `inner`."""

    env: Environment

    action_spec = property(lambda self: self.env.action_spec)
    subgoal_sentences = property(lambda self: self.env.subgoal_sentences)
    keyboard_controls = property(lambda self: self.env.keyboard_controls)
    briefing = property(lambda self: self.env.briefing)
    is_success = _forwarded("is_success", states=1)
    summarize_path = _forwarded("summarize_path", states=1)
    render = _forwarded("render", states=1)
    render_video = _forwarded("render_video", states=1)
    render_live = _forwarded("render_live", states=2)
    describe = _forwarded("describe", states=1)
    play_status = _forwarded("play_status", states=1)
    event_features = _forwarded("event_features")
    image_features = _forwarded("image_features")
    subgoals_reached = _forwarded("subgoals_reached")
    import_observations = _forwarded("import_observations")
    import_actions = _forwarded("import_actions")
    export_action = _forwarded("export_action")

    def observe(self, state: State) -> PyTree:
        return self.env.observe(state.inner)

    @property
    def event_observer(self) -> Environment:
        observer = self.env.event_observer
        return self if observer is self.env else self.replace(env=observer)


class AutoResetState(struct.PyTreeNode):
    inner: State
    key: PRNGKeyArray
    ended: Bool[Array, ""]


class AutoReset(Wrapper):
    """Starts a new level on the step after an episode ends, ignoring that step's action.

    The final observation thus stays in the stream, where a learner needs it to bootstrap at a time limit,
    and each step draws exactly one frame.
    """

    def start(self, key: PRNGKeyArray) -> AutoResetState:
        key, level_key = jax.random.split(key)
        return AutoResetState(self.env.start(level_key), key, jnp.bool(False))

    def advance(self, state: AutoResetState, action: Num[Array, " action"]) -> tuple[AutoResetState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        advanced = AutoResetState(inner, state.key, outcome.last)
        return trees.select(state.ended, (self.start(state.key), no_outcome()), (advanced, outcome))


class SpareState(struct.PyTreeNode):
    inner: State
    spare: State
    ended: Bool[Array, ""]
    used: Bool[Array, ""]  # Whether an episode has started from `spare`.


class SpareReset(Wrapper):
    """Like `AutoReset`, but the next episode starts from a spare state, which the caller renews once it is used.

    Under `vmap`, `AutoReset` makes a level at every step, and a level may cost far more than a step.
    """

    def start(self, key: PRNGKeyArray) -> SpareState:
        inner = self.env.start(key)
        return SpareState(inner, inner, jnp.bool(False), jnp.bool(True))

    def advance(self, state: SpareState, action: Num[Array, " action"]) -> tuple[SpareState, Outcome]:
        inner, outcome = trees.select(state.ended, (state.spare, no_outcome()), self.env.advance(state.inner, action))
        return SpareState(inner, state.spare, outcome.last, state.used | state.ended), outcome


class TimeLimitState(struct.PyTreeNode):
    inner: State
    time: Int[Array, ""]


class TimeLimit(Wrapper):
    """Truncates an episode that has not ended after `steps`."""

    steps: int = struct.field(pytree_node=False)

    def start(self, key: PRNGKeyArray) -> TimeLimitState:
        return TimeLimitState(self.env.start(key), jnp.int32(0))

    def advance(self, state: TimeLimitState, action: Num[Array, " action"]) -> tuple[TimeLimitState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        out_of_time = (state.time + 1 >= self.steps) & jnp.logical_not(outcome.terminated)
        return TimeLimitState(inner, state.time + 1), outcome.replace(truncated=outcome.truncated | out_of_time)
