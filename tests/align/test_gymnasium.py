import dataclasses
import subprocess
import sys
import types

import numpy as np
import pytest

import align
from align.events import EventDefinition, cluster_deltas, cluster_features, cluster_states

gymnasium = pytest.importorskip("gymnasium", reason='needs `pip install ".[gymnasium]"`')
from gymnasium.envs.registration import EnvSpec  # noqa: E402
from gymnasium.utils.env_checker import check_env  # noqa: E402

from align.gymnasium import RedistributeReward  # noqa: E402

LEFT, DOWN, RIGHT, UP = range(4)
WAY = [DOWN, DOWN, RIGHT, RIGHT, DOWN, RIGHT]


class Replay(gymnasium.Env):
    """Shows the rows of a table through one reused array, and pays 1 at the end."""

    action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, table):
        self.table, self.row = table, np.zeros_like(table[0])
        self.observation_space = gymnasium.spaces.Box(0, 255, self.row.shape, self.row.dtype)

    def reset(self, *, seed=None, options=None):
        self.time, self.row[...] = 0, self.table[0]
        return self.row, {}

    def step(self, action):
        self.time += 1
        self.row[...], over = self.table[self.time], self.time == len(self.table) - 1
        return self.row, float(over), over, False, {}


@pytest.fixture(scope="module")
def model():
    """Pays 1 for each cell on the way across the lake."""
    return align.fit([[4, 8, 9, 10, 14, 15]] * 2, [6, 6])


def lake(**options):
    return gymnasium.make("FrozenLake-v1", is_slippery=False, **options)


def entered(before, after):
    return None if before == after else after


def play(env, actions):
    env.reset(seed=0)
    return list(zip(*(env.step(action) for action in actions), strict=True))


@pytest.mark.parametrize(
    ("actions", "limit", "paid", "corrected"),
    [
        (WAY, 6, [1] * 6, -4),
        ([DOWN, LEFT, UP, DOWN, RIGHT], 9, [1, 0, 0, 0, 0], -1),  # Into a hole.
        ([DOWN, UP, DOWN, DOWN], 4, [1, 0, 0, 1], -1),  # Truncated.
    ],
)
@pytest.mark.parametrize("correction", [True, False])
def test_events_pay_once_and_the_correction_restores_the_return(model, actions, limit, paid, corrected, correction):
    env = RedistributeReward(
        lake(max_episode_steps=limit), model, entered, correction=correction, profile=True, keep_reward=False
    )
    plain = play(lake(max_episode_steps=limit), actions)
    for _ in range(2):  # A reset forgets the episode before.
        observations, rewards, terminated, truncated, infos = play(env, actions)
        np.testing.assert_allclose(rewards, [*paid[:-1], corrected if correction else paid[-1]], atol=1e-5)
        assert [observations, tuple(info["original_reward"] for info in infos)] == plain[:2]
        ended = (*plain[2][:-1], True), (False,) * len(actions)
        assert (terminated, truncated) == (ended if correction else tuple(plain[2:4]))


@pytest.mark.parametrize("kind", ["deltas", "features", "states", "given"])
@pytest.mark.parametrize("collapse", [False, True])
def test_a_models_own_events_give_the_same_rewards_online_and_offline(inventories, kind, collapse):
    demos = inventories if kind in ("deltas", "features") else [table.sum(axis=1) for table in inventories]
    cluster = {"deltas": cluster_deltas, "features": cluster_features, "states": cluster_states}.get(kind)
    definition = EventDefinition(cluster and cluster(demos), collapse)
    model = dataclasses.replace(align.fit([definition(demo).values() for demo in demos]), definition=definition)
    events, expected = definition(demos[0]), np.zeros(len(demos[0]) - 1)
    *paid, correction = model.redistribute(events.values(), 1)
    np.add.at(expected, [step if kind == "deltas" else max(step - 1, 0) for step in events], paid)
    expected[-1] += correction
    assert expected[:-1].sum() > 0.3
    rewards = play(RedistributeReward(Replay(demos[0]), model, correction=True), [0] * len(expected))[1]
    np.testing.assert_allclose(rewards, expected, atol=1e-5)


def test_progress_can_be_observed(model):
    observations = play(RedistributeReward(lake(), model, entered, observe_progress=True), [DOWN, UP, DOWN, DOWN])[0]
    assert [one["observation"] for one in observations] == [4, 0, 4, 8]
    np.testing.assert_allclose([one["progress"][0] for one in observations], [0.25, 0, 0.25, 0.5], atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("observe_progress", [False, True])
def test_check_env_passes_and_the_spec_rebuilds_it(model, observe_progress):
    env = RedistributeReward(lake(), model, entered, observe_progress=observe_progress)
    check_env(env, skip_render_check=True)
    assert play(gymnasium.make(env.spec), WAY)[1] == play(env, WAY)[1]


@pytest.mark.parametrize("kind", ["model", "plan", "lstm"])
def test_the_spec_survives_json(model, kind, monkeypatch):
    monkeypatch.setitem(sys.modules, __name__, types.SimpleNamespace(entered=entered))
    paying = align.rudder.fit([[4, 8], [1]], [1, 0], updates=20) if kind == "lstm" else getattr(model, kind, model)
    env = RedistributeReward(lake(), paying, entered, discount=0.9)
    assert play(gymnasium.make(EnvSpec.from_json(env.spec.to_json())), WAY)[1] == play(env, WAY)[1]


def test_a_spec_with_a_lambda_is_stored_and_says_why_it_cannot_be_rebuilt(model):
    spec = RedistributeReward(lake(), model, lambda _, after: after).spec
    assert play(gymnasium.make(spec), WAY)[1][0] == pytest.approx(5)
    with pytest.raises(align.InputError, match="top level"):
        gymnasium.make(EnvSpec.from_json(spec.to_json()))


@pytest.mark.parametrize("options", [{}, {"profile": True}, {"discount": 0.9}, {"discount": 0.9, "correction": True}])
@pytest.mark.parametrize("actions", [WAY, [DOWN, RIGHT], [DOWN, UP] * 3 + [DOWN]], ids=["won", "lost", "farming"])
def test_discounted_shaping_sums_to_zero_unless_truncated(model, actions, options):
    env = RedistributeReward(lake(max_episode_steps=7), model, entered, **options)
    _, rewards, _, truncated, infos = play(env, actions)
    gain, discount = 1 if "correction" in options else 20, options.get("discount", 1)
    change = np.divide(rewards, gain) - [info["original_reward"] for info in infos]
    standing = 0.25 * discount**7 if truncated[-1] else 0
    assert change.any() and change @ discount ** np.arange(len(change)) == pytest.approx(standing, abs=1e-6)


def test_events_is_called_once_a_step(model):
    calls = []
    play(RedistributeReward(lake(), model, lambda *pair: calls.append(pair) or entered(*pair)), WAY[:3])
    assert calls == [(0, 4), (4, 8), (8, 9)]


@pytest.mark.parametrize("mode", gymnasium.vector.AutoresetMode)
def test_each_vectorised_environment_tracks_its_own_episode(model, mode):
    wrappers, options = [lambda env: RedistributeReward(env, model, entered)], {"autoreset_mode": mode}
    env = gymnasium.make_vec("FrozenLake-v1", 2, "sync", options, wrappers, is_slippery=False)
    rewards = play(env, [[DOWN, UP], [RIGHT, DOWN]])[1]  # The first falls into a hole.
    if mode.name == "DISABLED":
        env.reset(options={"reset_mask": np.array([True, False])})
    if mode.name == "NEXT_STEP":
        env.step([UP, LEFT])
    np.testing.assert_allclose([*rewards, env.step([DOWN, DOWN])[1]], [[5, 0], [-5, 5], [5, 5]], atol=1e-6)


FORKED = """
import gymnasium, align
from align.gymnasium import RedistributeReward
model = align.fit([[4, 8]] * 2, [2, 2])
for mode in gymnasium.vector.AutoresetMode:
    for correction in False, True:
        wrappers = [lambda env: RedistributeReward(env, model, correction=correction)]
        options = {"autoreset_mode": mode, "context": "fork"}
        env = gymnasium.make_vec("FrozenLake-v1", 2, "async", options, wrappers, is_slippery=False)
        env.reset(seed=0)
        assert env.step([1, 3])[1].round(3).tolist() == [1, 0]
        assert env.step([2, 1])[1].round(3).tolist() == [-correction, 1]
        env.close()
"""


@pytest.mark.slow
def test_forked_workers_do_not_hang():
    subprocess.run([sys.executable, "-c", FORKED], check=True, timeout=120)


def test_by_default_steps_are_paid_beside_the_reward_and_going_back_undoes_them(model):
    rewards = play(RedistributeReward(lake(), model, entered), [DOWN, UP, *WAY])[1]
    np.testing.assert_allclose(np.divide(rewards, 20), [0.25, -0.25, *[0.25] * 5, -0.25], atol=1e-6)
    detour = play(RedistributeReward(lake(), align.Plan.line([4, 9]), entered, correction=False), [DOWN, DOWN, RIGHT])[
        1
    ]
    assert detour == (0.5, 0, 0.5)  # Walking on from a cell does not undo the arrival.


def test_a_step_is_taken_back_though_no_event_says_so():
    def taken(before, after):
        return "take" if after[0] > before[0] else None

    held = [0, 1, 1, 0, 1, 0, 0]
    table = np.array([(flag, time) for time, flag in enumerate(held)])  # With a clock, no observation comes back.
    env = RedistributeReward(Replay(table), align.Plan.line(["take", "leave"]), taken, correction=False)
    assert play(env, [0] * 5)[1] == (0.5, 0, -0.5, 0.5, -0.5)


def test_a_step_is_taken_back_where_an_earlier_episode_was_paid_for_it():
    def held(before, after):
        return "take" if after == 4 != before else None

    env = RedistributeReward(lake(), align.Plan.line(["take", "leave"]), held, correction=False)
    play(env, [DOWN])
    env.unwrapped.initial_state_distrib = np.eye(16)[8]
    env.reset()
    assert [env.step(UP)[1] for _ in range(2)] == [0.5, -0.5]  # From 8 to 4, and on to 0, where the first began.
    assert play(env, [UP, UP])[1] == (0.5, 0)  # A seeded reset forgets earlier episodes.


def test_learned_values_are_right_at_a_time_limit():
    """The walk earns nothing, so its start is worth 0, and the cell that was paid 1 is worth -1."""
    env = RedistributeReward(lake(max_episode_steps=2), align.Plan.line([4]), entered, correction=True)
    values = {0: 0.0, 4: 0.0}
    for _ in range(50):
        cell = env.reset(seed=0)[0]
        for action in DOWN, LEFT:
            after, reward, terminated, _, _ = env.step(action)
            values[cell], cell = reward + (0 if terminated else values[after]), after
    assert values == {0: 0, 4: -1}


def test_the_wrapper_accepts_rudders_lstm():
    lstm = align.rudder.fit([[4, 8], [1, 2]], [1, 0], updates=20)
    rewards = play(RedistributeReward(lake(), lstm, entered), [DOWN, DOWN])[1]
    np.testing.assert_allclose(np.divide(rewards, 20), lstm.redistribute([4, 8], 0)[:2], atol=1e-5)


def test_bad_input_gives_a_clear_error(model, inventories):
    crafting = dataclasses.replace(model, definition=EventDefinition(cluster_deltas(inventories)))
    for call, message in [
        (lambda: RedistributeReward(gymnasium.make_vec("FrozenLake-v1", 2), model), "wrap each one"),
        (lambda: RedistributeReward(lake(), "model.json"), "align.load"),
        (lambda: RedistributeReward(lake(), model, [4, 8]), "a function"),
        (lambda: RedistributeReward(lake(), model, discount=0.9, correction=False), "has no effect"),
        (lambda: RedistributeReward(gymnasium.make("CartPole-v1"), model).reset(), "pass events"),
        (lambda: RedistributeReward(gymnasium.make("CartPole-v1"), crafting).reset(), "3 numbers, and these have 4"),
        (lambda: play(RedistributeReward(lake(), model, lambda *both: list(both)), [DOWN]), "not hashable"),
    ]:
        with pytest.raises(align.InputError, match=message):
            call()
    with pytest.raises(gymnasium.error.ResetNeeded):
        play(RedistributeReward(lake(), model, entered), [DOWN, RIGHT, DOWN])


@pytest.mark.parametrize("flags", [[], ["--events=successor", "--clustering=hierarchical"]])
def test_a_model_from_a_csv_of_numbers_pays(command, write, flags):
    walk = write("walk.csv", "episode,event\n" + "".join(f"a,{cell}\n" for cell in [0, 4, 8, 9, 10, 14, 15]))
    command("fit", walk, "--out=m.json", *flags)
    assert min(play(RedistributeReward(lake(), align.load("m.json"), correction=False), WAY)[1]) > 0


def test_a_reset_has_the_keys_of_a_step(model):
    env = RedistributeReward(lake(), model)
    assert env.reset(seed=0)[1].keys() == env.step(DOWN)[4].keys()
