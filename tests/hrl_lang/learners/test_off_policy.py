"""Probes with known values: a chain of rows whose last one wins, or does not."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang import envs
from hrl_lang.agents.controller import Controller, Units
from hrl_lang.agents.vector import Vector
from hrl_lang.config import ReplayConfig
from hrl_lang.learners.off_policy import OffPolicy
from hrl_lang.learners.replay import Replay, Rows

KEY, BOX = jax.random.key(0), envs.BoxSpec((-1.0,), (1.0,))


def rows(observation, following, action=0.0, terminated=False, won=False, progress=0.0, is_example=True):
    count, following = len(following), np.int32(following)

    def column(values, dtype):
        return np.broadcast_to(np.asarray(values, dtype), count).copy()

    return Rows(
        np.float32(observation).reshape(count, -1),
        np.zeros(count, np.int32),
        column(action, np.float32)[:, None],
        column(terminated, bool),
        column(won, bool),
        column(progress, np.float32),
        column(is_example, bool) & (following != np.arange(count)),
        following,
    )


@jax.jit(static_argnames="learner")
def train(learner, replay, first_update):
    state = learner.init(jax.ShapeDtypeStruct((6,), jnp.float32), KEY, replay).replace(update=first_update)
    return jax.lax.scan(learner.update, state, jax.random.split(KEY, 800))[0].params


def trained(shown, first_update=0):
    network = Controller(Vector((0.0,) * 6, (1.0,) * 6, (), ()), Units(BOX), 1, 16)
    config = ReplayConfig(updates=10_000, cloning_updates=100, batch=32, learning_rate=1e-2, w_bc=0.1, discount=0.8)
    bound = network.bind(train(OffPolicy(network, config), Replay.of(shown, 1, 4), first_update))
    features = network.features(jnp.asarray(shown.observation), shown.goal)
    actions, best = bound.best(features)
    return jax.nn.sigmoid(bound.logits(features, shown.action)).mean(axis=0), actions[:, 0], jax.nn.sigmoid(best)


LAST = np.arange(6) == 5


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("won", "progress", "first_update", "expected"),
    [
        (True, 0.0, 0, 0.8 ** np.arange(5, 0, -1)),
        (False, 0.0, 0, np.zeros(5)),
        (False, 0.5, 0, 0.5 * (1 - 0.8 ** np.arange(5, 0, -1))),
        (True, 0.5, 10_000, 0.8 ** np.arange(5, 0, -1)),  # At the end of the budget, only success is paid.
    ],
)
def test_the_critics_learn_the_values_of_a_chain(won, progress, first_update, expected):
    chain = rows(np.eye(6), [1, 2, 3, 4, 5, 5], terminated=LAST, won=LAST & won, progress=progress)
    np.testing.assert_allclose(trained(chain, first_update)[0][:5], expected, atol=0.04)


@pytest.mark.optimised
def test_a_truncation_is_bootstrapped_and_the_actor_improves_on_its_examples():
    # In one state the example loses, and another action wins. A third episode is cut off on reaching that state.
    seen = np.eye(6)[[0, 1, 0, 2, 3, 0]]
    ends = [False, True, False, True, False, False]
    shown = rows(seen, [1, 1, 3, 3, 5, 5], [-0.5, 0, 0.8, 0, 0, 0], ends, np.arange(6) == 3, 0, np.arange(6) == 0)
    values, actions, best = trained(shown)
    np.testing.assert_allclose(np.asarray(values)[[0, 2]], [0, 0.8], atol=0.05)
    assert actions[0] > 0.3 and best[0] > 0.3 and abs(values[4] - 0.8 * best[0]) < 0.05


def test_the_replay_links_episodes_relabels_them_and_keeps_the_demonstrations_when_it_wraps_around():
    replay = Replay.of(rows([-1, -2], [1, 1]), lanes=2, length=3)
    for time in range(4):
        new = rows([time, 10 + time], [0, 1])
        replay = replay.add(new, jnp.array([time == 0, time in (0, 2)]))
    replay = replay.relabel(jnp.array([2, 0]), jnp.array([7, 7]), 3).add_examples(jnp.array([2, 0]), 3)
    seen = replay.rows.observation[:, 0]
    assert seen.tolist() == [-1, -2, 3, 13, 1, 11, 2, 12]
    assert seen[replay.rows.next].tolist() == [-2, -2, 3, 13, 2, 11, 3, 13]
    assert seen[replay.rows.goal == 7].tolist() == [3, 2]
    starts = replay.sample(KEY, 400, 1)[1].observation[0, :, 0]
    assert set(starts[:200].tolist()) == {-1, 2, 3} and np.mean(starts[:200] == -1) > 0.5
    assert set(starts[200:].tolist()) == set(seen.tolist())


@pytest.mark.parametrize(
    ("spec", "actions"), [(envs.BoxSpec((0.0, 2.0), (4.0, 2.0)), [[1.0, 2.0]]), (envs.ActionSpec((3, 2)), [[2, 0]])]
)
def test_encoding_and_decoding_an_action_returns_it_unchanged(spec, actions):
    units = Units(spec).encode(jnp.array(actions))
    assert Units(spec).decode(units).tolist() == actions and abs(units).max() <= 1
