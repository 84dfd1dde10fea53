import itertools

import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices

import align
from align import corpus, msa
from align.dp import path
from align.dp.pairs import pair_scores
from align.scoring import BLOSUM62_GAPS, blosum62
from experiments.benchmarks.align_quality import q_score, sum_of_pairs

LETTERS = "ACDEFGHIKLMNPQRSTVWY"
GAPS = [align.Gaps(), align.Gaps(11, 1), align.Gaps(3, 3), align.Gaps(4, 0), BLOSUM62_GAPS]


def oracle(gaps):
    aligner = PairwiseAligner(substitution_matrix=substitution_matrices.load("BLOSUM62"))
    aligner.open_gap_score, aligner.extend_gap_score = -gaps.open, -gaps.extend
    aligner.open_end_gap_score = -(gaps.extend + (gaps.open - gaps.extend) * gaps.ends)
    return aligner


@pytest.fixture
def fixed_tree(monkeypatch):
    """Replaces the guide tree's pair scores, which would be recompiled for each length, in tests of merging."""
    monkeypatch.setattr(corpus, "pair_scores", lambda sequences, *_: np.eye(len(sequences)))


def protein(rng, length):
    return "".join(rng.choice(list(LETTERS), length))


def score_of(rows, gaps):
    """Scores two aligned rows from the definition."""
    matrix = substitution_matrices.load("BLOSUM62")
    score = sum(matrix[a][b] for a, b in zip(*rows, strict=True) if a and b)
    for row in rows:
        runs = [(is_gap, len(list(run))) for is_gap, run in itertools.groupby(row, lambda event: event is None)]
        for place, (is_gap, length) in enumerate(runs):
            scale = gaps.ends if place in (0, len(runs) - 1) else 1
            score -= is_gap * ((gaps.open - gaps.extend) * scale + gaps.extend * length)
    return score


@pytest.mark.parametrize("gaps", GAPS, ids=str)
def test_pair_scores_equal_biopythons(gaps):
    rng = np.random.default_rng(0)
    texts = [protein(rng, length) for length in (1, 1, 2, *rng.integers(3, 48, 15))]
    ids = [np.array([LETTERS.index(letter) for letter in text]) for text in texts]
    expected = [[oracle(gaps).score(a, b) for b in texts] for a in texts]
    np.testing.assert_array_equal(pair_scores(ids, blosum62().select(LETTERS), gaps), expected)


@pytest.mark.parametrize("gaps", GAPS, ids=str)
def test_traceback_is_optimal_across_tiles(gaps, fixed_tree, monkeypatch):
    monkeypatch.setattr(path, "CACHED_TILES", 1)
    rng = np.random.default_rng(1)
    pairs = [[protein(rng, length) for length in lengths] for lengths in rng.integers(1, 30, (10, 2))]
    pairs.append([protein(rng, path.ROWS), protein(rng, path.COLUMNS)])
    head, tail = protein(rng, 200), protein(rng, 250)
    pairs.append([head + protein(rng, 150) + tail + head, head + tail + protein(rng, 300) + head])  # Gaps cross edges.
    for a, b in pairs:
        rows = align.align_sequences([a, b], scoring="blosum62", gaps=gaps)
        assert score_of(rows, gaps) == oracle(gaps).score(a, b)


@pytest.mark.parametrize("seed", range(10))
def test_removing_gaps_restores_every_input(seed):
    rng = np.random.default_rng(seed)
    sequences = [rng.integers(6, size=rng.integers(0, 30)).tolist() for _ in range(rng.integers(1, 8))] + [[0], []]
    rows = align.align_sequences(sequences, gaps=GAPS[seed % len(GAPS)])
    assert [[event for event in row if event is not None] for row in rows] == sequences
    assert all(any(event is not None for event in column) for column in zip(*rows, strict=True))


def test_new_lengths_compile_nothing(fixed_tree):
    rng = np.random.default_rng(0)
    align.align_sequences([protein(rng, 20) for _ in range(3)])
    compiled = path._fill._cache_size(), path._trace._cache_size()
    align.align_sequences([protein(rng, length) for length in (5, 77, 600)])
    assert (path._fill._cache_size(), path._trace._cache_size()) == compiled


def test_refinement_raises_the_sum_of_pairs(noisy):
    rng = np.random.default_rng(0)
    sequences = [noisy(rng, "ACDEFGHIK", LETTERS[:12], rate=3) for _ in range(10)]
    matrix = align.Matrix(LETTERS, 2 * np.eye(20) - 1)
    scores = [sum_of_pairs(align.align_sequences(sequences, scoring=matrix, refinements=n), matrix) for n in (0, 1, 3)]
    assert scores[0] < scores[1] <= scores[2]


@pytest.mark.parametrize("gaps", [align.Gaps(), BLOSUM62_GAPS], ids=str)
def test_realigning_near_a_long_path_finds_what_a_whole_search_does(gaps, fixed_tree, monkeypatch):
    rng = np.random.default_rng(0)
    head, tail = protein(rng, 700), protein(rng, 700)
    texts = [head + tail, head + protein(rng, 1200) + tail, head[100:] + tail[:300] + protein(rng, 40) + tail[300:]]
    fills, fill = [], path._fill
    monkeypatch.setattr(path, "_fill", lambda *tile: fills.append(path.REACH) or fill(*tile))
    near = align.align_sequences(texts, scoring="blosum62", gaps=gaps, refinements=1)
    monkeypatch.setattr(path, "REACH", 10**6)
    assert align.align_sequences(texts, scoring="blosum62", gaps=gaps, refinements=1) == near
    assert fills.count(10**6) > 1.3 * (len(fills) - fills.count(10**6))


def test_sparse_and_dense_profiles_align_alike(fixed_tree, monkeypatch):
    rng = np.random.default_rng(0)
    texts = [protein(rng, 300), protein(rng, 600)]
    dense = align.align_sequences(texts, scoring="blosum62")
    monkeypatch.setattr(msa, "MAX_DENSE_ALPHABET", 0)
    assert align.align_sequences(texts, scoring="blosum62") == dense


def test_by_default_a_pass_that_gains_nothing_is_not_repeated(monkeypatch):
    groups, realign = [], msa.Aligner.realign
    monkeypatch.setattr(msa.Aligner, "realign", lambda *given: groups.append(given[-1]) or realign(*given))
    align.align_sequences(["abc"] * 4)
    once = len(groups)
    align.align_sequences(["abc"] * 4, refinements=3)
    assert (once, len(groups) - once) == (2 + 4, 3 * (2 + 4))


def test_recovers_a_scripted_protein_family():
    rng = np.random.default_rng(0)
    ancestor, reference = protein(rng, 90), []
    for start in rng.integers(5, 80, 8):
        mutated = "".join(protein(rng, 1) if rng.random() < 0.3 else letter for letter in ancestor)
        reference.append(mutated[:start] + "-" * 4 + mutated[start + 4 :])
    rows = align.align_sequences([row.replace("-", "") for row in reference], scoring="blosum62")
    assert q_score(rows, reference) > 0.95


def test_none_cannot_be_aligned():
    with pytest.raises(align.InputError, match="marks a gap"):
        align.align_sequences([[None, 1]])


def test_a_long_sequence_is_merged_once_and_loses_nothing(monkeypatch):
    sequences, widths = ["abcd", "x" * 300 + "abcd" + "x" * 300, "abd", "acd", "bcd"], []
    monkeypatch.setattr(
        msa, "best_path", lambda a, b, *rest: widths.append(b.costs.size) or path.best_path(a, b, *rest)
    )
    rows = align.align_sequences(sequences)
    assert sum(width > 600 for width in widths) == 1
    assert ["".join(filter(None, row[300:304])) for row in rows] == ["abcd", "abcd", "abd", "acd", "bcd"]
