import numpy as np
import pytest
from Bio.Align import substitution_matrices

import align
from align.scoring import blosum62, karlin_altschul, scoring_matrix

COUNTS = np.array([1, 3])


def test_schemes_by_hand():
    np.testing.assert_allclose(scoring_matrix("inverse_frequency", "ab", COUNTS), [[3, -1], [-1, 1]])
    np.testing.assert_allclose(scoring_matrix("released", "ab", COUNTS), [[0.27726, -1], [-1, 0.05754]], atol=1e-5)


@pytest.mark.parametrize("counts", [[1, 1], [1, 99_999], [1, 1, 5, 1000]])
def test_karlin_altschul_has_lambda_one_and_rewards_matches_alone(counts):
    p = np.array(counts) / sum(counts)
    scores = karlin_altschul(p)
    assert p @ np.exp(scores.astype(float)) @ p == pytest.approx(1, abs=1e-5)
    np.testing.assert_array_equal(scores > 0, np.eye(len(p), dtype=bool))


def test_blosum62_is_biopythons():
    theirs = substitution_matrices.load("BLOSUM62")
    np.testing.assert_array_equal(blosum62().select(theirs.alphabet), np.array(theirs))


def test_interchangeable_events_share_a_subgoal_and_its_reward():
    demos = [["boil", drink, "serve"] for drink in ("tea", "coffee", "tea", "coffee")]
    assert align.fit(demos, strategies=1).subgoals() == ["boil", "serve"]
    model = align.fit(demos, prior={("tea", "coffee"): 1})
    assert model.subgoals() == ["boil", "coffee", "serve"]
    assert model.score(["tea"]) == model.score(["coffee"]) == model.score(["tea", "coffee"]) > 0


def test_an_irrelevant_event_earns_nothing():
    model = align.fit([list("abc")] * 2, prior={("b", "b"): 0})
    assert model.subgoals() == ["a", "c"]
    assert model.score("b") == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: align.Matrix("ab", [[1, 2], [3, 1]]), "symmetric"),
        (lambda: align.Matrix("ab", [[1, 0], [0, np.nan]]), "not a number"),
        (lambda: align.Matrix("abc", np.eye(2)), "one row and column"),
        (lambda: align.Gaps(1, 2), "extend <= open"),
        (lambda: align.Gaps(np.nan), "open must be a number"),
        (lambda: align.Gaps(2, 2, ends=0.5), "ends has no effect"),
        (lambda: align.fit(["abc"], scoring=align.Matrix("ab", np.eye(2))), r"lacks \['c'\]"),
        (lambda: align.fit(["ab"], scoring=align.Matrix("ab", -np.eye(2))), "no positive score"),
        (lambda: align.fit([["a"]], scoring="best"), "unknown scoring"),
        (lambda: align.fit([["a"]], prior={("a", "z"): 1}), "occur in the demonstrations"),
    ],
)
def test_bad_scores_are_refused(make, message):
    with pytest.raises(align.InputError, match=message):
        make()
