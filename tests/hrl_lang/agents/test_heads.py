import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from hrl_lang.agents import heads
from hrl_lang.agents.heads import AutoregressiveHead, GaussianHead, IndependentHead
from hrl_lang.envs import BoxSpec

KEY = jax.random.key(0)


@functools.partial(jax.jit, static_argnums=0)
def with_sharp_weights(head, features):
    params = head.init(KEY, features, KEY, method="sample")
    return jax.tree.map(lambda weight: weight + 0.5 * jax.random.normal(KEY, weight.shape), params)


@pytest.mark.parametrize(
    ("head", "outcomes"),
    [
        (IndependentHead((2, 3)), list(itertools.product(range(2), range(3)))),
        (AutoregressiveHead((2, 3), 8, is_sentence=False), list(itertools.product(range(2), range(3)))),
        (AutoregressiveHead((3, 3), 8, is_sentence=True), [(0, 0), *itertools.product((1, 2), range(3))]),
        (IndependentHead((70,)), [(choice,) for choice in range(70)]),
    ],
    ids=["independent", "motor", "sentence", "several blocks"],
)
def test_samples_follow_the_probabilities_and_those_sum_to_one(head, outcomes):
    features = jnp.full((20_000, 4), 0.3)
    params = with_sharp_weights(head, features[:1])
    chances = np.exp(head.apply(params, features[: len(outcomes)], jnp.array(outcomes), method="log_prob")).astype(
        float
    )
    samples = np.asarray(head.apply(params, features, KEY, method="sample"))
    counts = [np.all(samples == outcome, axis=1).sum() for outcome in outcomes]
    assert chances.sum() == pytest.approx(1, abs=1e-5)
    assert sum(counts) == len(samples)
    assert stats.chisquare(counts, chances / chances.sum() * len(samples)).pvalue > 0.001


def test_a_sentence_scores_the_same_whether_or_not_its_batch_takes_the_fast_path():
    head, features = AutoregressiveHead((9,) * 24, 8, is_sentence=True), jax.random.normal(KEY, (3, 4))
    params = with_sharp_weights(head, features)

    @jax.jit
    @jax.value_and_grad
    def first_score(params, lengths):
        tokens = jnp.where(jnp.arange(24)[None] < lengths[:, None], jax.random.randint(KEY, (3, 24), 1, 9), 0)
        return head.apply(params, features, tokens, method="log_prob")[0]

    usual = first_score(params, jnp.array([7, 0, 2]))
    for neighbour_length in (13, 24, 11):  # Long, without an end, and too many in all.
        unusual = first_score(params, jnp.array([7, neighbour_length, 2]))
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5), usual, unusual)


def test_the_clipped_gaussian_gives_its_samples_their_own_probabilities():
    head, features = GaussianHead(BoxSpec((2.0,), (4.0,))), jnp.zeros((20000, 1))
    head = head.bind(head.init(jax.random.key(0), features, method="moments"))
    samples, grid = head.sample(features, jax.random.key(1))[:, 0], jnp.linspace(2, 4, len(features))
    at_low, *inside, at_high = np.exp(head.log_prob(features, grid[:, None]))
    assert samples.min() == 2 and samples.max() == 4
    np.testing.assert_allclose([at_low, at_high], [np.mean(samples == 2), np.mean(samples == 4)], atol=0.005)
    np.testing.assert_allclose(at_low + 2 * np.mean(inside) + at_high, 1, atol=1e-3)


def test_a_low_temperature_sharpens_whether_to_speak_however_many_wordings_there_are():
    silence, wordings = 0.25, np.array([0.3, *[0.05] * 9])
    cooled = jax.nn.softmax(heads._sharpened(jnp.log(jnp.array([[silence, *wordings]])), 0.5))[0]
    np.testing.assert_allclose(cooled[0], 0.25**2 / (0.25**2 + 0.75**2), rtol=1e-5)
    np.testing.assert_allclose(cooled[1:], 0.9 * wordings**2 / np.sum(wordings**2), rtol=1e-5)
