import csv

import jax
import numpy as np
import pytest

pytestmark = pytest.mark.slow


def needs(*libraries):
    return [pytest.importorskip(name, reason=f"needs {name}") for name in libraries]


@pytest.fixture
def table(launch, tmp_path):
    """`table(name, *flags)`: the rows that a launcher writes."""

    def table(name, *flags):
        with jax.numpy_rank_promotion("allow"):  # Brax relies on it.
            launch(f"bridges.{name}", f"--csv={tmp_path / 'out.csv'}", *flags)
        return list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))

    return table


def test_ppo_trains_at_a_tiny_size(table):
    needs("brax")
    rows = table("brax_ppo", "--task=FourRooms", "--steps=1", "--envs=1", "--episodes=1", "--evaluations=2")
    assert [row["steps"] for row in rows] == ["0", "64"]


def test_doorkey_tunes_both_arms_alike_on_other_seeds(table):
    needs("minigrid", "minari")
    grid = ["--rate=1", "--epsilon=0.01", "--discount=0.8", "--initial_value=0.01", "--initial_value=0"]
    rows = table("doorkey", "--size=5", "--seeds=1", "--tuning_seeds=1", "--max_episodes=300", *grid)
    stages = [("tuning", "100000"), ("tuning", "100000"), ("final", "0")]
    expected = [(arm, *stage) for arm in ("plain", "redistributed") for stage in stages]
    assert [(row["arm"], row["stage"], row["seed"]) for row in rows] == expected
    assert rows[2]["solved"] == rows[5]["solved"] == "1"


def test_cutting_trials_short_does_not_change_the_winner():
    from experiments.bridges.doorkey.learner import Result
    from experiments.bridges.doorkey.tuning import tune

    for episodes in np.random.default_rng(0).integers(1, 100, (50, 6, 3)):

        def trial(settings, seed, cap, episodes=episodes):
            return Result(min(episodes[settings, seed], cap), 0, episodes[settings, seed] <= cap)

        assert tune(trial, range(6), range(3), 80) == np.minimum(episodes, 80).sum(axis=1).argmin()


def test_the_cached_world_is_minigrids_and_the_events_are_what_happened():
    gymnasium, _ = needs("gymnasium", "minigrid")
    from experiments.bridges.doorkey.world import CachedDoorKey, event

    real, cached, rng = gymnasium.make("MiniGrid-DoorKey-5x5-v0").unwrapped, CachedDoorKey(5), np.random.default_rng(0)
    events, ends = set(), set()
    for seed in range(40):
        before, _ = real.reset(seed=seed)
        assert same(before, cached.reset(seed=seed)[0])
        door, over = next(thing for thing in real.grid.grid if thing and thing.type == "door"), False
        while not over:
            was = bool(real.carrying), door.is_open, tuple(real.agent_pos) == door.cur_pos
            action = int(rng.choice([0, 1, 2, 2, 3, 3, 4, 5, 6]))
            (after, *rest), (ours, *our_rest) = real.step(action), cached.step(action)
            assert same(after, ours) and rest == our_rest
            now = bool(real.carrying), door.is_open, tuple(real.agent_pos) == door.cur_pos
            names = [("drop key", "pick up key"), ("close door", "open door"), (None, "enter door")]
            changes = [name[new] for name, old, new in zip(names, was, now, strict=True) if old != new]
            assert event(before, after) == ("enter goal" if rest[1] else changes[0] if changes else None)
            events.add(event(before, after))
            before, over = after, rest[1] or rest[2]
        ends.add(rest[1])
    assert len(events) == 7 and ends == {True, False}


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[key], other[key]) for key in one)


def test_the_default_reward_halves_the_episodes_where_things_can_be_put_back(table):
    needs("minigrid", "minari")
    rows = table("rewards", "--task=Fetch", "--task=Taxi", "--seeds=1", "--max_episodes=500")
    assert [int(row["episodes"]) <= 250 for row in rows if row["reward"] != "plan_discounted"] == [
        False,
        True,
        True,
    ] * 2
