"""Gymnasium environments, stepped on the host from inside compiled code. Needs the `gymnasium` extra.

A state is a seed and the actions so far, so the environment is as pure as any other: it nests, and it can be
checkpointed. The host keeps a live instance for each episode, and replays the actions only where it has none.
"""

import collections
import contextlib
import copy
import enum
import functools
import importlib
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
from hrl_lang.envs import observations
from hrl_lang.envs.adapters import minigrid, spaces
from hrl_lang.envs.adapters.foreign import within
from hrl_lang.envs.interface import Briefing, Controls
from hrl_lang.envs.protocol import Environment, Outcome, Picture, Spec, no_outcome
from hrl_lang.errors import InputError, check_count

with needs_extra("gymnasium"):
    import gymnasium

__all__ = ["from_gymnasium"]

_MAX_LIVE = 4096  # Beyond this, the episode that has waited longest is taken to be abandoned.
_DEFAULT_TIME_LIMIT, _PROBE_STEPS = 1000, 64
_REGISTERED_BY = {"MiniGrid-": "minigrid", "BabyAI-": "minigrid", "ALE/": "ale_py", "MiniWorld-": "miniworld"}
Features = Callable[[PyTree], dict[str, Any]]


def from_gymnasium(
    make: str | Callable[[], gymnasium.Env],
    time_limit: int | None = None,
    event_features: Features | None = None,
    image_features: Callable[[Array], Array] | None = None,
) -> Environment:
    """Adapts a registered id, or a function that makes an instance. `reset(seed=...)` must fix its whole episode.

    Without `time_limit`, the environment's own holds, or 1,000 steps if it has none. `event_features` and
    `image_features` are the optional methods of those names; MiniGrid comes with goals of its own.
    """
    if not isinstance(make, str) and not callable(make):
        raise InputError("Many instances are needed, so give an id or a function that makes one, not an instance.")
    if event_features is not None and not callable(event_features):
        raise InputError("event_features must be a function from an observation to a dict of scalars.")
    if image_features is not None and not callable(image_features):
        raise InputError("image_features must be a function from a frame to an array, such as align.events.resnet18.")
    limit = None if time_limit is None else check_count("time_limit", time_limit)
    try:
        pool = _Pool(_maker(make) if isinstance(make, str) else make, limit, event_features, image_features)
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        raise InputError(f"Gymnasium could not make the environment: {error}") from error
    return Hosted(pool, pool.time_limit or _DEFAULT_TIME_LIMIT)


def _maker(name: str) -> Callable[[], gymnasium.Env]:
    for prefix, package in _REGISTERED_BY.items():
        if name.startswith(prefix):
            with contextlib.redirect_stdout(None):  # pygame greets as it loads, and standard output is for results.
                importlib.import_module(package)
    return functools.partial(gymnasium.make, name)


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

    def with_time_limit(self, steps: int) -> Environment:
        # The host must know of the limit, or it would keep an instance for every episode that is cut off.
        return self.replace(time_limit=min(steps, self.pool.time_limit or steps))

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

    def event_features(self, observation: PyTree) -> dict[str, Any] | None:
        return self.pool.event_features(observation) if self.pool.event_features else None

    @property
    def parts_with_features(self) -> tuple[str, ...] | None:
        return minigrid.PARTS if self.pool.is_minigrid else None

    @property
    def subgoal_sentences(self) -> tuple[str, ...]:
        return minigrid.SENTENCES if self.pool.is_minigrid else ()

    def subgoals_reached(self, before: PyTree, after: PyTree) -> Bool[Array, " subgoals"]:
        return (minigrid.subgoals_reached if self.pool.is_minigrid else super().subgoals_reached)(before, after)

    @property
    def categories(self) -> dict[str, list[range]]:
        return spaces.categories(self.pool.observation_space)

    def image_features(self, frame: Array) -> Array:
        return (self.pool.image_features or super().image_features)(frame)

    def render(self, state: HostedState) -> Picture | None:
        return self.pool.viewer.render(state.history)

    def describe(self, state: HostedState) -> str:
        return self.pool.viewer.describe(state.history)

    @property
    def keyboard_controls(self) -> Controls:
        names = self.pool.action_names
        return Controls.of([(name, 0, at) for at, name in enumerate(names)]) if names else self.action_spec.controls()

    @property
    def briefing(self) -> Briefing:
        return Briefing(rules=f"You are playing {self.label}.")

    def import_observations(self, parts: dict[str, np.ndarray]) -> PyTree:
        return observations.conform(spaces.one_hot(self.pool.observation_space, parts), self.pool.blank)

    def import_actions(self, actions: Num[np.ndarray, "steps action"]) -> Num[np.ndarray, "steps action"]:
        return actions - spaces.first_action(self.pool.action_space).astype(actions.dtype)

    def export_action(self, action: Num[np.ndarray, " action"]) -> Any:
        return spaces.to_action(self.pool.action_space, action)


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

    def __init__(
        self,
        make: Callable[[], gymnasium.Env],
        time_limit: int | None,
        features: Features | None,
        image_features: Callable[[Array], Array] | None,
    ) -> None:
        if not isinstance(env := make(), gymnasium.Env):
            raise InputError(f"Expected one Gymnasium environment, not a {type(env).__name__}; give a single one.")
        self._make, self._lock = make, threading.Lock()
        self._live: collections.OrderedDict[tuple[int, bytes], tuple[gymnasium.Env, PyTree]] = collections.OrderedDict()
        self.action_space, self.observation_space = env.action_space, env.observation_space
        self.action_spec = spaces.action_spec(env.action_space)
        self.label = env.spec.id if env.spec else type(env.unwrapped).__name__
        self.blank = jax.tree.map(np.zeros_like, self._convert(env.reset(seed=0)[0]))
        # MiniGrid keeps the clock itself, and BabyAI sets it with each mission.
        own_limit = (env.spec and env.spec.max_episode_steps) or getattr(env.unwrapped, "max_steps", None)
        self.time_limit = time_limit or own_limit
        self.action_names = _action_names(env)
        self.is_minigrid = features is None and minigrid.has_own_view(env)  # The user's own features replace ours.
        self.event_features = minigrid.event_features if self.is_minigrid else features
        self.image_features = image_features
        self._is_reusable = self._forgets_episodes(env)
        self._free = [env] if self._is_reusable else []
        self.viewer = _Viewer(make, self._is_reusable)

    def fingerprint(self) -> list[Any]:
        """For `identity`: its wrappers, its options, and what a fixed series of actions brings."""
        env, actions = self._make(), copy.deepcopy(self.action_space)
        actions.seed(0)
        options = {
            name: value for name, value in (env.spec.kwargs if env.spec else {}).items() if name != "render_mode"
        }
        seen: list[Any] = [self._convert(env.reset(seed=0)[0])]
        for number in range(1, _PROBE_STEPS):
            raw, reward, terminated, truncated, _ = env.step(actions.sample())
            seen += [self._convert(raw), reward]
            if terminated or truncated:
                seen.append(self._convert(env.reset(seed=number)[0]))
        # Rounded, since another processor may differ in the last digits.
        rounded = [np.round(np.asarray(leaf, float), 1) + 0 for leaf in jax.tree.leaves(seen)]
        return [[type(layer).__name__ for layer in _layers(env)], options, rounded]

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
            raw, reward, terminated, truncated, _ = env.step(spaces.to_action(self.action_space, actions[-1]))
            truncated = (truncated or len(actions) == len(history.actions)) and not terminated
            observation = self._convert(raw)
            if terminated or truncated:
                self._release(env)
            else:
                self._keep(seed, actions, env, observation)
        return observation, Outcome(reward, terminated, truncated)  # type: ignore[arg-type]

    def _take(self, seed: int, actions: np.ndarray) -> tuple[gymnasium.Env, PyTree]:
        if found := self._live.pop((seed, actions.tobytes()), None):
            return found
        env = self._free.pop() if self._free else self._make()
        raw = env.reset(seed=seed)[0]
        for action in actions:
            raw = env.step(spaces.to_action(self.action_space, action))[0]
        return env, self._convert(raw)

    def _keep(self, seed: int, actions: np.ndarray, env: gymnasium.Env, observation: PyTree) -> None:
        self._live[seed, actions.tobytes()] = env, observation
        if len(self._live) > _MAX_LIVE:
            self._release(self._live.popitem(last=False)[1][0])

    def _release(self, env: gymnasium.Env) -> None:
        if self._is_reusable:
            self._free.append(env)
        else:
            env.close()

    def _forgets_episodes(self, env: gymnasium.Env) -> bool:
        """False where an instance carries statistics or counts from one episode to the next."""
        first, _, again = (jax.tree.map(np.array, self._convert(env.reset(seed=seed)[0])) for seed in (1, 2, 1))
        normalizes = any(hasattr(type(layer), "update_running_mean") for layer in _layers(env))
        return not normalizes and jax.tree.all(jax.tree.map(np.array_equal, first, again))

    def _convert(self, raw: Any) -> PyTree:
        return spaces.from_observation(self.observation_space, raw)


def _layers(env: gymnasium.Env) -> list[gymnasium.Env]:
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _action_names(env: gymnasium.Env) -> list[str]:
    """As MiniGrid's and Atari's environments name their discrete actions; none for others."""
    game, names = env.unwrapped, []
    if isinstance(actions := getattr(game, "actions", None), enum.EnumMeta):
        names = list(actions.__members__)
    elif hasattr(game, "get_action_meanings"):
        names = game.get_action_meanings()
    return [name.lower() for name in names] if len(names) == getattr(env.action_space, "n", None) else []


class _Viewer:
    """One instance of its own, which follows whichever episode is to be shown."""

    def __init__(self, make: Callable[[], gymnasium.Env], is_reusable: bool) -> None:
        self._make, self._is_reusable, self._lock = make, is_reusable, threading.Lock()
        self._seed: int | None = None
        self._taken = np.zeros(0)
        self._observation: Any = None

    @functools.cached_property
    def _env(self) -> gymnasium.Env:
        env = self._make()
        if "rgb_array" in env.metadata.get("render_modes", ()):
            env.unwrapped.render_mode = "rgb_array"
        return env

    def render(self, history: History) -> Picture | None:
        with self._lock, contextlib.suppress(gymnasium.error.DependencyNotInstalled):
            if self._env.render_mode == "rgb_array":
                self._go_to(history)
                return np.array(self._env.render())
        return None

    def describe(self, history: History) -> str:
        with self._lock:
            self._go_to(history)
            return (minigrid.describe if minigrid.has_own_view(self._env) else observations.describe)(self._observation)

    def _go_to(self, history: History) -> None:
        seed, actions = int(history.seed), np.asarray(history.actions)[: int(history.time)]
        if seed != self._seed or not np.array_equal(actions[: len(self._taken)], self._taken):
            if not self._is_reusable:
                vars(self).pop("_env", None)
            self._observation, self._taken = self._env.reset(seed=seed)[0], actions[:0]
        for action in actions[len(self._taken) :]:
            self._observation = self._env.step(spaces.to_action(self._env.action_space, action))[0]
        self._seed, self._taken = seed, actions
