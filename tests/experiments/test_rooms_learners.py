import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.rooms import trials
from experiments.rooms.learners import METHODS, base, q_learning, replaying
from experiments.rooms.tables import Settings
from hrl_lang import envs, trees
from hrl_lang.envs.rooms import Steps, cell_at

ENV = envs.make("FourRooms")
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def demos():
    return trials.demonstrations(ENV, 2, seed=0)


def test_cloning_shares_the_mean_return_among_the_demonstrated_actions():
    cells, actions, valid = np.array([[7, 7, 7, 9]]), np.array([[1, 1, 2, 0]]), np.array([[True, True, True, False]])
    q = np.asarray(base.cloned(ENV, Steps(cells, actions, np.array([[0, 0, 30.0, 0]]), cells, valid, valid), KEY))
    assert q[7, 1:3].tolist() == [20, 10] and 0 < abs(q[9, 0]) < 4
    assert (q[10:].mean(), q[10:].std()) == pytest.approx((1, 0.5), abs=0.03)


@pytest.mark.parametrize(("last", "valid", "expected"), [(False, True, 5), (True, True, 3.5), (False, False, 1)])
def test_a_q_learning_step_worked_out_by_hand(last, valid, expected):
    step = Steps(*map(jnp.asarray, (0, 1, 2.0, 1, last, valid)))
    q = q_learning.q_learning(jnp.array([[0.0, 1], [6, 4]]), step, Settings(rate=0.5, discount=0.5, gain=3))
    assert q.tolist() == [[0, expected], [6, 4]]


@pytest.mark.parametrize(
    ("look_ahead", "bootstrap", "first", "later"), [(0, 0, 1, 1), (1, 0, 0, 3 * 0.9), (1, 1, 0.9**20, 3 * 0.9)]
)
def test_looking_ahead_sums_twenty_rewards_and_may_add_the_value_after_them(look_ahead, bootstrap, first, later):
    steps = jnp.arange(30)
    episode = Steps(steps, 0 * steps, (steps == 24) * 1.0, steps + 1, steps == 24, steps <= 24)
    q = base.look_ahead(jnp.ones((31, 2)), episode, episode.reward, Settings(1, 0.9, 3, look_ahead, bootstrap))
    assert (q[0, 0], q[23, 0], q[25, 0], q[0, 1]) == pytest.approx((first, later, 1, 1))


@pytest.mark.slow
def test_trials_with_different_profiles_and_plans_run_side_by_side():
    def trial(seed):
        prepared = trials.prepare(ENV, "align_rudder", trials.demonstrations(ENV, 2, seed), seed)
        return seed, prepared.using(Settings(0.2, 0.9, 10.0, look_ahead=1))

    results = dict(trials.run(ENV, map(trial, range(2)), 1500))
    assert len(results) == 2 and all(episodes > 10 and not capped for episodes, capped in results.values())


def test_a_dqfd_step_worked_out_by_hand():
    learner = replaying.DQfD(None, Settings(0.0, 0.5, 2.0), None, None)
    batch = replaying.Transitions(*map(jnp.array, ([0, 1], [0, 1], [1, 2], [2, 2], [11, 2], [9.0, 9.0])))
    q = jnp.array([[1.0, 0.5], [6, 4], [1024, 0]])
    q, errors = learner._update(q, batch, jnp.array([True, False]), jnp.array([0.5, 1]), (1, 2, 4))
    assert errors.tolist() == [3 - 1, 512 - 4]
    # The first: a ten-step error of 0, and a margin that is not met. The second: the return is two steps away.
    assert q[:2].tolist() == [[1 + 0.5 * (2 + 4), 0.5 - 0.5 * 4], [6, 4 + 508 + 2 * (9 - 4)]]


def test_the_replay_buffer_wraps_around_and_keeps_the_demonstrations(demos):
    replay = replaying.Replay.of(demos)
    shown, episode = int(replay.shown), jax.tree.map(jnp.asarray, trees.index(demos, 1))
    added, _ = replay.replace(played=jnp.int32(replaying.CAPACITY - shown - 3)).add(episode)
    cells, own = np.asarray(added.transitions.cell), demos.cell[1, demos.valid[1]]
    np.testing.assert_array_equal(cells[:shown], demos.cell[demos.valid])
    np.testing.assert_array_equal([*cells[-3:], *cells[shown : shown + len(own) - 3]], own)
    assert added.own == replaying.CAPACITY - shown


def test_demonstrations_are_paid_along_the_way_and_standing_still_is_not(demos):
    learner = METHODS["align_rudder"].create(ENV, demos, KEY)
    rewards = jax.jit(learner.rewards)
    paid = np.array([rewards(trees.index(demos, index)) for index in range(2)])
    assert 0.7 < paid.sum() / demos.reward.sum() <= 1 + 1e-5 and paid.max() < 1
    assert not paid[~demos.valid].any()
    still = np.full(200, cell_at(0, 3, 20), np.int32)
    assert not rewards(trees.index(demos, 0).replace(cell=still, next_cell=still)).any()


def test_a_trial_does_not_depend_on_those_beside_it_and_a_capped_one_is_reported(demos):
    def trial(seed, rate):
        return trials.prepare(ENV, "bc_q", demos, seed).using(Settings(rate, 0.95, 3.0))

    batch = {"idle": trial(0, 0.0), **{seed: trial(seed, 0.4) for seed in range(3)}}
    forwards, backwards = (dict(trials.run(ENV, order(batch.items()), 600, lanes=2)) for order in (iter, reversed))
    assert forwards == backwards and forwards.pop("idle") == (600, True)
    assert len(forwards) == 3 and all(10 < episodes < 600 and not capped for episodes, capped in forwards.values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("dqfd", Settings(0.2, 0.95, 3.0)),
        ("rudder", Settings(0.4, 0.95, 3.0, share=0.2)),
        ("sqil", Settings(0.4, 0.9, 1.0, batch=4)),
    ],
)
def test_every_learner_solves_what_cloning_alone_cannot(demos, method, settings):
    trial = trials.prepare(ENV, method, demos, 0).using(settings)
    ((_, (episodes, capped)),) = trials.run(ENV, [(0, trial)], 1500)
    assert episodes > 10 and not capped
