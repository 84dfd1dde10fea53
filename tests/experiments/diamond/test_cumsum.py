import jax
import numpy as np
import pytest

from experiments.diamond import cumsum


@pytest.mark.parametrize(("shape", "axis", "reverse"), [((3, 4096), 1, False), ((48, 2), 0, False), ((16,), 0, True)])
def test_the_faster_cumsum_agrees_with_jax(shape, axis, reverse):
    x = np.random.default_rng(0).random(shape, np.float32)
    ours = jax.jit(lambda x: cumsum.cumsum(x, axis=axis, reverse=reverse))(x)
    np.testing.assert_allclose(ours, jax.lax.cumsum(x, axis, reverse), rtol=1e-5)
