"""Builds demonstration sets from an environment's raw observations and actions."""

import dataclasses
import itertools
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike

from hrl_lang import progress, trees
from hrl_lang.demos import store
from hrl_lang.demos.demonstrations import Demonstrations, Episode, Player, Utterance, check_alike
from hrl_lang.demos.frames import Observations
from hrl_lang.envs import observations, success
from hrl_lang.envs.mission import MISSION
from hrl_lang.errors import InputError, check_choice, check_path, check_type

PLAYERS = ("scripted", "person", "agent")
_SHARD_EPISODES = 1024


@dataclasses.dataclass(frozen=True)
class Demonstration:
    """One episode of `steps` actions.

    Attributes:
        observations: A list of the `steps + 1` observations, each any pytree; or one pytree with a row for each.
        actions: The `steps` actions, as the environment takes them.
        rewards: `[steps]`.
        sentences: What the Setter said, by the step at which it was said.
        terminated: Whether the task ended, won or lost. False if a clock, or the recording, cut it off.
        success: Whether it succeeded, or a flag for each step, such as `info["success"]`. Without it, the rewards tell.
    """

    observations: Any
    actions: ArrayLike | Sequence[Any]
    rewards: ArrayLike | Sequence[float]
    sentences: Mapping[int, str] = dataclasses.field(default_factory=dict)
    terminated: bool = True
    success: ArrayLike | Sequence[float] | None = None


def save_demos(
    folder: str | os.PathLike[str],
    episodes: Iterable[Demonstration],
    *,
    played_by: str,
    name: str = "",
    consent: str = "",
) -> None:
    """Writes a new demonstration set of your own environment.

    `played_by` is "scripted", "person" or "agent". A person needs a pseudonym as `name`, and the text that they agreed
    to as `consent`. If an episode is refused, or `episodes` raises, those before it are saved all the same.
    """
    player = player_of(played_by, name, consent)
    check_type("episodes", episodes, Iterable, "a list of Demonstration")
    path, stopped_by = check_path("folder", folder), list[tuple[int, BaseException]]()

    def valid_episodes() -> Iterator[Demonstrations]:
        count, first = 0, None
        try:
            for episode in episodes:
                single = convert(episode, count, player, native=True)
                check_alike([first := first or single, single])
                yield single
                count += 1
        except (Exception, KeyboardInterrupt) as error:
            if not count:
                raise
            stopped_by.append((count, error))

    store.save(path, in_shards(valid_episodes()), {"players": played_by})
    for count, error in stopped_by:
        progress.note(f"The first {count} episodes are saved in {path}.")
        raise error


def player_of(played_by: str, name: str, consent: str) -> Player:
    check_choice("player", played_by, PLAYERS)
    check_type("name", name, str, "a string")
    check_type("consent", consent, str, "a string")
    if played_by == "person" and not (name.strip() and consent.strip()):
        raise InputError(
            "A person is saved only with consent; give a pseudonym (name) and the text agreed to (consent)."
        )
    return Player(played_by, name, consent)


def in_shards(singles: Iterator[Demonstrations]) -> Iterator[Demonstrations]:
    shard: list[Demonstrations] = []
    size = 0
    for single in singles:
        shard.append(single)
        size += sum(column.nbytes for column in jax.tree.leaves(single.frames))
        if len(shard) == _SHARD_EPISODES or size >= store.SHARD_BYTES:
            yield Demonstrations.join(shard)
            shard, size = [], 0
    if shard:
        yield Demonstrations.join(shard)


def convert(episode: Demonstration, number: int, player: Player, native: bool = False, **fields: Any) -> Demonstrations:
    """Converts one episode to the stored format.

    `native` says that the actions are the user's, which an adapter may number differently from the protocol.

    `fields` are those of the `Episode` that a `Demonstration` does not give.
    """
    check_type(f"Demonstration {number}", episode, Demonstration, "an hrl_lang.Demonstration")
    try:
        frames = _frames(episode)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Demonstration {number} is invalid ({str(error).rstrip('.')}).") from error
    for what, given in {"observations": episode.observations, "actions": episode.actions}.items():
        if _is_one_array(given):
            raise InputError(
                f"The {what} of demonstration {number} are all the same array, which was overwritten at each step; "
                "copy each one as you collect it."
            )
    if not trees.is_finite(frames):
        raise InputError(f"Demonstration {number} holds NaN or infinity; leave it out, or correct it.")
    said = tuple(Utterance(int(step), float(step), "setter", text) for step, text in sorted(episode.sentences.items()))
    steps, ended = len(frames.reward) - 1, bool(episode.terminated)
    flags = np.asarray(False if episode.success is None else episode.success)
    if flags.dtype.kind not in "biuf" or flags.shape not in ((), (steps,)):
        raise InputError(f"Demonstration {number} needs True or False as its success, or one for each of its steps.")
    stated = None if episode.success is None else bool(flags.any())
    won = success.judge_alone(success.Played(np.asarray(frames.reward[:-1]), ended, stated))
    record = Episode("", "", steps, won, player, player, said, None, ended, native, is_stated=stated is not None)
    first = 1 + int(np.argmax(flags != 0)) if stated and flags.ndim else None
    missions = _missions(episode.observations) if MISSION in observations.named(frames.observation) else ()
    return Demonstrations([dataclasses.replace(record, success_step=first, missions=missions, **fields)], frames)


def _is_one_array(steps: Any) -> bool:
    """Returns whether all steps share one buffer that was overwritten. One shared part alone may be a constant."""
    if type(steps) not in (list, tuple) or len(steps) < 2:
        return False
    if isinstance(steps[0], dict | list) and all(step is steps[0] for step in steps):
        return True

    def addresses(step: Any) -> list[int]:
        return [leaf.ctypes.data for leaf in jax.tree.leaves(step) if isinstance(leaf, np.ndarray)]

    first = addresses(steps[0])
    is_all_arrays = len(first) == sum(not isinstance(leaf, str) for leaf in jax.tree.leaves(steps[0]))
    return bool(first) and is_all_arrays and all(addresses(step) == first for step in steps)


def _missions(seen: Any) -> tuple[tuple[int, str], ...]:
    """Returns the mission text at each frame where it changes. The frames hold only a hash of the text."""
    leaves = (leaf for leaf in jax.tree.leaves(seen) if np.asarray(leaf).dtype.kind == "U")
    texts = [str(text) for leaf in leaves for text in np.ravel(leaf)]
    return tuple((frame, text) for frame, (was, text) in enumerate(itertools.pairwise([None, *texts])) if text != was)  # type: ignore[misc]


def _frames(episode: Demonstration) -> Observations:
    given, reward, action = episode.observations, np.asarray(episode.rewards, np.float32), _narrow(episode.actions)
    steps = len(action)
    one_by_one = type(given) is list or (type(given) is tuple and len(given) == steps + 1)
    parts = observations.stack(given) if one_by_one and given else observations.stacked(given)
    if steps == 0 or reward.shape != (steps,) or {len(part) for part in parts.values()} != {steps + 1}:
        raise ValueError("it needs one action or more, as many rewards, and one observation more")
    if parts.keys() == {MISSION}:
        raise ValueError("its observations are text, and not numbers")
    for step, text in episode.sentences.items():
        if not (isinstance(step, numbers.Integral) and 0 <= int(step) < steps and isinstance(text, str)):
            raise ValueError(f"its sentences must be strings at steps from 0 to {steps - 1}")
        text.encode()  # Rejects lone surrogates, which would make the set unreadable.
    action = observations.cast(action.reshape(steps, -1), np.float32 if action.dtype.kind == "f" else np.int32)
    columns: list[Any] = [np.arange(steps + 1, dtype=np.float32), np.pad(action, [(0, 1), (0, 0)])]
    columns += [np.pad(reward, (0, 1)), jax.tree.map(_narrow, parts.get("", parts))]
    return Observations(*columns)


def _narrow(values: Any) -> np.ndarray:
    """Converts `values` to the type that JAX would use, of at most 32 bits."""
    array = np.asarray(values)
    try:
        return observations.cast(
            array, jax.dtypes.canonicalize_dtype(array.dtype) if array.dtype.kind in "biuf" else int
        )
    except ValueError as error:
        raise ValueError(f"it holds {error}") from None
