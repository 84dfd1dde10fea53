"""Records the scripted player's successes, and stores them."""

import dataclasses
import itertools
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray

from experiments.diamond.task import Diamond, make_worlds
from hrl_lang import files
from hrl_lang.envs.adapters.craftax import Craftax, Observation


@dataclasses.dataclass(frozen=True)
class Demos:
    """Episodes laid end to end. Each keeps its last observation, whose action is -1."""

    observation: Observation
    action: Int[np.ndarray, " frames"]
    attempts: int
    steps_spent: int  # Failed attempts included.

    def episodes(self) -> list[slice]:
        ends = np.flatnonzero(self.action < 0) + 1
        return [slice(start, end) for start, end in itertools.pairwise([0, *ends])]


def record(craftax: Craftax, key: PRNGKeyArray, count: int) -> Demos:
    """The first `count` episodes that end with a diamond, each in a new world."""
    kept: list[list[tuple[Observation, int]]] = []
    attempts = steps = 0
    while len(kept) < count:
        frames, found = _attempt(craftax, jax.random.fold_in(key, attempts))
        kept += [frames] if found else []
        attempts, steps = attempts + 1, steps + len(frames) - 1
    observation, action = jax.tree.map(lambda *rows: np.stack(rows), *itertools.chain(*kept))
    return Demos(observation, action, attempts, steps)


def save(demos: Demos, path: Path) -> None:
    with files.atomic_write(path) as file:
        np.savez_compressed(
            file, **vars(demos.observation), action=demos.action, attempts=demos.attempts, steps_spent=demos.steps_spent
        )


def load(path: Path) -> Demos:
    with files.reading(path), np.load(path) as stored:
        observation = Observation(*(stored[field.name] for field in dataclasses.fields(Observation)))
        return Demos(observation, stored["action"], int(stored["attempts"]), int(stored["steps_spent"]))


def _attempt(craftax: Craftax, key: PRNGKeyArray) -> tuple[list[tuple[Observation, int]], bool]:
    from experiments.diamond import player  # It imports Craftax, whose absence the adapter reports better.

    env, rng = Diamond(craftax, make_worlds(craftax, key, 1)), np.random.default_rng(jax.random.key_data(key).tolist())
    state, timestep = _reset(env, key)
    frames = []
    while not (timestep := jax.device_get(timestep)).last:
        frames.append((timestep.observation, player.act(timestep.observation, rng)))
        state, timestep = _step(env, state, np.array([frames[-1][1]], np.int32))
    return [*frames, (timestep.observation, -1)], bool(timestep.reward)


_reset, _step = jax.jit(Diamond.reset), jax.jit(Diamond.step)
