"""Gymnax's environments, and others written in its style."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, Num, PRNGKeyArray, PyTree

from align.plumbing.extras import needs_extra
from hrl_lang.envs import observations, success
from hrl_lang.envs.adapters.foreign import as_outcome, reported, strongly_typed, within
from hrl_lang.envs.protocol import ActionSpec, BoxSpec, Environment, Outcome, Spec
from hrl_lang.errors import InputError, check_choice

__all__ = ["from_gymnax"]


class GymnaxState(struct.PyTreeNode):
    inner: Any
    observation: PyTree  # It can depend on the step's key and action, so the state alone would not give it again.
    key: PRNGKeyArray
    reported: Int[Array, ""]


class FromGymnax(Environment):
    """A Gymnax environment. It calls `step_env`, because `step` would auto-reset and lose the final observation.

    Observation: the environment's; one that is not an array becomes a flat dict.
    Action: int32 [1] for a `Discrete` space, and a float32 vector for a `Box`, clipped to its bounds.
    Reward: the environment's.
    End: truncated by `params.max_steps_in_episode`, unless the observation shows the time left. Otherwise terminated.
    """

    params: Any
    env: Any = struct.field(pytree_node=False)
    spec: Spec = struct.field(pytree_node=False)
    action_shape: tuple[int, ...] = struct.field(pytree_node=False)

    @property
    def action_spec(self) -> Spec:
        return self.spec

    @jax.numpy_rank_promotion("allow")
    def start(self, key: PRNGKeyArray) -> GymnaxState:
        key, level_key = jax.random.split(key)
        observation, inner = self.env.reset_env(level_key, self.params)
        return strongly_typed(GymnaxState(inner, observations.flat(observation), key, reported({})))

    @jax.numpy_rank_promotion("allow")
    def advance(self, state: GymnaxState, action: Num[Array, " action"]) -> tuple[GymnaxState, Outcome]:
        key, step_key = jax.random.split(state.key)
        action = within(self.spec, action).reshape(self.action_shape)
        observation, inner, reward, done, info = self.env.step_env(step_key, state.inner, action, self.params)
        last = terminated = done
        if hasattr(self.env, "is_truncated"):
            last = jnp.logical_or(done, self.env.is_truncated(inner, self.params))
        if hasattr(self.params, "max_steps_in_episode"):
            # An end is a termination if it also happens with a longer limit, or if the agent observes the time left.
            later = self.params.replace(max_steps_in_episode=self.params.max_steps_in_episode + 1)
            with_more_time, _, _, ends_anyway, _ = self.env.step_env(step_key, state.inner, action, later)
            differs = jax.tree.map(lambda one, other: jnp.any(one != other), observation, with_more_time)
            terminated = jnp.any(jnp.array([ends_anyway, *jax.tree.leaves(differs)], bool))
        after = GymnaxState(inner, observations.flat(observation), key, reported(info, state.reported))
        return strongly_typed(after), as_outcome(reward, last, terminated)

    @property
    def own_time_limit(self) -> int | None:
        steps = getattr(self.params, "max_steps_in_episode", None)
        return None if steps is None else int(steps)

    @property
    @jax.numpy_rank_promotion("allow")
    def reports_success(self) -> bool:
        def info(key: PRNGKeyArray) -> Any:
            action = self.sample_action(key).reshape(self.action_shape)
            return success.in_info(self.env.step_env(key, self.start(key).inner, action, self.params)[4])

        return jax.eval_shape(info, jax.random.key(0)) is not None

    def reported_success(self, state: GymnaxState) -> Int[Array, ""]:
        return state.reported

    def observe(self, state: GymnaxState) -> PyTree:
        return state.observation


def from_gymnax(env: Any, params: Any = None) -> Environment:
    """Puts a Gymnax-style environment on the protocol.

    It does not reset by itself. `params.max_steps_in_episode` truncates an episode, unless the observation shows that
    clock.

    Args:
        env: One of Gymnax's ids, which needs the `gymnax` extra; or anything with `reset_env(key, params)`,
            `step_env(key, state, action, params)` and `action_space(params)`.
        params: By default, `env.default_params`. They are leaves of the result, so `vmap` can range over them.
    """
    if isinstance(env, str):
        with needs_extra("gymnax"):
            import gymnax
        check_choice("Gymnax environment", env, gymnax.registered_envs)
        env, _ = gymnax.make(env)
    # Check the type: Gymnax's wrappers forward these names to what they wrap, and would be skipped.
    if missing := [name for name in ("reset_env", "step_env") if not hasattr(type(env), name)]:
        raise InputError(
            f"{type(env).__name__} does not define {' or '.join(missing)}; give the environment itself, without "
            "wrappers, and its parameters as the second argument."
        )
    params = getattr(env, "default_params", None) if params is None else params
    space = env.action_space(params)
    return FromGymnax(params, env, _spec_of(space), tuple(getattr(space, "shape", ())))


def _spec_of(space: Any) -> Spec:
    if hasattr(space, "n"):
        return ActionSpec((int(space.n),))
    if not hasattr(space, "low") or not jnp.issubdtype(space.dtype, jnp.floating):
        raise InputError(f"Actions must be Discrete or a Box of floats, and this {type(space).__name__} is neither.")
    low, high = (np.broadcast_to(np.float32(bound), space.shape).ravel() for bound in (space.low, space.high))
    if not np.isfinite([low, high]).all():
        raise InputError("The Box of actions is unbounded; give it a finite low and high.")
    return BoxSpec(tuple(low.tolist()), tuple(high.tolist()))
