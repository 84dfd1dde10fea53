"""Overcooked as a long task: people's games up to their third soup, with no sentences and one late reward."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

import hrl_lang
from experiments.overcooked import games
from experiments.overcooked.kitchen import ONION, PLATE, SOUP, Kitchen
from hrl_lang.envs import Environment, Outcome
from hrl_lang.envs.wrappers import Wrapper

SOUPS = 3


class Served(struct.PyTreeNode):
    inner: Any
    soups: Int[Array, ""]


class ThirdSoup(Wrapper):
    """A `Kitchen` whose observation has the score too. The third soup pays 1 and ends the episode."""

    label = property(lambda self: self.env.label)
    import_observations = Environment.import_observations

    def start(self, key: PRNGKeyArray) -> Served:
        return Served(self.env.start(key), jnp.int32(0))

    def advance(self, state: Served, action: Int[Array, "2"]) -> tuple[Served, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        soups = state.soups + (outcome.reward > 0)
        return Served(inner, soups), Outcome(jnp.float32(soups >= SOUPS), soups >= SOUPS, outcome.truncated)

    def observe(self, state: Served) -> dict[str, Array]:
        return self.env.observe(state.inner) | {"served": state.soups}

    def event_features(self, observation: dict[str, Array]) -> dict[str, Any]:
        held, potted = observation["holding"].sum(axis=0), observation["onions"].argmax(axis=1).sum()
        things = {"onion": held[ONION], "onion in pot": potted, "plate": held[PLATE], "soup": held[SOUP]}
        return things | {"soup served": observation["served"]}


def demonstrations(path: Path, kitchen: Kitchen) -> Iterator[hrl_lang.Demonstration]:
    """Prepared as `games.brisk` says."""
    for seen, actions, rewards in _games(path, kitchen):
        for shown, moves, paid in games.brisk(seen, actions, rewards):
            yield hrl_lang.Demonstration(shown, moves, paid)


def median_steps(path: Path, kitchen: Kitchen) -> float:
    """That people took, pauses included."""
    return float(np.median([len(actions) for _, actions, _ in _games(path, kitchen)]))


def _games(path: Path, kitchen: Kitchen) -> Iterator[tuple[games.Observations, np.ndarray, np.ndarray]]:
    for seen, actions, rewards in games.replays(path, kitchen):
        served = np.cumsum([0, *(rewards > 0)], dtype=np.int32)
        if served[-1] >= SOUPS:
            steps = int(np.argmax(served == SOUPS))
            shown = {name: part[: steps + 1] for name, part in (seen | {"served": served}).items()}
            yield shown, actions[:steps], np.array(served[1 : steps + 1] == SOUPS, np.float32)
