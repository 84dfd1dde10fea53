"""A user's Gymnasium environment: how to make instances of it, and what a short trial shows of them."""

import contextlib
import copy
import dataclasses
import enum
import functools
import importlib
import inspect
import time
import traceback
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from align.plumbing.extras import needs_extra
from hrl_lang import progress
from hrl_lang.envs import success
from hrl_lang.envs.adapters import spaces
from hrl_lang.errors import InputError

with needs_extra("gymnasium"):
    import gymnasium

_TRIAL_STEPS = 64
_REGISTERED_BY = {
    **dict.fromkeys(["MiniGrid-", "BabyAI-"], "minigrid"),
    **dict.fromkeys(["PointMaze", "AntMaze", "Fetch", "AdroitHand", "FrankaKitchen"], "gymnasium_robotics"),
    **{"ALE/": "ale_py", "MiniWorld-": "miniworld"},
}
_STATISTICS = "obs_rms", "return_rms"  # Of Gymnasium's normalising wrappers.
Judge = Callable[[Any, float, bool, bool, dict[str, Any]], bool]  # Maps the results of `step` to success.


class Step(NamedTuple):
    observation: PyTree  # In the protocol's form.
    reward: float
    terminated: bool
    truncated: bool
    success: bool | None  # None if success is not reported.


@dataclasses.dataclass(frozen=True)
class Simulator:
    """Makes instances of an environment. It can be pickled, so that other processes can make them too."""

    make: Callable[..., gymnasium.Env]
    time_limit: int | None = None  # The user's, which takes the place of the environment's own.
    judge: Judge | None = None
    reseeds: bool = False  # Whether `reset` ignores its seed, and draws from `np_random` all the same.

    def instance(self, like: "Instance | None" = None, **options: Any) -> "Instance":
        """Returns a new instance, which shares the running statistics of `like`."""
        try:
            env = self.make(**options)
        except (gymnasium.error.Error, ModuleNotFoundError) as error:
            raise InputError(f"Gymnasium could not make the environment: {error}") from error
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"Expected one Gymnasium environment, not a {type(env).__name__}; give a single one.")
        for layer, other in zip(layers(env), layers(like.env if like else env), strict=False):
            vars(layer).update({name: vars(other)[name] for name in _STATISTICS if name in vars(other)})
            if self.time_limit and isinstance(layer, gymnasium.wrappers.TimeLimit):
                layer._max_episode_steps = self.time_limit
        return Instance(env, self)

    def drawing(self, like: "Instance") -> "Instance":
        """Returns an instance that renders, if the environment can. A renderer is often built in the constructor."""
        if "rgb_array" not in like.env.metadata.get("render_modes", ()) or like.env.render_mode == "rgb_array":
            return self.instance(like)
        with contextlib.suppress(TypeError, ValueError):  # The function may take no such argument.
            inspect.signature(self.make).bind_partial(render_mode="rgb_array")
            return self.instance(like, render_mode="rgb_array")
        # `make` may modify the environment, so prefer its instance, if that renders, to one built from the spec.
        instance = self.instance(like)
        instance.env.unwrapped.render_mode = "rgb_array"
        with contextlib.suppress(Exception):
            instance.reset(0)
            if instance.env.render() is not None:
                return instance
        with contextlib.suppress(Exception):
            if spec := like.env.spec:
                remade = dataclasses.replace(self, make=functools.partial(gymnasium.make, spec))
                return remade.instance(like, render_mode="rgb_array")
        return instance


class Instance:
    """One environment, which takes and gives the protocol's forms. It is closed once nothing refers to it."""

    def __init__(self, env: gymnasium.Env, simulator: Simulator) -> None:
        self.env, self.simulator, self.resets = env, simulator, 0
        self.raw_observation: Any = None
        self.close = weakref.finalize(self, env.close)
        self._can_draw = True

    def reset(self, seed: int) -> PyTree:
        with _as_input_error("reset"):
            if self.simulator.reseeds:
                self.env.np_random = np.random.default_rng(seed)
            self.raw_observation, self.resets = self.env.reset(seed=seed)[0], self.resets + 1
        return self._observation()

    def step(self, action: np.ndarray) -> Step:
        with _as_input_error("step"):
            self.raw_observation, *_ = results = self.env.step(spaces.to_action(self.env.action_space, action))
        outcome = outcome_of(results, self.simulator.judge)
        return Step(self._observation(), *outcome)

    def render(self) -> np.ndarray | None:
        """Returns a frame, or None. A failed renderer, such as one without a display, must not stop a run's report."""
        has_no_modes = not self.env.metadata.get("render_modes")  # OGBench declares none, and draws all the same.
        if self._can_draw and (self.env.render_mode == "rgb_array" or has_no_modes):
            try:
                picture: Any = self.env.render()
                return np.array(picture) if np.ndim(picture) >= 2 else None
            except NotImplementedError:
                self._can_draw = False
            except Exception as error:  # The user's code may raise anything.
                self._can_draw = False
                cure = " With no display, set MUJOCO_GL=egl or osmesa." if "OpenGL" in str(error) else ""
                progress.note(f"There are no pictures, since `render` failed: {_in_words(error)}.{cure}")
        return None

    def _observation(self) -> PyTree:
        """Returns a copy, since many environments write each observation into the same array."""
        return jax.tree.map(np.array, spaces.from_observation(self.env.observation_space, self.raw_observation))


def outcome_of(results: tuple, judge: Judge | None) -> tuple[float, bool, bool, bool | None]:
    """Returns the reward, terminated, truncated and success (None if unreported) from the results of `step`."""
    _, reward, terminated, truncated, info = results
    with _as_input_error("`success`"):
        stated = judge(*results) if judge else success.in_info(info)
    for name, value in {"reward": reward, "terminated": terminated, "truncated": truncated, "success": stated}.items():
        if np.size(value) != 1:
            raise InputError(f"The environment's {name} has the shape {np.shape(value)}; make it one number.")
    stated = None if stated is None and judge is None else bool(stated)
    return float(np.asarray(reward).item()), bool(terminated), bool(truncated), stated


def check_judge(judge: object) -> None:
    try:
        if judge is not None:
            inspect.signature(judge).bind(*range(5))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise InputError("success must be a function of (observation, reward, terminated, truncated, info).") from None


def maker(name: str) -> Callable[..., gymnasium.Env]:
    for prefix, package in _REGISTERED_BY.items():
        if name.startswith(prefix) and name not in gymnasium.registry:
            try:
                with contextlib.redirect_stdout(None):  # pygame greets as it loads, and standard output is for results.
                    importlib.import_module(package)
            except ModuleNotFoundError as error:
                raise InputError(f"Gymnasium could not make the environment: {error}") from error
    return functools.partial(gymnasium.make, name)


@dataclasses.dataclass(frozen=True)
class Trial:
    """The results of running two new instances with the same seeds and actions."""

    simulator: Simulator
    instances: list[Instance]
    steps: list[Step]  # The first instance's steps, with one for each reset too.
    is_reproducible: bool  # Whether new instances agree.
    can_replay: bool  # Whether a seed and actions give one episode, in any instance and at any time.
    has_one_series: bool  # Whether seeds are ignored, and every instance goes through the same series of levels.
    seconds: float = 0.0  # The time that a step takes.
    busy_share: float = 1.0  # The share of that time in which it uses the CPU.

    @classmethod
    def of(cls, simulator: Simulator) -> "Trial":
        first, second = instances = [simulator.instance(), simulator.instance()]
        spaces.action_spec(first.env.action_space)  # Refuses actions that no agent could take.
        steps, again, times = list(_play(first)), [], []
        for step in _play(second):
            again.append(step)
            times.append((time.perf_counter(), time.thread_time()))
        seconds, busy = np.median(np.diff(times, axis=0), axis=0)
        pace, is_reproducible = (float(seconds), float(np.clip(busy / seconds, 0.05, 1))), _same(steps, again)
        ignores_seeds = _same(first.reset(1), second.reset(2))
        if is_reproducible and _same(steps, list(_play(first))):
            return cls(simulator, instances, steps, True, True, False, *pace)
        first.simulator = second.simulator = reseeding = dataclasses.replace(simulator, reseeds=True)
        if _same(list(_play(first)), list(_play(second))):
            return cls(reseeding, instances, steps, is_reproducible, True, False, *pace)
        first.simulator, _ = simulator, second.close()  # It has statistics of its own.
        return cls(simulator, [first], steps, is_reproducible, False, is_reproducible and ignores_seeds, *pace)


def _play(instance: Instance) -> Iterator[Step]:
    actions = copy.deepcopy(instance.env.action_space)
    actions.seed(0)
    yield Step(instance.reset(0), np.nan, False, False, None)
    for number in range(1, _TRIAL_STEPS):
        yield (step := instance.step(spaces.from_action(actions, actions.sample())))
        if step.terminated or step.truncated:
            yield Step(instance.reset(number), np.nan, False, False, None)


def _same(first: PyTree, second: PyTree) -> bool:
    ours, theirs = jax.tree.leaves(first), jax.tree.leaves(second)
    return len(ours) == len(theirs) and all(map(functools.partial(np.allclose, equal_nan=True), ours, theirs))


def layers(env: gymnasium.Env) -> list[gymnasium.Env]:
    return [env, *layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def own_time_limit(env: gymnasium.Env) -> int | None:
    """Returns the time limit, if any. MiniGrid counts steps itself, and BabyAI sets the limit with each mission."""
    clocks = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, gymnasium.wrappers.TimeLimit)]
    limit = min(clocks) if clocks else getattr(env.unwrapped, "max_steps", None)
    return int(limit) if isinstance(limit, int | float | np.number) and 0 < limit < np.inf else None


def action_names(env: gymnasium.Env) -> list[str]:
    """Returns the names of the discrete actions of MiniGrid's and Atari's environments, and [] for others."""
    game, names = env.unwrapped, []
    if isinstance(actions := getattr(game, "actions", None), enum.EnumMeta):
        names = list(actions.__members__)
    elif hasattr(game, "get_action_meanings"):
        names = game.get_action_meanings()
    return [name.lower() for name in names] if len(names) == getattr(env.action_space, "n", None) else []


@contextlib.contextmanager
def _as_input_error(method: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The user's code may raise anything.
        where = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{where.filename}, line {where.lineno}"
        raise InputError(f"The environment failed in {method}, at {place}: {_in_words(error)}.") from error


def _in_words(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".rstrip(".: ")
