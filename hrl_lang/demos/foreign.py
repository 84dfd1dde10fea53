"""Demonstration sets of other people's environments, from plain arrays."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike

from hrl_lang.demos import store
from hrl_lang.demos.frames import ForeignFrames
from hrl_lang.demos.store import Demonstrations, Episode, Player, Utterance
from hrl_lang.envs.protocol import BoxSpec, Environment, Spec
from hrl_lang.errors import InputError, check_choice

PLAYERS = ("scripted", "person", "agent")
_SHARD_EPISODES = 1024


@dataclasses.dataclass(frozen=True)
class Demonstration:
    """One episode of `steps` actions.

    Attributes:
        observations: An array, or a dict of arrays, with a row for each of the `steps + 1` observations.
        actions: `[steps, entries]`, as the environment takes them.
        rewards: `[steps]`.
        sentences: What the Setter said, by the step at which it was said.
        terminated: Whether the task ended, won or lost. False if a clock, or the recording, cut it off.
    """

    observations: ArrayLike | Mapping[str, ArrayLike]
    actions: ArrayLike | Sequence[Any]
    rewards: ArrayLike | Sequence[float]
    sentences: Mapping[int, str] = dataclasses.field(default_factory=dict)
    terminated: bool = True


def save_demos(folder: str | os.PathLike[str], episodes: Iterable[Demonstration], *, played_by: str) -> None:
    """Writes a new demonstration set of your own environment. `played_by` is "scripted", "person" or "agent"."""
    check_choice("player", played_by, PLAYERS)
    singles = (convert(episode, number, Player(played_by)) for number, episode in enumerate(episodes))
    store.save(Path(folder).expanduser(), in_shards(singles), {"players": played_by})


def in_shards(singles: Iterator[Demonstrations]) -> Iterator[Demonstrations]:
    while shard := list(itertools.islice(singles, _SHARD_EPISODES)):
        yield Demonstrations.join(shard)


def check_fit(demos: Demonstrations, env: Environment | None) -> None:
    """Raises unless the set is of `env`, or, without one, of the key and gate tasks."""
    frames = demos.frames
    if not isinstance(frames, ForeignFrames):
        if env is not None:
            raise InputError("These demonstrations are of the key and gate tasks; drop --env, or give a set of yours.")
        return
    if env is None:
        raise InputError("These demonstrations are of another environment; name it with --env.")
    stored = jax.tree.map(lambda column: f"{column.dtype}{list(column.shape[1:])}", frames.observation)
    wanted = jax.tree.map(lambda spec: f"{spec.dtype}{list(spec.shape)}", env.observation_spec)
    if stored != wanted:
        raise InputError(f"The demonstrations observe {stored} and the environment {wanted}; make them agree.")
    # The idle action of a final frame is never learned, and may lie anywhere.
    taken = np.delete(frames.action, demos.starts[1:] - 1, axis=0)
    if not _fits(taken, spec := env.action_spec):
        raise InputError(f"The demonstrations have actions that do not fit the environment's {spec}; make them agree.")


def _fits(actions: np.ndarray, spec: Spec) -> bool:
    if actions.shape[1:] != spec.shape:
        return False
    if isinstance(spec, BoxSpec):
        return bool(np.all((actions >= np.array(spec.low, np.float32)) & (actions <= np.array(spec.high, np.float32))))
    return actions.dtype.kind == "i" and bool(np.all((actions >= 0) & (actions < spec.sizes)))


def convert(episode: Demonstration, number: int, player: Player) -> Demonstrations:
    try:
        frames = _frames(episode)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Demonstration {number} is unsound ({str(error).rstrip('.')}).") from error
    if not all(np.isfinite(column).all() for column in jax.tree.leaves(frames)):
        raise InputError(f"Demonstration {number} holds NaN or infinity; leave it out, or mend it.")
    said = tuple(Utterance(int(step), float(step), "setter", text) for step, text in sorted(episode.sentences.items()))
    steps, ended = len(frames.reward) - 1, bool(episode.terminated)
    success = ended and bool(frames.reward[-2] > 0)
    return Demonstrations([Episode("", "", steps, success, player, player, said, terminated=ended)], frames)


def _frames(episode: Demonstration) -> ForeignFrames:
    given, reward, action = episode.observations, np.asarray(episode.rewards, np.float32), _narrow(episode.actions)
    observation = (
        {name: _narrow(part) for name, part in given.items()} if isinstance(given, Mapping) else _narrow(given)
    )
    steps, lengths = len(action), {len(part) for part in jax.tree.leaves(observation)}
    if steps == 0 or reward.shape != (steps,) or lengths != {steps + 1}:
        raise ValueError("it needs one action or more, as many rewards, and one observation more")
    if not all(0 <= step < steps and isinstance(text, str) for step, text in episode.sentences.items()):
        raise ValueError(f"its sentences must be strings at steps from 0 to {steps - 1}")
    "".join(episode.sentences.values()).encode()  # A set with half of a character in it would not open.
    action = action.reshape(steps, -1).astype(np.float32 if action.dtype.kind == "f" else np.int32)
    seconds = np.arange(steps + 1, dtype=np.float32)
    columns: list[Any] = [seconds, observation, np.pad(action, [(0, 1), (0, 0)]), np.pad(reward, (0, 1))]
    return ForeignFrames(*columns)


def _narrow(values: Any) -> np.ndarray:
    """As JAX would hold them: in 32 bits at most."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"it holds {array.dtype}, and not numbers")
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype))
