import math

import jax
import numpy as np
import pytest

import align
from align import limits
from align.scoring import SCHEMES


@pytest.fixture(params=range(9))
def fitted(request, noisy):
    """A generator, demonstrations of one or two strategies, their returns, and the model."""
    rng = np.random.default_rng(request.param)
    strategies = ["abcab", "defgd"][: 1 + request.param % 2]
    demos = [noisy(rng, strategy) for _ in range(rng.integers(2, 5)) for strategy in strategies]
    returns = rng.uniform(-1, 10, len(demos))
    return rng, demos, returns, align.fit(demos, returns, scoring=list(SCHEMES)[request.param % 3])


def wander(rng, length=30):
    return rng.choice(list("abcdefgwxyz?"), length).tolist()


def test_rewards_sum_to_the_return(fitted):
    rng, _, _, model = fitted
    for length, total in zip((0, 1, 7, 30), (2.5, 0, -3, 1e6), strict=True):
        rewards = model.redistribute(wander(rng, length), total)
        assert len(rewards) == length + 1
        assert rewards.sum() == pytest.approx(total, abs=1e-9)


def test_a_later_event_never_changes_an_earlier_reward(fitted):
    rng, _, _, model = fitted
    events = wander(rng)
    rewards = model.redistribute(events, 1)
    for cut in range(0, 30, 3):
        np.testing.assert_array_equal(model.redistribute(events[:cut] + wander(rng, 10), -5)[:cut], rewards[:cut])


def test_the_correction_averages_zero_on_the_demonstrations(fitted):
    _, demos, returns, model = fitted
    corrections = [model.redistribute(demo, total)[-1] for demo, total in zip(demos, returns, strict=True)]
    assert np.mean(corrections) == pytest.approx(0, abs=1e-9)


def test_streaming_batched_and_python_rewards_agree(fitted):
    rng, _, _, model = fitted
    episodes = [wander(rng) for _ in range(3)]
    ids = np.stack([model.encode(events) for events in episodes])
    expected = [rewards[:-1] for rewards in model.redistribute_all(episodes, [1] * 3)]
    stream = jax.vmap(lambda model, ids: jax.lax.scan(model.step, model.init(), ids)[1], (None, 0))
    np.testing.assert_allclose(jax.jit(stream)(model, ids), expected, atol=1e-5)
    np.testing.assert_allclose(jax.jit(align.Model.rewards)(model, ids), expected, atol=1e-5)
    assert model.score(episodes[0]) * model.scale == pytest.approx(expected[0].sum())


def test_the_order_of_the_demonstrations_does_not_matter(fitted):
    _, demos, _, _ = fitted
    np.testing.assert_array_equal(align.fit(demos).pssms, align.fit(demos[::-1]).pssms)


def test_pssm_is_frequency_times_match_score():
    model = align.fit(["abc", "ac"], scoring="inverse_frequency", minority_share=math.inf)
    np.testing.assert_array_equal(model.pssms[0], [[1, 0, 0], [0, 0.5 * 2, 0], [0, 0, 1]])
    np.testing.assert_allclose(model.redistribute("cabc", 2), [0.4, 0, 0.4, 0.4, 0.8])
    assert (model.subgoals(), model.subgoals(0.5)) == (["a", "c"], ["a", "b", "c"])


def test_repeats_are_subgoals_as_often_as_most_demonstrations_have_them():
    demos = [["log"] * logs + ["axe"] + ["ore"] * ores for logs, ores in [(3, 2), (4, 2), (3, 1), (2, 2), (6, 3)]]
    assert align.fit(demos).subgoals() == ["log"] * 3 + ["axe"] + ["ore"] * 2


@pytest.mark.parametrize("strategies", [("abcdef", "ghijkl"), ("abcdef", "fedcba"), ("abcdef", "aghijf", "aklmnf")])
def test_interleaved_strategies_are_separated(strategies, noisy):
    rng, count = np.random.default_rng(0), len(strategies)
    model = align.fit([noisy(rng, strategies[index % count], rate=0.4) for index in range(5 * count + 1)])
    found = {strategy.members: "".join(strategy.subgoals()) for strategy in model.strategies}
    assert found == {tuple(range(first, 5 * count + 1, count)): strategies[first] for first in range(count)}
    assert model.subgoals() == list(strategies[0])
    mixed = model.encode(strategies[0][:3] + strategies[1])
    assert model.score(strategies[0][:3] + strategies[1]) == max(align.prefix_scores(p, mixed)[-1] for p in model.pssms)


def test_noise_optional_steps_and_strays_make_no_strategy(noisy):
    rng = np.random.default_rng(0)
    assert len(align.fit([noisy(rng, "abcdef") for _ in range(20)]).strategies) == 1
    assert len(align.fit(["abc", "abc", "abxc", "abxc"]).strategies) == 1
    assert [len(one.members) for one in align.fit(["abc"] * 3 + ["def"] * 2 + ["dxyz"]).strategies] == [3, 3]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_number_of_strategies_can_be_set(count):
    strategies = align.fit(["abc", "xyz", "abd"], strategies=count).strategies
    assert [one.members for one in strategies] == [[(0, 1, 2)], [(0, 2), (1,)], [(0,), (2,), (1,)]][count - 1]


def test_a_wander_cannot_live_on_detours():
    demos = [["a", f"x{i}", "b", f"y{i}", "c", "d"] for i in range(10)]
    detours = [event for demo in demos for event in demo if len(event) > 1]
    everything = [event for column in zip(*demos, strict=True) for event in column * 2]
    everything = [event for start in range(0, 120, 20) for event in everything[start : start + 20] * 10]

    def earned(events, **options):
        return align.fit(demos, **options).redistribute(events, 0)[:-1].sum()

    assert earned(everything, minority_share=math.inf) > 1.5
    assert earned(everything) <= 1.25
    assert earned(detours * 20) <= 0.25
    assert earned(detours, minority_share=0) == 0


def test_subgoals_can_be_paid_equally():
    model = align.fit(["aaab", "aaaxb", "aaab"], pay_equally_above=0.8)
    np.testing.assert_allclose(model.redistribute("aaaaxb", 1), [0.25, 0.25, 0.25, 0, 0, 0.25, 0], atol=1e-7)


@pytest.mark.parametrize(
    ("demos", "subgoals"),
    [
        (["abc"], "abc"),
        (["a"], "a"),
        (["aa", "aaa"], "aa"),
        (["abc"] * 4, "abc"),
        (["ab", "cd", "ef"], ""),
        (["ab"] * 4 + [""], "ab"),
        (["ab", "", ""], ""),
    ],
)
@pytest.mark.parametrize("scoring", SCHEMES)
def test_edge_cases_have_a_defined_result(demos, subgoals, scoring):
    model = align.fit(demos, scoring=scoring)
    assert model.subgoals() == list(subgoals)
    assert np.mean([model.redistribute(demo, 1)[:-1].sum() for demo in demos]) == pytest.approx(1)
    assert model.redistribute("??", 2).tolist() == [0, 0, 2]
    assert model.score([]) == 0


@pytest.mark.parametrize(("total", "effect"), [(0, "earns nothing"), (-2, "is penalised")])
def test_returns_that_are_not_positive_warn(total, effect):
    with pytest.warns(align.InputWarning, match=effect):
        model = align.fit(["ab", "ab"], [total] * 2)
    np.testing.assert_allclose(model.redistribute("ab", total), [total / 2, total / 2, 0], atol=1e-6)


def test_events_may_be_any_hashable_and_come_in_arrays():
    mixed = [("go", 1), 2, "2", frozenset([3])]
    assert align.fit([mixed, iter(mixed)]).subgoals() == mixed
    assert align.fit(jax.numpy.array([[5, 7], [5, 7]])).subgoals() == [5, 7]
    assert align.fit(np.array([[[0, 1], [2, 3]]])).subgoals() == [(0, 1), (2, 3)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: align.fit([]), "no demonstrations"),
        (lambda: align.fit([[], []]), "no events"),
        (lambda: align.fit("demos.csv"), "align.read"),
        (lambda: align.fit([1, 2]), "sequence of events"),
        (lambda: align.fit([[[1]]]), "not hashable"),
        (lambda: align.fit([[math.nan]]), "NaN"),
        (lambda: align.fit(["a"], [math.nan]), "index 0 is nan"),
        (lambda: align.fit(["a"], [1, 2]), "one number for each"),
        (lambda: align.fit(["a"], {0: 5}), "a list in the episodes' order"),
        (lambda: align.fit([align.Episode("x", ["a"])]), r"pass its \.events"),
        (lambda: align.fit(["a"], gaps=(1, 1)), r"use align\.Gaps"),
        (lambda: align.fit(["a"], strategies=2), "cannot find 2"),
        (lambda: align.fit(["a"], minority_share=math.nan), "0 or more"),
        (lambda: align.fit(["a"], minority_share=0.25, pay_equally_above=0.8), "minority_share does nothing"),
        (lambda: align.fit(["a"]).redistribute("a", math.inf), "is inf"),
        (lambda: align.fit(["a"]).subgoals(80), "from 0 to 1"),
        (lambda: align.fit(["a"] * 5_001), "5,001 demonstrations"),
        (lambda: align.fit(["a" * 50_001]), "in one demonstration"),
        (lambda: align.fit([range(10_001)]), "distinct events"),
        (lambda: align.fit(["a" * 50_000] * 11), "events in all"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(align.InputError, match=message):
        call()


def test_work_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "machine_memory", lambda: 1e8)
    with pytest.raises(align.InputError, match="GB of memory"):
        align.fit([range(5_000)])


@pytest.mark.slow
@pytest.mark.parametrize(("demos", "length", "distinct"), [(1_000, 10, 10), (2, 18_000, 50), (3, 5_000, 5_000)])
def test_the_promised_sizes(demos, length, distinct):
    strategy = (np.arange(length) % distinct).tolist()
    episodes = [np.insert(strategy, index * length // demos, -1) for index in range(demos)]
    assert align.fit(episodes).subgoals() == strategy
