import jax
import numpy as np
import pytest

import align
from align import events

ITEMS = ["log", "planks", "gem"]
STORY = ["+log"] * 3 + ["+planks -log"] * 2 + ["+gem"]


def test_collapse_repeats():
    assert events.collapse_repeats("aabbba") == ["a", "b", "a"]
    assert events.EventDefinition(collapse=True)("aabbba") == {0: "a", 2: "b", 5: "a"}


def test_successor_representation_of_a_chain():
    states, visits = events.successor_representation([list("abc")], discount=0.5, rate=0.5, passes=60)
    assert states == ("a", "b", "c")
    np.testing.assert_allclose(visits, [[1, 0.5, 0.25], [0, 1, 0.5], [0, 0, 1]], atol=1e-5)


@pytest.mark.parametrize("method", ["affinity", "hierarchical"])
def test_states_cluster_into_their_rooms(method):
    rng = np.random.default_rng(0)
    walks = [[5 * room + cell for room in range(3) for cell in rng.integers(5, size=40)] for _ in range(8)]
    clusters = events.cluster_states(walks[:2], walks[2:], max_events=3, method=method, goals={99})
    assert clusters([*range(15), 99, 50]) == [f"region {room}" for room in np.repeat(range(3), 5)] + [
        "goal",
        "unvisited",
    ]


def test_state_action_pairs_are_states_too():
    clusters = events.cluster_states([[(0, "up"), (1, "up")]], method="hierarchical")
    assert clusters([(0, "up"), (1, "up"), (0, "down")]) == ["region 0", "region 1", "unvisited"]


@pytest.mark.parametrize("method", ["affinity", "hierarchical"])
def test_successor_features_ignore_a_column_of_large_white_noise(method):
    rng = np.random.default_rng(0)
    place = np.repeat([0.0, 1.0], 200)
    demos = [np.stack([place + rng.normal(0, 0.02, 400), rng.normal(0, 50, 400)], axis=1) for _ in range(5)]
    clusters = events.cluster_features(demos, max_events=2, method=method)
    assert len(events.collapse_repeats(clusters(demos[0]))) == 2
    np.testing.assert_array_equal(jax.vmap(clusters.ids)(demos[0]), clusters.label(demos[0]))


@pytest.mark.parametrize("method", ["affinity", "hierarchical"])
def test_deltas_name_what_changed(inventories, method):
    clusters = events.cluster_deltas(inventories, names=ITEMS, method=method)
    assert all(clusters(demo) == STORY for demo in inventories)
    assert clusters([[0, 0, 1], [0, 0, 0]]) == ["unseen change"]
    assert clusters([[0, 0, 0]]) == []


def test_drifting_image_features_do_not_split_events(inventories):
    rng = np.random.default_rng(0)
    demos = [np.hstack([demo, rng.normal(0, 5, (len(demo), 16))]) for demo in inventories]
    clusters = events.cluster_deltas(demos, names=[*ITEMS, *map(str, range(16))])
    assert all(clusters(demo) == STORY for demo in demos)


def test_jumps_in_continuous_features_are_events():
    rng = np.random.default_rng(0)
    scenes = np.repeat([[0, 0], [3, 0], [3, 3]], 30, axis=0)
    demos = [scenes + rng.normal(0, 0.05, scenes.shape) for _ in range(3)]
    assert events.cluster_deltas(demos)(demos[0]) == ["+x0", "+x1"]


def test_large_clusters_are_dropped_and_small_ones_merged():
    tick, ore, lucky_ore, gem = [1, 0, 0, 0], [0, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]
    demos = [np.cumsum([*[tick] * 9, *last], axis=0) for last in ([ore], [ore], [ore], [lucky_ore, gem])]
    with pytest.warns(align.InputWarning, match=r"dropped '\+time'"):
        clusters = events.cluster_deltas(demos, names=["time", "ore", "coal", "gem"], max_share=0.5)
    assert clusters(demos[3]) == ["+ore", "+gem"]


@pytest.mark.filterwarnings("error")
def test_a_frequent_step_is_kept():
    demos = [np.cumsum([[0, 0], *[[1, 0]] * 9, [-9, 1]], axis=0)] * 2
    assert events.cluster_deltas(demos, names=["log", "hut"])(demos[0]) == ["+log"] * 9 + ["+hut -log"]


def test_a_clock_is_no_event():
    demos = [np.stack([np.arange(10), np.arange(10) > 6], axis=1)] * 2
    with pytest.warns(align.InputWarning, match=r"dropped '\+time'"):
        assert events.cluster_deltas(demos, names=["time", "key"])(demos[0]) == ["+time +key"]


def test_a_recipe_with_many_ingredients_is_named_after_its_product():
    demos = [[[1, 1, 1, 1, 0], [0, 0, 0, 0, 1], [0, 0, 0, 0, 1]]]
    assert events.cluster_deltas(demos, names=list("abcde"))(demos[0]) == ["+e -a -b -c"]


def test_states_stream_into_rewards_under_jit(inventories):
    clusters = events.cluster_deltas(inventories, names=ITEMS)
    model = align.fit(map(clusters, inventories))

    @jax.jit
    def stream(model, clusters, states):
        return jax.lax.scan(model.step, model.init(), clusters.ids(states[:-1], states[1:]))[1]

    rewards = np.asarray(stream(model, clusters.numbered_as(model.alphabet), inventories[0]))
    np.testing.assert_allclose(rewards[rewards > 0], model.redistribute(STORY, 1)[:-1], atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: events.cluster_deltas([np.ones((3, 2))]), "never change"),
        (lambda: events.cluster_deltas([np.eye(2), np.eye(3)]), "trajectory 1 has shape"),
        (lambda: events.cluster_deltas([np.eye(2)], names=["a"]), "one for each"),
        (lambda: events.cluster_features([[[np.nan]]]), "NaN"),
        (lambda: events.cluster_states([range(5_001)]), "5,001 distinct states"),
        (lambda: events.cluster_states([[0, 1]], method="magic"), "unknown clustering"),
        (lambda: events.cluster_states(["hall", "vault"]), "letter by letter"),
        (lambda: events.cluster_states([[0, 1]], method="hierarchical", preference=-2), "preference has no effect"),
    ],
)
def test_bad_states_are_refused(call, message):
    with pytest.raises(align.InputError, match=message):
        call()
