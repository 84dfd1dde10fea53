"""The protocol's environments as Gymnasium's. Importing this registers the tasks. Needs the `gymnasium` extra."""

import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Num, PRNGKeyArray

from align.plumbing.extras import needs_extra
from hrl_lang import envs, trees
from hrl_lang.envs import observations, registry
from hrl_lang.envs.protocol import BoxSpec, Environment, Spec, State, TimeStep
from hrl_lang.envs.wrappers import AutoReset, Wrapper
from hrl_lang.errors import InputError, check_choice, check_count

with needs_extra("gymnasium"):
    import gymnasium
    from gymnasium import spaces
    from gymnasium.vector import AutoresetMode
    from gymnasium.vector.utils import batch_space

__all__ = ["GymnasiumEnv", "GymnasiumVectorEnv"]

NAMESPACE = "hrl_lang"
METADATA = {"render_modes": ["rgb_array"]}


class GymnasiumEnv(gymnasium.Env):
    """One environment, stepped from Python. Actions are `MultiDiscrete`, or a `Box` for a `BoxSpec`.

    Args:
        env: An `Environment` without `AutoReset`, or the name of a task.
        render_mode: "rgb_array" gives what the environment's `render` draws.
        **options: Those of `envs.make`, for a name.
    """

    metadata = METADATA

    def __init__(self, env: Environment | str, render_mode: str | None = None, **options: Any) -> None:
        self._env, self.metadata = _prepare(env, render_mode, options)
        self.render_mode = render_mode
        self.action_space, self.observation_space = _action_space(self._env.action_spec), _observation_space(self._env)
        self._state: State = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, timestep = _reset(self._env, _draw_key(self.np_random))
        return _on_host(timestep).observation, {}

    def step(self, action: Num[ArrayLike, " action"]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._state, timestep = _step(self._env, _started(self._state), _checked(action, self.action_space))
        timestep = _on_host(timestep)
        return timestep.observation, float(timestep.reward), bool(timestep.terminated), bool(timestep.truncated), {}

    def render(self) -> Any:
        return np.array(self._env.render(_started(self._state))) if self.render_mode else None


class GymnasiumVectorEnv(gymnasium.vector.VectorEnv):
    """`num_envs` environments in one vmapped step. Each starts a new level on the step after its last.

    `max_episode_steps` adds a time limit. Other arguments as for `GymnasiumEnv`.
    """

    def __init__(
        self,
        env: Environment | str,
        num_envs: int,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        num_envs = check_count("num_envs", num_envs)
        single, metadata = _prepare(env, render_mode, options)
        if max_episode_steps is not None:
            single = single.with_time_limit(check_count("max_episode_steps", max_episode_steps))
        self.metadata = metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_action_space = _action_space(single.action_spec)
        self.single_observation_space = _observation_space(single)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._env: AutoReset = AutoReset(single)
        self._states: State = None

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`seed` is one for all, or a list with one for each. `options["reset_mask"]` says which to reset."""
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if options:
            raise InputError(f"reset takes no option but reset_mask, and got {', '.join(options)}.")
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"reset_mask must have a bool for each of the {self.num_envs} environments.")
        one, each = (seed, [None] * self.num_envs) if np.ndim(seed) == 0 else (None, seed)
        if len(each) != self.num_envs or not all(isinstance(own, numbers.Integral | None) for own in (one, *each)):
            raise InputError(f"seed must be one whole number, or a list of {self.num_envs}, not {seed!r}.")
        super().reset(seed=one)
        keys = jax.random.split(_draw_key(self.np_random), self.num_envs)
        for at, own in enumerate(each):
            keys = keys if own is None else keys.at[at].set(_draw_key(np.random.default_rng(own)))
        self._states, timesteps = _reset_some(self._env, keys, mask, None if mask.all() else _started(self._states))
        return _on_host(timesteps).observation, {}

    def step(self, actions: Num[ArrayLike, "envs action"]) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        self._states, timesteps = _step_all(self._env, _started(self._states), _checked(actions, self.action_space))
        timesteps = _on_host(timesteps)
        return timesteps.observation, timesteps.reward, timesteps.terminated, timesteps.truncated, {}

    def render(self) -> Any:
        if not self.render_mode:
            return None
        states = _started(self._states)
        return tuple(np.array(self._env.render(trees.index(states, member))) for member in range(self.num_envs))


def _prepare(env: Environment | str, render_mode: str | None, options: dict[str, Any]) -> tuple[Environment, dict]:
    """Returns the environment and its metadata."""
    if isinstance(env, str):
        env = envs.make(env, **options)
    elif not isinstance(env, Environment):
        raise InputError(f"Expected an Environment or the name of a task, not a {type(env).__name__}.")
    elif options:
        raise InputError(f"This environment is already built, so {', '.join(options)} cannot apply; give its name.")
    if render_mode is not None:
        check_choice("render_mode", render_mode, ["rgb_array"])
        if not _can_draw(env):
            raise InputError(f"{type(env).__name__} cannot be drawn; give it a `render` method, or drop render_mode.")
    return env, METADATA | {"render_fps": round(1 / env.briefing.step_seconds)} if _can_draw(env) else {
        "render_modes": []
    }


def _can_draw(env: Environment) -> bool:
    return _can_draw(env.env) if isinstance(env, Wrapper) else type(env).render is not Environment.render


def _action_space(spec: Spec) -> spaces.Space:
    if isinstance(spec, BoxSpec):
        return spaces.Box(np.array(spec.low, np.float32), np.array(spec.high, np.float32))
    return spaces.MultiDiscrete(list(spec.sizes), np.int32)


def _observation_space(env: Environment) -> spaces.Space:
    def box(spec: Any) -> spaces.Box:
        """Returns a Box with the bounds of the dtype, since the protocol has none."""
        if spec.dtype == bool:
            return spaces.Box(0, 1, spec.shape, spec.dtype)
        limits = np.finfo(spec.dtype) if spec.dtype.kind == "f" else np.iinfo(spec.dtype)
        return spaces.Box(limits.min, limits.max, spec.shape, spec.dtype)

    spec = observations.flat(env.observation_spec)
    return spaces.Dict({name: box(part) for name, part in spec.items()}) if isinstance(spec, dict) else box(spec)


def _draw_key(generator: np.random.Generator) -> PRNGKeyArray:
    return jax.random.wrap_key_data(
        jnp.asarray(generator.integers(2**32, size=2, dtype=np.uint32)), impl="threefry2x32"
    )


def _started(state: State) -> State:
    if state is None:
        raise gymnasium.error.ResetNeeded("Call reset first.")
    return state


def _checked(action: ArrayLike, space: Any) -> np.ndarray:
    action = np.asarray(action)
    if action.shape != space.shape or not np.can_cast(action.dtype, space.dtype, "same_kind"):
        raise InputError(f"Actions must be {space.dtype} of shape {space.shape}, not {action.dtype} of {action.shape}.")
    return action.astype(space.dtype)


def _on_host(timestep: TimeStep) -> TimeStep:
    """Copies the time step to NumPy, since NumPy's views of JAX's arrays are read-only."""
    return jax.tree.map(np.array, timestep.replace(observation=observations.flat(timestep.observation)))


# The environment is an argument, so that all instances of one kind share a compiled program.
_reset = jax.jit(lambda env, key: env.reset(key))
_step = jax.jit(lambda env, state, action: env.step(state, action))
_step_all = jax.jit(jax.vmap(_step, (None, 0, 0)))


@jax.jit
def _reset_some(env: Environment, keys: PRNGKeyArray, mask: ArrayLike, others: State) -> tuple[State, TimeStep]:
    states, timesteps = jax.vmap(env.reset)(keys)
    if others is None:
        return states, timesteps
    states = trees.select(jnp.asarray(mask), states, others)
    return states, timesteps.replace(observation=jax.vmap(env.observe)(states))


for _task in registry.ALL_TASKS:
    gymnasium.register(
        f"{NAMESPACE}/{_task}-v0",
        entry_point=f"{__name__}:GymnasiumEnv",
        vector_entry_point=f"{__name__}:GymnasiumVectorEnv",
        kwargs={"env": _task},
    )
