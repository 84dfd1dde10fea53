"""The measure, the same for every learner: training episodes until it earns 80% of the demonstrations' return."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from experiments.rooms.learners import METHODS, Learner
from experiments.rooms.learners.base import Table, mean_return
from experiments.rooms.tables import Result, Settings
from hrl_lang import seeds, trees
from hrl_lang.envs import rooms
from hrl_lang.envs.rooms import Rooms, Steps

EPISODES_PER_ROUND = 10
EVALUATION_EPISODES, EVALUATION_EPSILON = 40, 0.1
TARGET_SHARE = 0.8
LANES = 8
MAX_DEMONSTRATIONS = 100  # They must leave room in a replay buffer.

Label = TypeVar("Label")


class Trial(struct.PyTreeNode):
    learner: Learner
    target: Float[Array, ""]
    training_key: PRNGKeyArray
    evaluation_key: PRNGKeyArray
    episodes: Int[Array, ""]
    passed: Bool[Array, ""]

    def using(self, settings: Settings) -> "Trial":
        return self.replace(learner=self.learner.using(settings))


def demonstrations(env: Rooms, count: int, seed: int, pool: Steps | None = None) -> Steps:
    """A seed's demonstrations, as NumPy arrays: scripted ones, or a random few of `pool`. Every method gets these."""
    key = seeds.key(seed, seeds.Stream.DEMONSTRATIONS)
    if pool is None:
        return jax.device_get(rooms.demonstrate(env, key, count))
    return trees.index(jax.device_get(pool), np.asarray(jax.random.permutation(key, len(pool.cell)))[:count])


def prepare(env: Rooms, method: str, demos: Steps, seed: int) -> Trial:
    """Returns a trial that is ready except for its settings."""
    start_key, training_key = jax.random.split(seeds.key(seed, seeds.Stream.TRAINING))
    learner = METHODS[method].create(env, demos, start_key)
    keys = _fast(training_key), _fast(seeds.key(seed, seeds.Stream.EVALUATION))
    return Trial(learner, jnp.float32(TARGET_SHARE * mean_return(demos)), *keys, jnp.int32(0), jnp.bool(False))


def _fast(key: PRNGKeyArray) -> PRNGKeyArray:
    """Converts the key to Philox. On a CPU, the default generator would take longer than the rest of the trial."""
    return jax.random.wrap_key_data(jax.random.key_data(key), impl="philox4x32")


def evaluate(env: Rooms, q: Table, key: PRNGKeyArray) -> Float[Array, ""]:
    """The mean return, by the task's own reward, of a few nearly greedy episodes. Nothing is learned from them."""
    policy = q.argmax(axis=-1)

    def episode_return(key: PRNGKeyArray) -> Float[Array, ""]:
        return rooms.play(env, key, policy, lambda policy, cell: policy[cell], EVALUATION_EPSILON)[1].reward.sum()

    return jax.vmap(episode_return)(jax.random.split(key, EVALUATION_EPISODES)).mean()


def run(
    env: Rooms, trials: Iterable[tuple[Label, Trial]], cap: int, lanes: int = LANES
) -> Iterator[tuple[Label, Result]]:
    """Runs trials of one method, vmapped `lanes` at a time. A finished one is yielded, and gives its lane to the next.

    A trial's result does not depend on those beside it.
    """
    waiting = iter(trials)
    first = list(itertools.islice(waiting, lanes))
    if not first:
        return
    labels = {lane: label for lane, (label, _) in enumerate(first)}
    pool = jax.tree.map(lambda leaf: jnp.stack([leaf] * len(first)), first[0][1])
    for lane, (_, trial) in enumerate(first):
        pool = _put(pool, lane, trial)
    while labels:
        pool = _until_one_ends(env, pool, np.isin(np.arange(len(first)), list(labels)), cap)
        episodes, passed = jax.device_get((pool.episodes, pool.passed))
        for lane in [lane for lane in labels if passed[lane] or episodes[lane] >= cap]:
            yield labels.pop(lane), Result(int(episodes[lane]), not passed[lane])
            if following := next(waiting, None):
                labels[lane], pool = following[0], _put(pool, lane, following[1])


@jax.jit
def _put(pool: Trial, lane: int, trial: Trial) -> Trial:
    """Puts `trial` in a lane of `pool`. Profiles differ in size, so the smaller arrays are padded with zeros."""

    def put(stacked: Array, leaf: Array) -> Array:
        if stacked.shape[1:] != leaf.shape:
            shape = np.maximum(stacked.shape[1:], leaf.shape)
            leaf = jnp.pad(leaf, [(0, extra) for extra in shape - leaf.shape])
            stacked = jnp.pad(stacked, [(0, extra) for extra in (0, *shape - stacked.shape[1:])])
        return stacked.at[lane].set(leaf)

    return jax.tree.map(put, pool, trial)


@jax.jit
def _until_one_ends(env: Rooms, pool: Trial, in_use: Bool[Array, " lanes"], cap: int) -> Trial:
    def one_round(trial: Trial) -> Trial:
        def train(episode: Array, learner: Learner) -> Learner:
            return learner.train(env, jax.random.fold_in(trial.training_key, trial.episodes + episode))

        learner = jax.lax.fori_loop(0, EPISODES_PER_ROUND, train, trial.learner)
        earned = evaluate(env, learner.q, jax.random.fold_in(trial.evaluation_key, trial.episodes))
        return trial.replace(
            learner=learner, episodes=trial.episodes + EPISODES_PER_ROUND, passed=earned >= trial.target
        )

    def all_going(pool: Trial) -> Bool[Array, ""]:
        return ~jnp.any(in_use & (pool.passed | (pool.episodes >= cap)))

    return jax.lax.while_loop(all_going, jax.vmap(one_round), pool)
