"""The per-step columns of a demonstration set. They hold observations, unless a world registers a compact format."""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Num, PyTree

from hrl_lang import progress
from hrl_lang.envs import observations, registry
from hrl_lang.envs.protocol import BoxSpec, Environment, Spec, State
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError

_OBSERVATION = "observation"


class Frames(struct.PyTreeNode):
    """Time steps, each with the action taken and its reward. An episode's final action is a placeholder."""

    LEGEND: ClassVar[dict[str, Any]]  # Says in a set's header what the columns mean.

    seconds: Float[Array, "*frames"]
    action: Num[Array, "*frames action"]
    reward: Float[Array, "*frames"]

    @classmethod
    def of(cls, env: Environment, state: State, seconds: Array, action: Array, reward: Array) -> Self:
        """Builds a single frame. It is jittable."""
        raise NotImplementedError

    @classmethod
    def from_columns(cls, columns: Mapping[str, np.ndarray]) -> Self | None:
        """Inverts `columns`. Returns None for another format, and raises `ValueError` for invalid columns."""
        raise NotImplementedError

    def observe(self, env: Environment) -> PyTree:
        """Returns the observation of a single frame. It is jittable."""
        raise NotImplementedError

    def columns(self) -> dict[str, Array]:
        return dict(vars(self))

    def in_stored_order(self) -> list[Array]:
        """Returns the columns in the order that the checksum in a run's header uses."""
        return [
            self.seconds,
            *jax.tree.leaves(self.replace(seconds=None, action=None, reward=None)),
            self.action,
            self.reward,
        ]

    def target_action(self) -> Num[Array, "*frames action"]:
        """Returns the action that behaviour cloning imitates."""
        return self.action

    def fitted(self, world: World, taken: Bool[np.ndarray, " frames"], native: Bool[np.ndarray, " frames"]) -> Self:
        """Converts the frames to the formats of `world`, or raises `InputError`.

        `taken` marks the frames with a real action, and `native` those whose action is as the user gave it.
        """
        if format_of(world) is not type(self):
            raise InputError("These demonstrations are of the built-in tasks; drop --env, or give a set of yours.")
        return self

    def replay(self) -> tuple[Environment, State] | None:
        """Returns an environment and a batch of states that it can render, if the frames hold enough for that."""
        return None

    def faults(self, success: bool) -> Iterator[str]:
        """Yields the inconsistencies in the frames of one episode."""
        if np.any(np.diff(self.seconds) < 0):
            yield "its time runs backwards"


class Observations(Frames):
    """Frames that store the observations themselves. This format works for any environment."""

    LEGEND: ClassVar[dict[str, Any]] = {"world": "foreign"}

    observation: PyTree

    @classmethod
    def of(cls, env: Environment, state: State, seconds: Array, action: Array, reward: Array) -> Self:
        return cls(jnp.float32(seconds), action, jnp.float32(reward), observations.flat(env.observe(state)))

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> Self | None:
        parts = {name.partition("/")[2]: part for name, part in columns.items() if name.split("/")[0] == _OBSERVATION}
        return cls(columns["seconds"], columns["action"], columns["reward"], parts.get("", parts)) if parts else None

    def observe(self, env: Environment) -> PyTree:
        return self.observation

    def columns(self) -> dict[str, Array]:
        columns = dict(vars(self))
        parts = observations.named(columns.pop(_OBSERVATION))
        return columns | {f"{_OBSERVATION}/{name}" if name else _OBSERVATION: part for name, part in parts.items()}

    def fitted(self, world: World, taken: Bool[np.ndarray, " frames"], native: Bool[np.ndarray, " frames"]) -> Self:
        env, action = world.make(), np.asarray(self.action)
        try:
            observation = env.import_observations(observations.named(self.observation))
        except ValueError as error:
            raise InputError(f"The demonstrations observe {error}; name their own environment with --env.") from error
        if action.shape[1:] == (spec := env.action_spec).shape:
            action = np.where((taken & native)[:, None], env.import_actions(action), action)
            if isinstance(spec, BoxSpec):
                action = _clipped(action, spec, taken)
        if not _fits(action[taken], spec):
            raise InputError(f"The demonstrations have actions that do not fit the environment's {spec}; correct them.")
        action = action.astype(np.float32 if isinstance(spec, BoxSpec) else np.int32)
        return self.replace(observation=observation, action=action)


def _clipped(action: np.ndarray, box: BoxSpec, taken: Bool[np.ndarray, " frames"]) -> np.ndarray:
    """Clips actions to the bounds, as the environment does when a script or a person exceeds them."""
    clipped = np.clip(action := action.astype(np.float32), *np.array([box.low, box.high], np.float32))
    if count := np.any(clipped != action, axis=1)[taken].sum():
        progress.note(f"{count:,} of the {taken.sum():,} demonstrated actions were out of bounds, and are clipped.")
    return clipped


def _fits(actions: np.ndarray, spec: Spec) -> bool:
    if actions.shape[1:] != spec.shape or isinstance(spec, BoxSpec):
        return actions.shape[1:] == spec.shape
    return actions.dtype.kind == "i" and bool(np.all((actions >= 0) & (actions < spec.sizes)))


def format_of(world: World) -> type[Frames]:
    return pkgutil.resolve_name(world.entry.frames) if world.entry.frames else Observations


def formats() -> Iterator[type[Frames]]:
    yield Observations
    yield from (pkgutil.resolve_name(entry.frames) for entry in registry.WORLDS.values() if entry.frames)


def from_columns(columns: Mapping[str, np.ndarray], count: int) -> Frames:
    """Inverts `Frames.columns` for `count` frames. Invalid columns raise `ValueError` or `KeyError`."""
    for name, column in columns.items():
        if column.shape[:1] != (count,):
            raise ValueError(f"{name} is {column.dtype} {column.shape}, which does not fit its episodes")
        if not np.isfinite(column).all():
            raise ValueError(f"{name} is not finite")
    for kind in formats():
        if (frames := kind.from_columns(columns)) is not None:
            return frames
    raise ValueError("it has no observations")
