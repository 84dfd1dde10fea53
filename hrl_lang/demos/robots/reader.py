"""The base class of the robot file readers, which converts their episodes to this library's format."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Num

from hrl_lang import progress
from hrl_lang.demos import importing
from hrl_lang.demos.demonstrations import Demonstrations, Player
from hrl_lang.errors import InputError

UNKNOWN = Player("unknown")


class Trajectory(NamedTuple):
    """An episode as its file has it."""

    number: int
    parts: dict[str, np.ndarray]  # With a row for each action, or one more.
    actions: Num[np.ndarray, "steps *action"]
    rewards: Float[np.ndarray, " steps"] | None = None
    success: Bool[np.ndarray, "*steps"] | None = None  # For each step, or for the whole.
    task: str = ""


@dataclasses.dataclass
class Reader:
    path: Path
    with_pictures: bool = False

    format = ""

    @property
    def entry_names(self) -> dict[str, list[str]] | None:
        """Where the format names a vector's entries: those of each part, in the order in which they are joined."""
        return None

    @property
    def lossy(self) -> tuple[str, ...]:
        return ()

    def trajectories(self, with_parts: bool = True) -> Iterator[Trajectory]:
        raise NotImplementedError

    def episodes(self, player: Player, quietly: bool) -> Iterator[tuple[Trajectory, Demonstrations]]:
        """Yields episodes one at a time. If the final observation is missing, the previous one is repeated."""
        shows_success = any(np.any(_success(one)) for one in self.trajectories(with_parts=False))
        if not (shows_success or quietly):
            progress.note(f"{self.path} marks no episode as a success, so all count as successes.")
        for one in self.trajectories():
            steps = len(one.actions)
            parts = {
                name: np.concatenate([own, own[-1:]]) if len(own) == steps else own for name, own in one.parts.items()
            }
            flags = _success(one) if shows_success else np.True_
            rewards = np.zeros(steps) if one.rewards is None else one.rewards
            episode = importing.Demonstration(parts, one.actions, rewards, terminated=bool(flags.any()), success=flags)
            try:
                yield one, importing.convert(episode, one.number, player, native=True, lossy=self.lossy)
            except InputError as error:
                raise InputError(f"{self.path}: {error}") from error


def is_sparse(rewards: np.ndarray | None) -> bool:
    """Returns whether the rewards take at most two values, of which one is not positive."""
    return rewards is not None and len(rewards) > 0 and len(np.unique(rewards)) <= 2 and rewards.min() <= 0


def _success(one: Trajectory) -> Bool[np.ndarray, "*steps"]:
    """Returns the success flags, or else infers them from a sparse reward.

    Success begins with the last run of positive rewards, since earlier ones may be for sub-goals.
    """
    if one.success is not None:
        return np.asarray(one.success, bool)
    if one.rewards is None or not is_sparse(one.rewards):
        return np.zeros((), bool)
    is_paid = one.rewards > 0
    return np.logical_and.accumulate(is_paid[::-1])[::-1] if is_paid[-1] else np.array(is_paid.any())
