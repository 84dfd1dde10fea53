"""What the learners share: a table of action values, its initialisation, and how they explore."""

import abc
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from experiments.rooms.tables import Settings
from hrl_lang.envs import rooms
from hrl_lang.envs.rooms import Rooms, Steps

EPSILON = 0.2
HORIZON = 20

UNSET = Settings(rate=0.0, discount=1.0, gain=1.0)

Table = Float[Array, "cells actions"]


class Learner(struct.PyTreeNode, abc.ABC):
    """One trial's learner. Trials are stacked, so padding any array with zeros must change nothing."""

    q: Table
    settings: Settings

    own_grid: ClassVar[dict[str, tuple[float, ...]]] = {}  # The values to try for this learner's own settings.

    @classmethod
    @abc.abstractmethod
    def create(cls, env: Rooms, demos: Steps, key: PRNGKeyArray) -> Self:
        """Does the set-up that no setting affects, so that tuning does it only once. It runs on the host."""

    def using(self, settings: Settings) -> Self:
        """The learner, ready for its first episode."""
        return self.replace(settings=jax.tree.map(jnp.float32, settings))

    @abc.abstractmethod
    def play(self, env: Rooms, key: PRNGKeyArray) -> tuple[Self, Steps]:
        """Plays one episode, and learns from it by the method's own rule."""

    def rewards(self, episode: Steps) -> Float[Array, " T"]:
        """Returns the rewards that the learner trains on, before they are multiplied by the gain."""
        return episode.reward

    def train(self, env: Rooms, key: PRNGKeyArray) -> Self:
        learner, episode = self.play(env, key)
        return learner.replace(q=look_ahead(learner.q, episode, self.rewards(episode), self.settings))

    def explore(self, env: Rooms, key: PRNGKeyArray) -> Steps:
        """Plays one epsilon-greedy episode without updating the table."""
        return rooms.play(env, key, self.q.argmax(axis=-1), lambda policy, cell: policy[cell], EPSILON)[1]


def cloned(env: Rooms, demos: Steps, key: PRNGKeyArray) -> Table:
    """Returns initial Q-values from behavioural cloning.

    A demonstrated action gets its share of its cell's visits times the mean return. The rest are Normal(1, 0.5).
    """
    counts = np.zeros(env.moves.shape)
    np.add.at(counts, (demos.cell[demos.valid], demos.action[demos.valid]), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    noise = 1 + 0.5 * np.asarray(jax.random.normal(key, counts.shape))
    return jnp.asarray(np.where(counts > 0, mean_return(demos) * shares, noise).astype(np.float32))


def mean_return(episodes: Steps) -> float:
    return float(episodes.reward.sum(axis=-1).mean())


def greedy(q: Table, cell: Int[Array, ""]) -> Int[Array, ""]:
    return q[cell].argmax()


def look_ahead(q: Table, episode: Steps, rewards: Float[Array, " T"], settings: Settings) -> Table:
    """If the settings say so, moves each step's value towards the return of the `HORIZON` steps from it."""
    weights = settings.gain * settings.discount ** jnp.arange(HORIZON)
    returns = jnp.correlate(rewards, weights, "full", precision="highest")[HORIZON - 1 :]
    values = q[episode.next_cell].max(axis=-1) * (episode.valid & ~episode.last)
    returns += settings.bootstrap * settings.discount**HORIZON * jnp.pad(values, (0, HORIZON - 1))[HORIZON - 1 :]
    rate = settings.look_ahead * settings.rate
    return jax.lax.scan(lambda q, now: (towards(q, now[0], now[1], rate), None), q, (episode, returns))[0]


def towards(q: Table, step: Steps, target: Float[Array, ""], rate: float) -> Table:
    """Moves the value of a valid step's action towards `target`."""
    return q.at[step.cell, step.action].add(step.valid * rate * (target - q[step.cell, step.action]))
