import unittest.mock

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import align
from align.dp import prefix
from align.dp.lanes import score_by_lanes
from align.dp.rows import score_by_rows
from align.dp.tuning import bucket


def textbook(pssm, events):
    table = np.zeros((len(events) + 1, pssm.shape[1] + 1), np.float32)
    for t, event in enumerate(events):
        for j in range(pssm.shape[1]):
            score = pssm[event, j] if 0 <= event < len(pssm) else 0
            table[t + 1, j + 1] = max(table[t, j] + score, table[t, j + 1], table[t + 1, j])
    return table[1:, -1]


def problem(alphabet, columns, batch, steps=9):
    rng = np.random.default_rng(0)
    pssm = rng.normal(size=(alphabet, columns)).astype(np.float32)
    return pssm, rng.integers(-2, alphabet + 2, (batch, steps), dtype=np.int32)


def test_by_hand():
    pssm = [[1, 0, 0], [0, 2, 0], [0, 0, 4]]
    np.testing.assert_array_equal(align.prefix_scores(pssm, [1, 0, -1, 1, 7, 2]), [2, 2, 2, 3, 3, 7])


def test_a_batch_that_is_shared_among_threads_scores_as_it_does_in_a_trace(monkeypatch):
    monkeypatch.setattr(prefix, "_LEAST_CELLS_FOR_A_THREAD", 1)
    monkeypatch.setattr(prefix.os, "cpu_count", lambda: 2)
    pssm, events = map(jnp.asarray, problem(5, 7, 3 * 87))
    events = events.reshape(3, 87, -1)
    with unittest.mock.patch.object(prefix, "_score", wraps=prefix._score) as score:
        shared = align.prefix_scores(pssm, events)
    assert sorted(len(call.args[1]) for call in score.call_args_list) == [130, 131]
    np.testing.assert_array_equal(shared, jax.jit(lambda: align.prefix_scores(pssm, events))())
    np.testing.assert_array_equal(shared, jax.vmap(align.prefix_scores, (0, None))(pssm[None], events)[0])


@pytest.mark.parametrize("layout", [score_by_rows, score_by_lanes])
@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 30, 130), (255, 7, 3), (256, 7, 3)])
def test_layouts_match_the_textbook_exactly(layout, shape):
    pssm, events = problem(*shape)
    np.testing.assert_array_equal(jax.jit(layout)(pssm, events), [textbook(pssm, row) for row in events])


def test_the_gradient_counts_the_matches_of_the_best_alignment_on_every_platform():
    pssm, events = jnp.array([[1.0, -1, -1], [-1, 2, -1], [-1, -1, 4]]), jnp.array([[0, 2, 1], [1, -1, 2]])
    gradient = jax.jit(jax.grad(lambda pssm: align.prefix_scores(pssm, events)[:, -1].sum()))
    np.testing.assert_array_equal(gradient(pssm), np.diag([1, 1, 2]))

    traced = jax.jit(jax.grad(lambda pssm: align.prefix_scores(pssm, events[:1]).sum())).trace(pssm)
    assert all(traced.lower(lowering_platforms=(platform,)).as_text() for platform in ("cuda", "tpu"))


def test_any_batch_shape_under_jit_and_vmap():
    pssm, events = problem(5, 8, 6)
    expected = np.reshape([textbook(pssm, row) for row in events], (2, 3, -1))
    events = events.reshape(2, 3, -1)
    np.testing.assert_array_equal(jax.jit(align.prefix_scores)(pssm, events), expected)
    np.testing.assert_array_equal(jax.vmap(align.prefix_scores)(np.stack([pssm, pssm]), events), expected)


def test_empty_and_bad_arguments():
    chex.assert_shape(align.prefix_scores(np.ones((2, 3)), np.zeros((4, 0), int)), (4, 0))
    np.testing.assert_array_equal(align.prefix_scores(np.ones((2, 0)), [0, 1]), [0, 0])
    with pytest.raises(align.InputError, match="integer ids"):
        align.prefix_scores(np.ones((2, 3)), [0.5])
    with pytest.raises(align.InputError, match=r"\[\.\.\., T\]"):
        align.prefix_scores(np.ones((2, 3)), 1)


def test_nan_in_the_profile_scores_nothing():
    np.testing.assert_array_equal(align.prefix_scores([[np.nan, 1], [1, 2]], [0, 1]), [1, 2])


def test_buckets_are_few_and_tight():
    sizes = np.arange(32, 50_000)
    buckets = np.array([bucket(int(size)) for size in sizes])
    assert np.all((sizes <= buckets) & (buckets <= 1.5 * sizes))
    assert len(set(buckets)) < 60
