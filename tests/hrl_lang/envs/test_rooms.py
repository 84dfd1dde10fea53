import csv
import os
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang import envs
from hrl_lang.envs import rooms
from hrl_lang.errors import InputError

KEY = jax.random.key(0)
STEP = jax.jit(jax.vmap(rooms.Rooms.step, (None, 0, 0)))
RESET = jax.jit(jax.vmap(rooms.Rooms.reset, (None, 0)))
LANES = 8192


def step_from(env, positions, actions, time=0):
    """One step from each position, repeated to fill the lanes so that one compilation serves every test."""
    positions, actions = np.resize(positions, (LANES, 3)), np.resize(actions, (LANES, 1))
    states = RESET(env, jax.random.split(KEY, LANES))[0]
    states = states.replace(cell=jnp.int32(rooms.cell_at(*positions.T)), time=jnp.full(LANES, time, jnp.int32))
    return jax.device_get(STEP(env, states, jnp.int32(actions))[1])


def reached(env, position, action):
    return set(map(tuple, step_from(env, position, "NSWE".index(action)).observation.tolist()))


def test_a_walk_worked_out_by_hand_reaches_the_goal():
    env = envs.make("FourRooms", slip=0)
    state, _ = env.reset(KEY)
    state = state.replace(cell=jnp.int32(rooms.cell_at(3, 3, 1)))
    step, seen = jax.jit(chex.assert_max_traces(rooms.Rooms.step, 1)), []
    for action in "SSS" + "SSSEEE" + "SSSWWWW" + "SSSSE":
        state, timestep = step(env, state, np.array(["NSWE".index(action)], np.int32))
        seen.append(timestep)
    assert [one.observation.tolist() for one in (seen[2], seen[8], seen[-1])] == [[0, 3, 20], [0, 3, 21], [4, 4, 22]]
    np.testing.assert_allclose([one.reward for one in seen], [0] * 20 + [3.2666 - 21 / 200], rtol=1e-6)
    assert [bool(one.terminated) for one in seen] == [False] * 20 + [True]


@pytest.mark.parametrize(
    ("task", "repaired", "position", "action", "expected"),
    [
        ("FourRooms", False, (1, 2, 0), "N", (1, 2, 0)),
        ("FourRooms", False, (4, 3, 0), "S", (4, 3, 0)),
        ("FourRooms", False, (3, 1, 22), "W", (3, 1, 22)),
        ("EightRooms", False, (3, 4, 22), "E", (3, 5, 22)),
        ("FourRooms", False, (3, 5, 4), "E", (3, 5, 4)),
        ("FourRooms", True, (3, 5, 4), "E", (0, 3, 20)),
        ("FourRooms", False, (0, 3, 21), "N", (3, 5, 20)),
        ("EightRooms", False, (0, 3, 21), "N", (0, 3, 21)),
        ("EightRooms", True, (0, 3, 21), "N", (3, 5, 20)),
    ],
)
def test_walls_doors_and_the_released_faults(task, repaired, position, action, expected):
    assert reached(envs.make(task, repaired=repaired, slip=0), position, action) == {expected}


@pytest.mark.parametrize(
    ("task", "repaired", "count"), [("FourRooms", 0, 15), ("FourRooms", 1, 20), ("EightRooms", 0, 20)]
)
def test_the_way_back_leads_to_a_random_portal(task, repaired, count):
    doors = {"N": (0, 3), "S": (5, 3), "W": (3, 0), "E": (3, 5)}
    portals = {(*doors[side], layer) for layer, side in enumerate("NSWNESESNSEWSSWSSSEN"[:count])}
    assert reached(envs.make(task, repaired=repaired, slip=0), (0, 3, 20), "N") == portals


def test_the_time_limit_gives_a_reward_of_one_and_a_late_goal_gives_more():
    env = envs.make("FourRooms", slip=0)
    assert not step_from(env, (2, 2, 0), 0, time=198).last.any()
    late = step_from(env, [(2, 2, 0), (4, 3, 22)], 3, time=199)
    np.testing.assert_allclose(late.reward[:2], [1, 2.2666], rtol=1e-6)
    assert late.terminated.all() and not late.truncated.any()


@pytest.mark.parametrize("slip", [0.01, 0.15])
def test_a_slip_is_a_uniform_action(slip):
    _, counts = np.unique(
        step_from(envs.make("FourRooms", slip=slip), (2, 2, 0), 0).observation, axis=0, return_counts=True
    )
    expected = LANES * slip / 4
    np.testing.assert_allclose(counts[1:], [expected] * 3, atol=4 * expected**0.5)


def test_the_protocol_holds_and_auto_reset_wraps_it():
    env = envs.make("EightRooms")
    starts = np.asarray(RESET(env, jax.random.split(KEY, LANES))[1].observation)
    assert set(map(tuple, starts.tolist())) == {(3, 3, layer) for layer in range(20)}
    assert (env.observation_spec.shape, env.action_spec.sizes) == ((3,), (4,))
    wrapped = envs.AutoReset(env)
    _, steps = jax.lax.scan(wrapped.step, wrapped.reset(KEY)[0], jnp.full((403, 1), 3))
    assert np.flatnonzero(steps.last).tolist() == [199, 400]


@pytest.mark.parametrize(("task", "published"), [("FourRooms", 27.6), ("EightRooms", 61.5)])
def test_scripted_demonstrations_are_as_long_as_the_published_ones(task, published):
    demos = jax.device_get(rooms.demonstrate(envs.make(task), KEY, 500))
    lengths = demos.valid.sum(axis=1)
    assert lengths.mean() == pytest.approx(published, rel=0.04)
    np.testing.assert_allclose(demos.reward.sum(axis=1), 3.2666 - lengths / 200, rtol=1e-6)
    assert set(rooms.position_of(demos.cell[:, 0])[2]) == set(range(20)) - {4, 6, 10, 18}


def test_every_start_of_the_repaired_rooms_is_solved():
    demos = rooms.demonstrate(envs.make("FourRooms", repaired=True), KEY, 500)
    assert set(rooms.position_of(np.asarray(demos.cell[:, 0]))[2]) == set(range(20))


def slipped_share(task, demos):
    """Replays each step without slips, and returns the share that end elsewhere. Reading checks that a slip could."""
    demos, env = jax.device_get(demos), envs.make(task, slip=0)
    cells, actions, recorded = (part[demos.valid] for part in (demos.cell, demos.action, demos.next_cell))
    replayed = step_from(env, np.stack(rooms.position_of(cells), axis=1), actions).observation[: len(cells)]
    both_went_back = (cells == rooms.cell_at(0, 3, 20)) & (replayed[:, 2] < 20) & (rooms.position_of(recorded)[2] < 20)
    return np.mean((rooms.cell_at(*replayed.T) != recorded) & ~both_went_back)


@pytest.mark.parametrize(("task", "name", "length"), [("FourRooms", "four", 27.6), ("EightRooms", "eight", 61.48)])
def test_the_authors_demonstrations_replay(task, name, length):
    if not (folder := os.environ.get("HRL_LANG_TEST_DATA")):
        pytest.skip("HRL_LANG_TEST_DATA does not name the folder of public test data")
    demos = rooms.read_demonstrations(envs.make(task), Path(folder, "rooms", f"{name}_rooms.csv"))
    assert len(demos.cell) == 100 and demos.valid.sum() / 100 == pytest.approx(length)
    assert 0 < slipped_share(task, demos) < 0.01


def test_scripted_demonstrations_are_read_back_and_replay(tmp_path):
    env, path = envs.make("FourRooms", slip=0), tmp_path / "demos.csv"
    demos = jax.device_get(rooms.demonstrate(env, KEY, 30))
    with path.open("w", newline="") as file:
        csv.writer(file).writerow(["episode", "row", "column", "layer", "action"])
        for where in zip(*np.nonzero(demos.valid), strict=True):
            csv.writer(file).writerow([where[0], *rooms.position_of(demos.cell[where]), demos.action[where]])
    read = rooms.read_demonstrations(env, path)
    chex.assert_trees_all_close(read, demos.replace(action=demos.action * demos.valid))
    assert slipped_share("FourRooms", read) == 0
    with pytest.raises(InputError, match="episode 0: no action leads"):
        rooms.read_demonstrations(envs.make("EightRooms"), path)


@pytest.mark.parametrize(
    ("lines", "message"), [("", "no episode"), ("0,3,3,99,1", "these rooms lack"), ("0,3,x,0,1", "damaged")]
)
def test_bad_files_are_named(tmp_path, lines, message):
    (path := tmp_path / "demos.csv").write_text(f"episode,row,column,layer,action\n{lines}")
    with pytest.raises(InputError, match=message):
        rooms.read_demonstrations(envs.make("FourRooms"), path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: envs.make("fourrooms"), "did you mean 'FourRooms'"),
        (lambda: envs.make("FourRooms", slip=5), "probability"),
        (lambda: envs.make("FourRooms", repaired="no"), "True or False"),
        (lambda: envs.make("FourRooms", observation="pixels"), "only repaired and slip"),
        (lambda: rooms.demonstrate(envs.make("FourRooms"), KEY, 0), "at least 1"),
        (lambda: rooms.demonstrate(envs.make("EightRooms"), KEY, 2, epsilon=1), "lower epsilon"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
