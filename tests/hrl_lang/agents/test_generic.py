import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang.agents.generic import GenericEncoder

ENCODER = GenericEncoder(4)


def params_for(shape, dtype):
    return jax.eval_shape(lambda: ENCODER.init(jax.random.key(0), jnp.zeros((2, *shape), dtype), None, (2,)))


@pytest.mark.parametrize(
    ("shape", "dtype", "channels"),
    [
        ((84, 84), np.uint8, 1),
        ((64, 64, 3), np.uint8, 3),
        ((3, 64, 64), np.uint8, 3),
        ((4, 84, 84), np.uint8, 4),
        ((16, 84, 84), np.uint8, 16),
        ((4, 48, 64, 3), np.uint8, 12),
        ((4, 3, 48, 64), np.uint8, 12),
        ((84, 84), np.float32, 1),
        ((4, 84, 84), np.float32, 4),
    ],
)
def test_frames_reach_the_image_encoder(shape, dtype, channels):
    assert params_for(shape, dtype)["params"]["ConvEncoder_0"]["Conv_0"]["kernel"].shape[2] == channels


@pytest.mark.parametrize(
    ("shape", "dtype", "modules"),
    [
        ((7, 7, 3), np.uint8, ["_GridEncoder_0"]),
        ((4, 7, 7, 3), np.uint8, ["_GridEncoder_0"]),
        ((128,), np.uint8, []),
        ((64, 40), np.float32, []),
    ],
)
def test_grids_and_tables_do_not_reach_the_image_encoder(shape, dtype, modules):
    assert list(params_for(shape, dtype).get("params", {})) == modules


def test_a_frame_looks_the_same_in_either_layout():
    rng = np.random.default_rng(0)
    frames = rng.integers(256, size=(2, 16, 20, 3), dtype=np.uint8)
    params = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape), params_for(frames.shape[1:], np.uint8))
    last, first = jax.jit(lambda *both: [ENCODER.apply(params, one, None, (2,)) for one in both])(
        frames, np.moveaxis(frames, -1, 1)
    )
    np.testing.assert_allclose(first, last, atol=1e-5)
