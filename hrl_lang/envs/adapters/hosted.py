"""Gymnasium environments, stepped on the host from inside compiled code. Needs the `gymnasium` extra.

A state is a seed and the actions so far, so the environment is as pure as any other: it nests, and it can be
checkpointed. The host keeps a live instance for each episode, and replays the actions only where it has none.
"""

import collections
import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PRNGKeyArray, PyTree

from align.plumbing.extras import needs_extra
from hrl_lang import trees
from hrl_lang.envs.adapters import spaces
from hrl_lang.envs.adapters.foreign import within
from hrl_lang.envs.protocol import Environment, Outcome, Spec, no_outcome
from hrl_lang.errors import InputError

with needs_extra("gymnasium"):
    import gymnasium

__all__ = ["from_gymnasium"]

_MAX_LIVE = 4096  # Beyond this, the episode that has waited longest is taken to be abandoned.


def from_gymnasium(make: str | Callable[[], gymnasium.Env], time_limit: int | None = None) -> Environment:
    """Adapts a registered id, or a function that makes an instance. `reset(seed=...)` must fix its whole episode.

    `time_limit` is needed where the environment's spec has no `max_episode_steps`.
    """
    if not isinstance(make, str) and not callable(make):
        raise InputError("Many instances are needed, so give an id or a function that makes one, not an instance.")
    try:
        pool = _Pool((lambda: gymnasium.make(make)) if isinstance(make, str) else make)
    except gymnasium.error.Error as error:
        raise InputError(f"Gymnasium could not make the environment: {error}") from error
    if not (time_limit := time_limit or pool.time_limit) or time_limit < 1:
        raise InputError("The environment's spec has no max_episode_steps; give a time_limit of at least 1.")
    return Hosted(pool, time_limit)


class History(struct.PyTreeNode):
    seed: Int[Array, ""]
    time: Int[Array, ""]
    actions: Num[Array, "time_limit action"]
    over: Bool[Array, ""]


class HostedState(struct.PyTreeNode):
    history: History
    observation: PyTree  # Blank until the first step, since `AutoReset` starts far more episodes than it plays.


class Hosted(Environment):
    pool: "_Pool" = struct.field(pytree_node=False)
    time_limit: int = struct.field(pytree_node=False)

    @property
    def label(self) -> str:
        return self.pool.label

    def _within(self, steps: int) -> Environment:
        # The host must know of the limit, or it would keep an instance for every episode that is cut off.
        return self.replace(time_limit=min(steps, self.time_limit))

    @property
    def action_spec(self) -> Spec:
        return self.pool.action_spec

    def start(self, key: PRNGKeyArray) -> HostedState:
        actions = jnp.zeros((self.time_limit, *self.action_spec.shape), self.sample_action(key).dtype)
        history = History(jax.random.bits(key, dtype=jnp.uint32), jnp.int32(0), actions, jnp.bool(False))
        return HostedState(history, jax.tree.map(jnp.asarray, self.pool.blank))

    def advance(self, state: HostedState, action: Num[Array, " action"]) -> tuple[HostedState, Outcome]:
        before = state.history
        history = before.replace(actions=before.actions.at[before.time].set(within(self.action_spec, action)))
        observation, outcome = _on_host(self.pool.step, (self.pool.blank, no_outcome()), history, before.over)
        after = HostedState(history.replace(time=before.time + 1, over=outcome.last), observation)
        return trees.select(before.over, state, after), outcome

    def observe(self, state: HostedState) -> PyTree:
        begun = state.history.time > 0
        first = _on_host(self.pool.first_observation, self.pool.blank, state.history.seed, begun)
        return trees.select(begun, state.observation, first)


def _on_host(function: Callable[[Any], PyTree], like: PyTree, argument: PyTree, skip: Bool[Array, ""]) -> PyTree:
    """One callback for a whole batch, which calls `function` on each member that is not skipped."""
    shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), like)

    def call(argument: PyTree, skip: np.ndarray) -> PyTree:
        argument, skip = jax.tree.map(np.asarray, (argument, skip))
        results = jax.tree.map(lambda spec: np.zeros((*skip.shape, *spec.shape), spec.dtype), shapes)
        columns = jax.tree.leaves(results)
        for member in map(tuple, np.argwhere(~skip)):
            for column, value in zip(columns, jax.tree.leaves(function(trees.index(argument, member))), strict=True):
                column[member] = value
        return results

    return jax.pure_callback(call, shapes, argument, skip, vmap_method="broadcast_all")


class _Pool:
    """The instances: one for each episode in play, under its seed and actions, and those that are free again."""

    def __init__(self, make: Callable[[], gymnasium.Env]) -> None:
        env = make()
        self._make, self._free, self._lock = make, [env], threading.Lock()
        self._live: collections.OrderedDict[tuple[int, bytes], tuple[gymnasium.Env, PyTree]] = collections.OrderedDict()
        self._actions, self._observations = env.action_space, env.observation_space
        self.action_spec = spaces.action_spec(env.action_space)
        self.label = env.spec.id if env.spec else type(env.unwrapped).__name__
        self.time_limit = env.spec.max_episode_steps if env.spec else None
        self.blank = jax.tree.map(np.zeros_like, self._convert(env.reset(seed=0)[0]))

    def first_observation(self, seed: np.ndarray) -> PyTree:
        with self._lock:
            env, observation = self._take(int(seed), np.zeros(0))
            self._keep(int(seed), np.zeros(0), env, observation)
            return observation

    def step(self, history: History) -> tuple[PyTree, Outcome]:
        """Takes the action at `history.time`."""
        seed, actions = int(history.seed), np.asarray(history.actions[: history.time + 1])
        with self._lock:
            env, _ = self._take(seed, actions[:-1])
            raw, reward, terminated, truncated, _ = env.step(spaces.to_action(self._actions, actions[-1]))
            truncated = (truncated or len(actions) == len(history.actions)) and not terminated
            observation = self._convert(raw)
            if terminated or truncated:
                self._free.append(env)
            else:
                self._keep(seed, actions, env, observation)
        return observation, Outcome(reward, terminated, truncated)  # type: ignore[arg-type]

    def _take(self, seed: int, actions: np.ndarray) -> tuple[gymnasium.Env, PyTree]:
        if found := self._live.pop((seed, actions.tobytes()), None):
            return found
        env = self._free.pop() if self._free else self._make()
        raw = env.reset(seed=seed)[0]
        for action in actions:
            raw = env.step(spaces.to_action(self._actions, action))[0]
        return env, self._convert(raw)

    def _keep(self, seed: int, actions: np.ndarray, env: gymnasium.Env, observation: PyTree) -> None:
        self._live[seed, actions.tobytes()] = env, observation
        if len(self._live) > _MAX_LIVE:
            self._free.append(self._live.popitem(last=False)[1][0])

    def _convert(self, raw: Any) -> PyTree:
        return spaces.from_observation(self._observations, raw)
