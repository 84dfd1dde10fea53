import jax
import jax.numpy as jnp
import numpy as np

from hrl_lang.agents import encoders, memory


def test_maxima_last_until_the_episode_ends():
    seen, first = jnp.array([[1.0, 0], [0, 3], [0, 0], [2, 0]]), jnp.array([False, False, False, True])
    latest, kept = memory.running_maximum(jnp.array([5.0, 0]), seen, first)
    np.testing.assert_array_equal(kept, [[5, 0], [5, 3], [5, 3], [2, 0]])
    np.testing.assert_array_equal(latest, [2, 0])


def test_the_matcher_treats_all_columns_alike():
    pooled, order = np.random.default_rng(0).normal(size=(2, 4, 3)), np.array([2, 0, 1])  # Now and at their maxima.
    matcher = encoders.Matcher(heads=4)
    params = matcher.init(jax.random.key(0), *pooled.reshape(2, -1))
    plain, shuffled = (
        matcher.apply(params, *part.reshape(2, -1)).reshape(3, -1) for part in (pooled, pooled[..., order])
    )
    assert plain.any()
    np.testing.assert_allclose(shuffled, plain[order], atol=1e-6)
