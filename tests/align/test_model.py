import dataclasses
import functools
import math

import jax
import numpy as np
import pytest

import align
from align import limits
from align.dp.tuning import pad_to
from align.scoring import SCHEMES


def fit(texts, *returns, **options):
    """Each letter is an event."""
    return align.fit(map(list, texts), *returns, **options)


@pytest.fixture(scope="module", params=range(9))
def fitted(request, noisy):
    """A seed, demonstrations of one or two strategies, their returns, and the model."""
    rng = np.random.default_rng(request.param)
    strategies = ["abcab", "defgd"][: 1 + request.param % 2]
    demos = [noisy(rng, strategy) for _ in range(rng.integers(2, 5)) for strategy in strategies]
    returns = rng.uniform(-1, 10, len(demos))
    return (
        request.param,
        demos,
        returns,
        align.fit(demos, returns, min_return=-1, scoring=list(SCHEMES)[request.param % 3]),
    )


def wander(rng, length=30):
    return rng.choice(list("abcdefgwxyz?"), length).tolist()


def test_rewards_sum_to_the_return(fitted):
    seed, _, _, model = fitted
    rng = np.random.default_rng(seed)
    for length, total in zip((0, 1, 7, 30), (2.5, 0, -3, 1e6), strict=True):
        rewards = model.redistribute(wander(rng, length), total)
        assert len(rewards) == length + 1
        assert rewards.sum() == pytest.approx(total, abs=1e-9)


def test_a_later_event_never_changes_an_earlier_reward(fitted):
    seed, _, _, model = fitted
    rng = np.random.default_rng(seed)
    events = wander(rng)
    rewards = model.redistribute(events, 1)
    for cut in range(0, 30, 3):
        np.testing.assert_array_equal(model.redistribute(events[:cut] + wander(rng, 10), -5)[:cut], rewards[:cut])


def test_the_correction_averages_zero_on_the_demonstrations(fitted):
    _, demos, returns, model = fitted
    corrections = [model.redistribute(demo, total)[-1] for demo, total in zip(demos, returns, strict=True)]
    assert np.mean(corrections) == pytest.approx(0, abs=1e-9)


@jax.jit
def streamed_and_batched(model, ids):
    return jax.vmap(lambda episode: jax.lax.scan(model.step, model.init(), episode)[1])(ids), model.rewards(ids)


def test_streaming_batched_and_python_rewards_agree(fitted):
    seed, _, _, model = fitted
    rng = np.random.default_rng(seed)
    episodes = [wander(rng) for _ in range(3)]
    ids = np.stack([model.encode(events) for events in episodes])
    expected = [rewards[:-1] for rewards in model.redistribute_all(episodes, [1] * 3)]
    # One shape and no names, so that all the models share two compiled programs.
    padded = dataclasses.replace(model, pssms=pad_to(model.pssms, len(model.pssms), 16, 32), alphabet=(), strategies=())
    np.testing.assert_allclose(streamed_and_batched(padded, ids), [expected, expected], atol=1e-5)
    assert model.score(episodes[0]) * model.scale == pytest.approx(expected[0].sum())


def test_the_order_of_the_demonstrations_does_not_matter(fitted):
    _, demos, _, _ = fitted
    np.testing.assert_array_equal(align.fit(demos).pssms, align.fit(demos[::-1]).pssms)


def test_pssm_is_frequency_times_match_score():
    model = fit(["abc", "ac"], scoring="inverse_frequency", minority_share=math.inf)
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
    assert len(fit(["abc", "abc", "abxc", "abxc"]).strategies) == 1
    assert [len(one.members) for one in fit(["abc"] * 3 + ["def"] * 2 + ["dxyz"]).strategies] == [3, 3]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_number_of_strategies_can_be_set(count):
    strategies = fit(["abc", "xyz", "abd"], strategies=count).strategies
    assert [one.members for one in strategies] == [[(0, 1, 2)], [(0, 2), (1,)], [(0,), (2,), (1,)]][count - 1]


def test_the_reward_for_collecting_every_detour_is_capped():
    demos = [["a", f"x{i}", "b", f"y{i}", "c", "d"] for i in range(10)]
    detours = [event for demo in demos for event in demo if len(event) > 1]
    everything = [event for column in zip(*demos, strict=True) for event in column * 2]
    everything = [event for start in range(0, 120, 20) for event in everything[start : start + 20] * 10]

    fit_once = functools.cache(functools.partial(align.fit, demos))

    def earned(events, **options):
        return fit_once(**options).redistribute(events, 0)[:-1].sum()

    assert earned(everything, minority_share=math.inf) > 1.5
    assert earned(everything) <= 1.25
    assert earned(detours * 20) <= 0.25
    assert earned(detours, minority_share=0) == 0


def test_subgoals_can_be_paid_equally():
    model = fit(["aaab", "aaaxb", "aaab"], pay_equally_above=0.8)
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
    model = fit(demos, scoring=scoring)
    assert model.subgoals() == list(subgoals)
    assert np.mean([model.redistribute(demo, 1)[:-1].sum() for demo in demos]) == pytest.approx(1)
    assert model.redistribute("??", 2).tolist() == [0, 0, 2]
    assert model.score([]) == 0


@pytest.mark.parametrize(("total", "paid"), [(0, [0.5, 0.5, -1]), (-6, [3, 3, -12])])
def test_progress_is_paid_although_steps_cost(total, paid):
    np.testing.assert_allclose(fit(["ab", "ab"], [total] * 2).redistribute("ab", total), paid, atol=1e-6)


@pytest.mark.parametrize(("failure", "success"), [(0, 1), (-1, 1), (-1, 0), (-200, -110), (1, 100)])
def test_failures_are_left_out(failure, success):
    with pytest.warns(align.InputWarning, match="left out 3 episode"):
        model = fit(["a", "abc", "", "abxc", "ax"], [failure, success, failure, success, failure])
    assert (model.subgoals(), model.strategies[0].members) == (list("abc"), (1, 3))
    assert model.redistribute("abxc", 0)[:-1].min() > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("demos", "returns"),
    [
        (["abc", "axbc", "abxxc"], [-5, -40, -45]),
        (["abc", "abc", "xyz"], [1, 1, 0.8]),
        (["abc", "abc", "ab"], [11, 11, 10]),
    ],
)
def test_slower_successes_stay(demos, returns):
    assert sum(len(one.members) for one in fit(demos, returns).strategies) == 3


def test_worse_episodes_with_a_different_ending_need_min_return():
    demos, returns = ["abc", "abc", "ax"], [-3, -3, -10]
    with pytest.raises(align.InputError, match=r"never reach 'c'.*to -3 to leave them out"):
        fit(demos, returns)
    assert [fit(demos, returns, min_return=least).subgoals() for least in (-3, -10)] == [list("abc"), ["a"]]


@pytest.mark.parametrize(("count", "kinds"), [(500, 20), (30, 3)])
def test_one_random_step_makes_no_strategies(count, kinds):
    noise = np.random.default_rng(0).integers(kinds, size=count)
    model = align.fit([["key", f"noise {kind}", "door"] for kind in noise], refinements=0)
    assert (len(model.strategies), model.subgoals()) == (1, ["key", "door"])
    key, other, _, _ = model.redistribute(["key", "noise 0", "door"], 1)
    assert other < key / 2


def test_events_are_found_by_their_text():
    model = align.fit([["7", "8.0", "cafe\u0301"]])
    assert model.encode([7, 8, "caf\u00e9", 9]).tolist() == [0, 1, 2, -1]
    assert model.score([9]) == 0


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
        (lambda: align.fit(["key", "door"]), "letter by letter"),
        (lambda: align.fit([["key"]]).score("key"), "letter by letter"),
        (lambda: align.fit([["key"]]).redistribute_all(["key"], [1]), "letter by letter"),
        (lambda: align.fit([["key"]]).score([0]), "got numbers such as 0"),
        (lambda: align.fit([[4]]).redistribute(["key"], 1), "got names"),
        (lambda: fit(["a"], min_return=1), "min_return has no effect"),
        (lambda: align.fit([1, 2]), "sequence of events"),
        (lambda: align.fit([[[1]]]), "not hashable"),
        (lambda: align.fit([[math.nan]]), "NaN"),
        (lambda: fit(["a"], [math.nan]), "index 0 is nan"),
        (lambda: fit(["a"], [1, 2]), "one number for each"),
        (lambda: fit(["a"], {0: 5}), "a list in the episodes' order"),
        (lambda: align.fit([align.Episode("x", ["a"])]), r"pass its \.events"),
        (lambda: fit(["a"], gaps=(1, 1)), r"use align\.Gaps"),
        (lambda: fit(["a"], strategies=2), "cannot find 2"),
        (lambda: fit(["a"], minority_share=math.nan), "0 or more"),
        (lambda: fit(["a"], minority_share=0.25, pay_equally_above=0.8), "minority_share has no effect"),
        (lambda: fit(["a"]).redistribute("a", math.inf), "is inf"),
        (lambda: fit(["a"]).subgoals(80), "from 0 to 1"),
        (lambda: fit(["a"] * 5_001), "5,001 demonstrations"),
        (lambda: fit(["a" * 50_001]), "in one demonstration"),
        (lambda: align.fit([range(10_001)]), "distinct events"),
        (lambda: fit(["a" * 50_000] * 11), "events in all"),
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
@pytest.mark.optimised
@pytest.mark.parametrize(("demos", "length", "distinct"), [(1_000, 10, 10), (2, 18_000, 50), (3, 5_000, 5_000)])
def test_the_promised_sizes(demos, length, distinct):
    strategy = (np.arange(length) % distinct).tolist()
    episodes = [np.insert(strategy, index * length // demos, -1) for index in range(demos)]
    assert align.fit(episodes).subgoals() == strategy
