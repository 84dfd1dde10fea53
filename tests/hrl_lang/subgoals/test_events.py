import numpy as np
import pytest
from hrl_lang.subgoals import events

LENGTHS = 61, 70, 83, 90, 104


def steps_at(length, rng, *shares):
    """A counter that rises near each of these shares of the episode."""
    return np.searchsorted([int(share * length) + rng.integers(-2, 3) for share in shares], np.arange(length))


def episode(length, rng):
    time, pick = np.arange(length), steps_at(length, rng, 0.5)
    walk = np.zeros(length, int)
    for step in range(1, length):
        walk[step] = max(0, walk[step - 1] + rng.choice([-1, 0, 1], p=[0.12, 0.76, 0.12]))
    return {
        "inventory/wood": steps_at(length, rng, 0.1, 0.3) * (1 - pick),
        "inventory/pick": pick,
        "trees_left": 2 - steps_at(length, rng, 0.6, 0.7),
        "growth": steps_at(length, rng, 0.8, 0.9) / 2,
        "x_from_a_corner": walk,
        "position": rng.integers(5, size=(length, 2)),
        "time": time,
        "day": time // 10,
        "health": 9 - steps_at(length, rng, 0.2, 0.65),
        "bumped": (rng.random(length) < 0.08) & (time > 0),
        "light": np.cos(time / 9),
        "constant": np.ones(length),
    }


def found(change=lambda parts: parts, lengths=LENGTHS):
    rng = np.random.default_rng(0)
    episodes = [change(episode(length, rng)) for length in lengths]
    parts = {name: np.concatenate([one[name] for one in episodes]) for name in episodes[0]}
    return [track.counter for track in events.find(parts, np.cumsum([0, *lengths]).tolist())]


@pytest.mark.parametrize("lengths", [LENGTHS, LENGTHS[-1:]])
def test_counters_are_found_and_positions_clocks_flickers_and_reserves_are_not(lengths):
    expected = ["+inventory/wood", "+inventory/pick", "-trees_left", "+growth"]
    assert [counter.event for counter in found(lengths=lengths)] == expected


def test_an_unnamed_vector_is_read_entry_by_entry():
    counters = found(
        lambda parts: {"": np.column_stack([parts[name] for name in ("position", "time", "inventory/pick")])}
    )
    assert [counter.event for counter in counters] == ["+entry 3"]


def test_changes_that_always_come_together_are_one_event_named_after_the_gain():
    counters = found(lambda parts: {"trees_left": parts["trees_left"], "logs": 2 - parts["trees_left"]})
    assert [counter.event for counter in counters] == ["+logs"]


@pytest.mark.parametrize("channels_first", [False, True])
def test_a_map_gives_the_things_that_vanish_from_it(channels_first):
    def as_map(parts):
        grid, time = np.zeros((len(parts["time"]), 6, 6, 2), np.uint8), parts["time"]
        grid[time, *parts["position"].T, 0] = 1
        grid[:, 5, 5, 1] = 7 * (1 - parts["inventory/pick"])
        return {"": np.moveaxis(grid, -1, 1) if channels_first else grid}

    assert [counter.event for counter in found(as_map)] == ["-7 in grid layer 1"]


def test_a_moving_view_gives_the_cell_that_changes_for_good():
    def as_view(parts):
        view = np.random.default_rng(len(parts["time"])).integers(6, size=(len(parts["time"]), 7, 7))
        view[:, 3, 6] = 1 + 4 * parts["inventory/pick"]
        return {"image": view}

    assert [counter.event for counter in found(as_view)] == ["+5 at image 3 6"]


def test_pictures_and_moving_numbers_give_none():
    def as_picture(parts):
        return {"": np.full((len(parts["time"]), 64, 64, 3), 200, np.uint8), "light": parts["light"]}

    assert found(as_picture) == []
