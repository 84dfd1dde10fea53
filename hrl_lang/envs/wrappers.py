"""Environments around environments."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.envs.protocol import Environment, Outcome, Spec, State, no_outcome


class Wrapper(Environment):
    """Has the actions and observations of `env`, whose state it keeps as `inner`."""

    env: Environment

    @property
    def action_spec(self) -> Spec:
        return self.env.action_spec

    def observe(self, state: State) -> PyTree:
        return self.env.observe(state.inner)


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


def limited(env: Environment, steps: int) -> Environment:
    """`TimeLimit`, unless the environment would rather keep the clock itself."""
    return env._within(steps) if hasattr(env, "_within") else TimeLimit(env, steps)
