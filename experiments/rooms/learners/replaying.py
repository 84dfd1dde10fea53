"""DQfD and SQIL: learners that replay the demonstrations among their own steps.

Each makes one update per step played, all of them when the episode has ended.
"""

from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from experiments.rooms.learners.base import UNSET, Learner, Table, cloned
from experiments.rooms.tables import Settings
from hrl_lang import trees
from hrl_lang.envs.rooms import TIME_LIMIT, Rooms, Steps

CAPACITY = 30_000
N_STEPS = 10


class Transitions(struct.PyTreeNode):
    """Steps, each with the cells reached one and `N_STEPS` steps later. Only an episode's last step has a reward."""

    cell: Int[Array, "..."]
    action: Int[Array, "..."]
    next_cell: Int[Array, "..."]
    later_cell: Int[Array, "..."]
    steps_left: Int[Array, "..."]  # 1 for an episode's last step.
    episode_return: Float[Array, "..."]

    @classmethod
    def of(cls, episode: Steps) -> Self:
        times = jnp.arange(TIME_LIMIT)
        later = episode.next_cell[jnp.minimum(times + N_STEPS - 1, TIME_LIMIT - 1)]
        returns = jnp.full(TIME_LIMIT, episode.reward.sum())
        return cls(episode.cell, episode.action, episode.next_cell, later, episode.valid.sum() - times, returns)


class Replay(struct.PyTreeNode):
    """A replay buffer: the demonstrations, kept permanently, followed by a ring buffer of the learner's own steps."""

    transitions: Transitions
    shown: Int[Array, ""]
    played: Int[Array, ""]

    @classmethod
    def of(cls, demos: Steps) -> Self:
        shown = trees.index(jax.device_get(jax.jit(jax.vmap(Transitions.of))(demos)), demos.valid)
        if (count := len(shown.cell)) > CAPACITY - TIME_LIMIT:
            raise ValueError(f"{count} demonstrated steps leave no room in a replay buffer of {CAPACITY}")
        stored = jax.tree.map(lambda part: jnp.asarray(np.pad(part, (0, CAPACITY - count))), shown)
        return cls(stored, jnp.int32(count), jnp.int32(0))

    @property
    def own(self) -> Int[Array, ""]:
        return jnp.minimum(self.played, CAPACITY - self.shown)

    def add(self, episode: Steps) -> tuple[Self, Int[Array, " T"]]:
        """Stores an episode. Returns the new buffer and each step's index, which is out of range for invalid steps."""
        places = self.shown + (self.played + jnp.arange(TIME_LIMIT)) % (CAPACITY - self.shown)
        places = jnp.where(episode.valid, places, CAPACITY)
        stored = jax.tree.map(
            lambda old, new: old.at[places].set(new, mode="drop"), self.transitions, Transitions.of(episode)
        )
        return self.replace(transitions=stored, played=self.played + episode.valid.sum()), places


class Replaying(Learner):
    replay: Replay
    batch_size: int = struct.field(pytree_node=False, default=1, kw_only=True)

    own_grid: ClassVar = {"batch": (1, 4, 16)}

    def using(self, settings: Settings) -> Self:
        return super().using(settings).replace(batch_size=settings.batch)


class DQfD(Replaying):
    """One-step and ten-step errors, and a margin for demonstrated actions, from a prioritised buffer."""

    priorities: Float[Array, " capacity"]  # Raised to their exponent already.

    margin = 0.8
    sweeps = 500
    pretraining_weights, weights = (0.01, 0.01, 1.0), (1.0, 1.0, 0.01)  # One step, ten steps, margin.
    priority_exponent, importance_exponent = 0.4, 0.6
    least_shown_priority, least_own_priority = 1.0, 0.001

    @classmethod
    def create(cls, env: Rooms, demos: Steps, key: PRNGKeyArray) -> Self:
        replay = Replay.of(demos)
        priorities = (jnp.arange(CAPACITY) < replay.shown).astype(jnp.float32)
        return cls(cloned(env, demos, key), UNSET, replay, priorities)

    def using(self, settings: Settings) -> Self:
        return super().using(settings)._pretrain()

    @jax.jit
    def _pretrain(self) -> Self:
        def update(count: Array, q: Table) -> Table:
            batch = trees.index(self.replay.transitions, count[None] % self.replay.shown)
            return self._update(q, batch, jnp.ones(1, bool), jnp.full(1, self.settings.rate), self.pretraining_weights)[
                0
            ]

        return self.replace(q=jax.lax.fori_loop(0, self.sweeps * self.replay.shown, update, self.q))

    def play(self, env: Rooms, key: PRNGKeyArray) -> tuple[Self, Steps]:
        key, replay_key = jax.random.split(key)
        episode = self.explore(env, key)
        replay, places = self.replay.add(episode)
        priorities = self.priorities.at[places].set(self.priorities.max(), mode="drop")

        drawn = jax.random.choice(replay_key, CAPACITY, (TIME_LIMIT, self.batch_size), p=priorities)
        importance = priorities[drawn] ** -self.importance_exponent
        rates = episode.valid[:, None] * self.settings.rate * importance / importance.max()
        shown = drawn < replay.shown
        batches = trees.index(replay.transitions, drawn), shown, rates
        q, errors = jax.lax.scan(lambda q, now: self._update(q, *now, weights=self.weights), self.q, batches)

        least = jnp.where(shown, self.least_shown_priority, self.least_own_priority)
        replayed = jnp.where(episode.valid[:, None], drawn, CAPACITY)
        priorities = priorities.at[replayed].set((jnp.abs(errors) + least) ** self.priority_exponent, mode="drop")
        return self.replace(q=q, replay=replay, priorities=priorities), episode

    def _update(
        self,
        q: Table,
        batch: Transitions,
        shown: Bool[Array, " batch"],
        rates: Float[Array, " batch"],
        weights: tuple[float, float, float],
    ) -> tuple[Table, Float[Array, " batch"]]:
        """Takes a gradient step on the three losses. Returns the new table and the one-step errors before the step."""
        values, taken = q[batch.cell], jax.nn.one_hot(batch.action, q.shape[1])
        value = jnp.sum(values * taken, axis=-1)
        discount, gain = self.settings.discount, self.settings.gain
        ending = gain * discount ** (batch.steps_left - 1.0) * batch.episode_return
        near, far = (
            jnp.where(batch.steps_left <= steps, ending, discount**steps * q[reached].max(axis=-1)) - value
            for steps, reached in [(1, batch.next_cell), (N_STEPS, batch.later_cell)]
        )
        rival = jax.nn.one_hot(jnp.argmax(values + self.margin * (1 - taken), axis=-1), q.shape[1])
        change = taken * (weights[0] * near + weights[1] * far)[:, None] + weights[2] * shown[:, None] * (taken - rival)
        return q.at[batch.cell].add(rates[:, None] * change), near


class SQIL(Replaying):
    """Soft Q-learning on demonstrated steps, which pay 1, and as many of its own, which pay 0.

    It never sees the task's reward. The goal is absorbing and keeps paying 1, or the best policy would avoid it.
    """

    goal: Int[Array, ""]  # Where the demonstrations end.

    temperature = 0.01

    @classmethod
    def create(cls, env: Rooms, demos: Steps, key: PRNGKeyArray) -> Self:
        return cls(cloned(env, demos, key), UNSET, Replay.of(demos), jnp.int32(demos.next_cell[0, -1]))

    def rewards(self, episode: Steps) -> Float[Array, " T"]:
        discount = self.settings.discount
        return (episode.valid & (episode.next_cell == self.goal)) * discount / (1 - discount)

    def play(self, env: Rooms, key: PRNGKeyArray) -> tuple[Self, Steps]:
        rate, discount, gain, *_ = self.settings

        def update(q: Table, now: tuple[Transitions, Array]) -> tuple[Table, None]:
            pair, valid = now
            soft_value = self.temperature * jax.nn.logsumexp(q[pair.next_cell] / self.temperature, axis=-1)
            value = jnp.where(pair.next_cell == self.goal, gain / (1 - discount), soft_value)
            errors = jnp.array([[gain, 0.0]]) + discount * value - q[pair.cell, pair.action]
            return q.at[pair.cell, pair.action].add(valid * rate * errors), None

        key, replay_key = jax.random.split(key)
        episode = self.explore(env, key)
        replay, _ = self.replay.add(episode)
        edges = jnp.array([[[0, replay.shown, replay.shown + replay.own]]])
        drawn = jax.random.randint(replay_key, (TIME_LIMIT, self.batch_size, 2), edges[..., :2], edges[..., 1:])
        q, _ = jax.lax.scan(update, self.q, (trees.index(replay.transitions, drawn), episode.valid))
        return self.replace(q=q, replay=replay), episode
