"""Align-RUDDER and RUDDER: learners on a redistributed reward."""

import dataclasses
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

import align
from align import rudder
from align.dp.tuning import bucket, pad_to
from align.fitting import Analysis
from experiments.rooms.learners.base import EPSILON, UNSET, Learner, Table, cloned, greedy
from experiments.rooms.learners.q_learning import q_learning
from hrl_lang.envs import rooms
from hrl_lang.envs.rooms import Rooms, Steps

Carry = Any  # Of either model.


def paths(episodes: Steps) -> list[list[int]]:
    """The cells of each episode, from the start to the last one reached."""
    parts = zip(episodes.cell, episodes.next_cell, episodes.valid, strict=True)
    return [[int(cell[0]), *reached[valid].tolist()] for cell, reached, valid in parts]


def analyze(env: Rooms, demos: Steps) -> tuple[Analysis, Int[np.ndarray, " cells"]]:
    """Runs Align-RUDDER's five steps with the library's defaults. Returns the analysis and each cell's event id."""
    visited = paths(demos)
    regions = align.events.cluster_states(visited, goals={path[-1] for path in visited})
    events = [align.events.collapse_repeats(regions(path)) for path in visited]
    analysis = align.analyze(events, demos.reward.sum(axis=-1), progress=False)
    return analysis, regions.numbered_as(analysis.model.alphabet).label(range(len(env.moves)))


class Redistributing(Learner):
    """Q-learning, initialised by behavioural cloning, on the rewards that a model gives at each step.

    The correction is left out: it would put back the delay that the redistribution took away.
    """

    model: align.Model | rudder.Model
    event_ids: Int[Array, " cells"]

    def event_of(self, step: Steps) -> Int[Array, ""]:
        return self.event_ids[step.next_cell]

    def rewards(self, episode: Steps) -> Float[Array, " T"]:
        return jax.lax.scan(self._pay, self._begin(episode.cell[0]), episode)[1]

    def play(self, env: Rooms, key: PRNGKeyArray) -> tuple[Self, Steps]:
        def learn(player: tuple[Table, Carry], step: Steps) -> tuple[Table, Carry]:
            carry, reward = self._pay(player[1], step)
            return q_learning(player[0], step.replace(reward=reward), self.settings), carry

        player = self.q, self._begin(env.start(key).cell)
        (q, _), episode = rooms.play(env, key, player, lambda player, cell: greedy(player[0], cell), EPSILON, learn)
        return self.replace(q=q), episode

    def _begin(self, start: Int[Array, ""]) -> Carry:
        """Returns the carry after the start cell. No action caused that event, so its reward is dropped."""
        carry: Carry = self.model.init()
        return self.model.step(carry, self.event_ids[start])[0]

    def _pay(self, carry: Carry, step: Steps) -> tuple[Carry, Float[Array, ""]]:
        carry, paid = self.model.step(carry, self.event_of(step))
        return carry, self.settings.share * paid + (1 - self.settings.share) * step.reward


class AlignRudder(Redistributing):
    """Learns from the profile's rewards alone."""

    @classmethod
    def create(cls, env: Rooms, demos: Steps, key: PRNGKeyArray) -> Self:
        analysis, event_ids = analyze(env, demos)
        pssms = np.asarray(analysis.model.pssms)
        padded = jnp.asarray(pad_to(pssms, len(pssms), *map(bucket, pssms.shape[1:])))
        # Dropping the static fields lets the models of different trials be stacked.
        model = dataclasses.replace(analysis.model, pssms=padded, alphabet=(), strategies=(), plan=None)
        return cls(cloned(env, demos, key), UNSET, model, jnp.asarray(event_ids))

    def event_of(self, step: Steps) -> Int[Array, ""]:
        """Repeats are collapsed: only entering a region is an event."""
        event = super().event_of(step)
        return jnp.where(event == self.event_ids[step.cell], -1, event)


class Rudder(Redistributing):
    """The LSTM is trained once, on the demonstrations and as many random episodes."""

    own_grid: ClassVar = {"share": (0.2, 0.6, 1.0)}

    @classmethod
    def create(cls, env: Rooms, demos: Steps, key: PRNGKeyArray) -> Self:
        key, random_key = jax.random.split(key)
        rollouts = jax.device_get(_random_episodes(env, jax.random.split(random_key, len(demos.cell))))
        returns = np.concatenate([demos.reward, rollouts.reward]).sum(axis=-1)
        model = rudder.fit(paths(demos) + paths(rollouts), returns, updates=200, batch_size=8, progress=False)
        event_ids = jnp.asarray(model.encode(range(len(env.moves))))
        content, gate = (pad_to(np.asarray(table), len(env.moves), table.shape[1]) for table in model.weights[:2])
        model = rudder.Model(model.weights._replace(content=jnp.asarray(content), gate=jnp.asarray(gate)), ())
        return cls(cloned(env, demos, key), UNSET, model, event_ids)


@jax.jit
def _random_episodes(env: Rooms, keys: PRNGKeyArray) -> Steps:
    return jax.vmap(lambda key: rooms.play(env, key, None, lambda *_: jnp.int32(0), epsilon=1.0)[1])(keys)
