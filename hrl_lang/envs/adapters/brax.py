"""Adapts Brax's environments to the protocol, and the protocol's environments to Brax's trainers."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import envs, trees
from hrl_lang.envs import observations, registry, success
from hrl_lang.envs.adapters.foreign import as_outcome, reported, strongly_typed, within
from hrl_lang.envs.protocol import BoxSpec, Environment, Outcome, Spec, State
from hrl_lang.envs.redistribution import DelayReward, RedistributeReward
from hrl_lang.envs.wrappers import TimeLimit
from hrl_lang.errors import InputError, check_choice, check_count

with contextlib.redirect_stdout(sys.stderr):  # Brax prints as it loads, and standard output is for results.
    import mujoco
    from brax import envs as brax_envs

__all__ = ["from_brax", "register", "to_brax", "train_ppo", "wrap_for_training"]

_DEFAULT_TIME_LIMIT, _REPORTED = 1000, "reported_success"


class FromBrax(Environment):
    """A Brax environment, whose own `State` is the state.

    Observation: Brax's `obs`.
    Action: float32 [action_size], clipped to [-1, 1].
    Reward: Brax's.
    End: terminated by `done`, unless an `EpisodeWrapper` says that it is a truncation.
    """

    env: brax_envs.Env = struct.field(pytree_node=False)

    @property
    def action_spec(self) -> BoxSpec:
        return BoxSpec((-1.0,) * self.env.action_size, (1.0,) * self.env.action_size)

    @jax.numpy_rank_promotion("allow")
    def start(self, key: PRNGKeyArray) -> brax_envs.State:
        # Brax only checks that all geoms have the same `solmix`, which in newer MuJoCo is one setting for them all.
        with _restoring(mujoco.MjModel, "geom_solmix", np.ones(1)):
            state = self.env.reset(jax.random.key_data(key))  # Its wrappers need a legacy key's shape.
        return strongly_typed(state.replace(info=state.info | {_REPORTED: reported({})}))

    @jax.numpy_rank_promotion("allow")
    def advance(self, state: brax_envs.State, action: Float[Array, " action"]) -> tuple[brax_envs.State, Outcome]:
        copy = jax.tree.map(lambda leaf: leaf, state)  # Brax writes into the dicts of the state that it is given.
        after = self.env.step(copy, within(self.action_spec, action))
        so_far = reported(after.metrics | after.info, state.info[_REPORTED])
        after = strongly_typed(after.replace(info=after.info | {_REPORTED: so_far}))
        return after, as_outcome(after.reward, after.done, after.info.get("truncation", 0) == 0)

    def observe(self, state: brax_envs.State) -> PyTree:
        return observations.flat(state.obs)

    @property
    def own_time_limit(self) -> int | None:
        clocks = (layer for layer in _layers(self.env) if isinstance(layer, brax_envs.training.EpisodeWrapper))
        return min((-(-clock.episode_length // clock.action_repeat) for clock in clocks), default=None)

    @property
    def reports_success(self) -> bool:
        start = jax.eval_shape(self.start, jax.random.key(0))
        return success.in_info(start.metrics | start.info) is not None

    def reported_success(self, state: brax_envs.State) -> Int[Array, ""]:
        return state.info[_REPORTED]

    @property
    def foreign_code(self) -> list[Any]:
        return _layers(self.env)


def _layers(env: brax_envs.Env) -> list[brax_envs.Env]:
    return [env, *_layers(env.env)] if isinstance(env, brax_envs.Wrapper) else [env]


def from_brax(env: str | brax_envs.Env, time_limit: int | None = None, **options: Any) -> Environment:
    """Puts a Brax environment on the protocol.

    It does not reset by itself. Brax 0.14's physics reads `geom_solmix`, which MuJoCo 4.2 lacks, so this supplies it.

    Args:
        env: A name in Brax's registry, or an environment that neither resets itself nor is batched.
        time_limit: The steps after which an episode is truncated. Without it, an `EpisodeWrapper`'s, or else 1,000.
        **options: For the constructor of a named environment, such as `backend="spring"`.
    """
    time_limit = None if time_limit is None else check_count("time_limit", time_limit)
    if isinstance(env, str):
        check_choice("Brax environment", env, brax_envs._envs)
        with jax.numpy_rank_promotion("allow"):
            env = brax_envs.get_environment(env, **options)
    elif not isinstance(env, brax_envs.Env):
        raise InputError(f"Expected a Brax environment or its name, not a {type(env).__name__}.")
    elif options:
        raise InputError(f"This environment is already built, so {', '.join(options)} cannot apply; give its name.")
    training = brax_envs.training
    for layer in _layers(env):
        if isinstance(
            layer, training.AutoResetWrapper | training.VmapWrapper | training.DomainRandomizationVmapWrapper
        ):
            raise InputError(f"Take the {type(layer).__name__} off: use brax.envs.get_environment, not create.")
    adapted = FromBrax(env)
    return TimeLimit(adapted, time_limit or adapted.own_time_limit or _DEFAULT_TIME_LIMIT)


class ToBrax(brax_envs.Env):
    """An environment of the protocol, whose state is the `pipeline_state`.

    Observation: one float32 vector; or, with frames, a dict of "pixels/..." from 0 to 1, and "state" for any rest.
    Action: float32 from -1 to 1. Each entry's range is cut into equal bins, or scaled to a `BoxSpec`'s.
    End: `done` is termination. In Brax a wrapper applies the time limit, so `info["truncation"]` only reports it.
    """

    def __init__(self, environment: Environment) -> None:
        self.environment = environment

    def reset(self, rng: PRNGKeyArray) -> brax_envs.State:
        inner, zero = self.environment.start(rng), jnp.float32(0)
        return brax_envs.State(inner, self._observe(inner), zero, zero, info={"truncation": zero})

    def step(self, state: brax_envs.State, action: Float[Array, " action"]) -> brax_envs.State:
        inner, outcome = self._advance(state, action)
        done, info = jnp.float32(outcome.terminated), state.info | {"truncation": jnp.float32(outcome.truncated)}
        return state.replace(
            pipeline_state=inner, obs=self._observe(inner), reward=outcome.reward, done=done, info=info
        )

    @property
    def observation_size(self) -> int | dict[str, tuple[int, ...]]:
        spec = jax.eval_shape(_for_networks, self.environment.observation_spec)
        return {name: part.shape for name, part in spec.items()} if isinstance(spec, dict) else spec.size

    @property
    def action_size(self) -> int:
        return self.environment.action_spec.shape[0]

    @property
    def backend(self) -> str:
        return "hrl_lang"

    def _advance(self, state: brax_envs.State, action: Float[Array, " action"]) -> tuple[State, Outcome]:
        return self.environment.advance(state.pipeline_state, _from_unit(self.environment.action_spec, action))

    def _observe(self, inner: State) -> PyTree:
        return _for_networks(self.environment.observe(inner))


class _FreshLevels(ToBrax):
    """Keeps the records that Brax's trainers read, and starts a new level in the step that ends an episode."""

    def reset(self, rng: PRNGKeyArray) -> brax_envs.State:
        rng, level_key = jax.random.split(rng)
        state = super().reset(level_key)
        zero = state.reward
        totals = {"sum_reward": zero, "length": zero}
        return state.replace(
            info=state.info | {"key": rng, "steps": jnp.int32(0), "episode_done": zero, "episode_metrics": totals}
        )

    def step(self, state: brax_envs.State, action: Float[Array, " action"]) -> brax_envs.State:
        inner, outcome = self._advance(state, action)
        key, level_key = jax.random.split(state.info["key"])
        inner = trees.select(outcome.last, self.environment.start(level_key), inner)
        done, kept = jnp.float32(outcome.last), 1 - state.done
        steps = jnp.where(state.done, 0, state.info["steps"]) + 1  # An integer, since a float stalls at 2 ** 24.
        totals = {
            "sum_reward": kept * state.info["episode_metrics"]["sum_reward"] + outcome.reward,
            "length": jnp.float32(steps),
        }
        info = state.info | {"key": key, "steps": steps, "episode_done": done, "episode_metrics": totals}
        info["truncation"] = jnp.float32(outcome.truncated)
        return state.replace(
            pipeline_state=inner, obs=self._observe(inner), reward=outcome.reward, done=done, info=info
        )


def to_brax(env: Environment) -> brax_envs.Env:
    """An environment of the protocol, without `AutoReset`, as one of Brax's.

    Each action entry's range, -1 to 1, is cut into equal bins. The observation is one vector, or a dict with
    "pixels/view" for frames. `done` means termination, and `info["truncation"]` marks the time limit.
    """
    if not isinstance(env, Environment):
        raise InputError(f"Expected an Environment, such as envs.make gives, not a {type(env).__name__}.")
    return ToBrax(env)


def register() -> None:
    """Lets `brax.envs.get_environment` build each task by its name, with the options of `envs.make`."""
    for task in registry.ALL_TASKS:
        brax_envs.register_environment(task, functools.partial(_make, task))


def wrap_for_training(
    env: brax_envs.Env, episode_length: int, action_repeat: int = 1, randomization_fn: None = None
) -> brax_envs.Env:
    """The `wrap_env_fn` for Brax's trainers. Their own would replay each slot's first level for ever."""
    if not isinstance(env, ToBrax):
        raise InputError(
            f"Expected what to_brax or get_environment gives, without wrappers, not a {type(env).__name__}."
        )
    if action_repeat != 1 or randomization_fn is not None:
        raise InputError("action_repeat and randomization_fn are for Brax's own physics; leave them out.")
    episode_length = check_count("episode_length", episode_length)
    return brax_envs.training.VmapWrapper(_FreshLevels(_limited(env.environment, episode_length)))


def train_ppo(env: brax_envs.Env, **options: Any) -> tuple[Any, Any, dict[str, Any]]:
    """Brax's `ppo.train`, with its options and results, on what `to_brax` or `get_environment` gives.

    It uses `wrap_for_training`, and temporarily restores `jax.device_put_replicated`, which JAX 0.10 removed.
    """
    from brax.training.agents.ppo import train  # Slow to import.

    with _restoring(jax, "device_put_replicated", _replicate), jax.numpy_rank_promotion("allow"):
        return train.train(env, wrap_env_fn=wrap_for_training, **options)


def _limited(env: Environment, steps: int) -> Environment:
    """Adds a time limit inside the wrappers that give reward at an episode's end, so that they see it."""
    if isinstance(env, DelayReward | RedistributeReward | TimeLimit):
        return env.replace(env=_limited(env.env, steps))
    return TimeLimit(env, steps)


def _make(task: str, **options: Any) -> brax_envs.Env:
    return ToBrax(envs.make(task, **options))


def _from_unit(spec: Spec, action: Float[Array, " action"]) -> Num[Array, " action"]:
    chex.assert_shape(action, spec.shape)
    share = (jnp.asarray(action, jnp.float32) + 1) / 2
    if isinstance(spec, BoxSpec):
        return within(spec, (1 - share) * jnp.array(spec.low) + share * jnp.array(spec.high))
    return within(spec, jnp.floor(share * jnp.array(spec.sizes)).astype(jnp.int32))


def _for_networks(observation: PyTree) -> Float[Array, " features"] | dict[str, Array]:
    parts = observations.flat(observation)
    parts = parts if isinstance(parts, dict) else {"view": parts}
    is_frame = {name: part.ndim == 3 and part.dtype == jnp.uint8 for name, part in parts.items()}
    frames = {f"pixels/{name}": parts[name] / jnp.float32(255) for name in parts if is_frame[name]}
    if not (rest := [parts[name].ravel().astype(jnp.float32) for name in parts if not is_frame[name]]):
        return frames
    return frames | {"state": jnp.concatenate(rest)} if frames else jnp.concatenate(rest)


def _replicate(tree: PyTree, devices: Sequence[Any]) -> PyTree:
    sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(devices), ("copy",)), jax.P("copy"))
    return jax.tree.map(lambda leaf: jax.device_put(jnp.stack([leaf] * len(devices)), sharding), tree)


@contextlib.contextmanager
def _restoring(owner: object, name: str, stand_in: object) -> Iterator[None]:
    """Temporarily restores an attribute that Brax uses and a newer library has removed."""
    if hasattr(owner, name):
        yield
        return
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        delattr(owner, name)
