"""Environment wrappers."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.envs.protocol import Environment, Outcome, State, no_outcome

_STARTS_AT_ONCE = 8


def _forwarded(name: str, states: int = 0) -> Any:
    """Returns a method that calls the wrapped environment's, after unwrapping its first `states` arguments."""

    def method(self: "Wrapper", *arguments: Any) -> Any:
        return getattr(self.env, name)(*(state.inner for state in arguments[:states]), *arguments[states:])

    return method


class Wrapper(Environment):
    """Has the actions, observations and optional methods of `env`, whose state it keeps as `inner`."""

    env: Environment

    action_spec = property(lambda self: self.env.action_spec)
    subgoal_sentences = property(lambda self: self.env.subgoal_sentences)
    categories = property(lambda self: self.env.categories)
    parts_with_features = property(lambda self: self.env.parts_with_features)
    keyboard_controls = property(lambda self: self.env.keyboard_controls)
    briefing = property(lambda self: self.env.briefing)
    is_hosted = property(lambda self: self.env.is_hosted)
    can_replay = property(lambda self: self.env.can_replay)
    named_entries = property(lambda self: self.env.named_entries)
    own_time_limit = property(lambda self: self.env.own_time_limit)
    reports_success = property(lambda self: self.env.reports_success)
    success_bar = property(lambda self: self.env.success_bar)
    reported_success = _forwarded("reported_success", states=1)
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
        return self._around(self.env.event_observer)

    def until_success(self) -> Environment:
        return self._around(self.env.until_success())

    def watched(self) -> Environment:
        return self._around(self.env.watched())

    def _around(self, env: Environment) -> Environment:
        return self if env is self.env else self.replace(env=env)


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
        fresh = _start_if(self, state.key, state.ended) if jax.default_backend() == "cpu" else self.start(state.key)
        return trees.select(state.ended, (fresh, no_outcome()), (advanced, outcome))


@jax.custom_batching.custom_vmap
def _start_if(env: Environment, key: PRNGKeyArray, needed: Bool[Array, ""]) -> State:
    """Returns `env.start(key)` where `needed` is set, and an arbitrary state elsewhere."""
    return env.start(key)


@_start_if.def_vmap
def _start_only_those_needed(
    size: int, is_batched: list[PyTree], env: Environment, keys: PRNGKeyArray, needed: Bool[Array, " batch"]
) -> tuple[State, PyTree]:
    """Few episodes of a batch end in any one step, so their levels are made in small groups."""
    if size < 2 * _STARTS_AT_ONCE or any(jax.tree.leaves(is_batched[0])) or not all(is_batched[1:]):
        axes = jax.tree.map(lambda flag: 0 if flag else None, tuple(is_batched))
        states = jax.vmap(_start_if.fun, axes, axis_size=size)(env, keys, needed)
        return states, jax.tree.map(lambda _: True, states)
    group = max(_STARTS_AT_ONCE, size // 32)
    (places,) = jnp.nonzero(needed, size=size + group, fill_value=size)

    def start_group(number: Array, states: State) -> State:
        at = jax.lax.dynamic_slice_in_dim(places, number * group, group)
        return jax.tree.map(lambda all, new: all.at[at].set(new, mode="drop"), states, jax.vmap(env.start)(keys[at]))

    blank = trees.zeros(jax.eval_shape(jax.vmap(env.start), keys))
    states = jax.lax.fori_loop(0, -(-needed.sum() // group), start_group, blank)
    return states, jax.tree.map(lambda _: True, states)


class SpareState(struct.PyTreeNode):
    inner: State
    spare: State
    ended: Bool[Array, ""]
    used: Bool[Array, ""]  # Whether an episode has started from `spare`.


class SpareReset(Wrapper):
    """Like `AutoReset`, but the next episode starts from a spare state, which the caller renews once it is used.

    On an accelerator `AutoReset` makes a level at every step, and a level may cost far more than a step.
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

    @property
    def own_time_limit(self) -> int:
        return min(self.steps, self.env.own_time_limit or self.steps)

    def start(self, key: PRNGKeyArray) -> TimeLimitState:
        return TimeLimitState(self.env.start(key), jnp.int32(0))

    def advance(self, state: TimeLimitState, action: Num[Array, " action"]) -> tuple[TimeLimitState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        out_of_time = (state.time + 1 >= self.steps) & jnp.logical_not(outcome.terminated)
        return TimeLimitState(inner, state.time + 1), outcome.replace(truncated=outcome.truncated | out_of_time)


class Inner(struct.PyTreeNode):
    inner: State


class UntilSuccess(Wrapper):
    """Terminates an episode as soon as it reports success."""

    def start(self, key: PRNGKeyArray) -> Inner:
        return Inner(self.env.start(key))

    def advance(self, state: Inner, action: Num[Array, " action"]) -> tuple[Inner, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        won = jnp.asarray(self.env.reported_success(inner)) > 0
        return Inner(inner), Outcome(outcome.reward, outcome.terminated | won, outcome.truncated & ~won)


class SuccessBar(UntilSuccess):
    """Also sets what the last reward must exceed for an episode to succeed."""

    bar: float = struct.field(pytree_node=False)

    @property
    def success_bar(self) -> float:
        return self.bar

    def with_time_limit(self, steps: int) -> Environment:
        return self.replace(env=self.env.with_time_limit(steps))
