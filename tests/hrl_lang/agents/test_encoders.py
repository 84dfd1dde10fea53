import jax
import numpy as np

from hrl_lang.agents import network
from hrl_lang.training import settings
from hrl_lang.worlds.keygate.scene import Kind


def test_each_head_of_a_new_high_level_pools_one_kind_of_object():
    kinds, shape = len(Kind), settings.build("cpu").high.network
    rows = np.eye(kinds, 23, dtype=np.float32) + np.eye(kinds, 23, kinds, np.float32)  # One of each, in its own colour.
    observation = {"objects": rows, "pose": np.zeros(10, np.float32)}
    features, _ = network._encoder(shape, ()).init_with_output(jax.random.key(0), observation, None)
    weights = np.reshape(features[:-10], (shape.heads, 23))[:, :kinds]
    assert weights.argmax(axis=1).tolist() == [head % kinds for head in range(shape.heads)]
    assert np.all(weights.max(axis=1) > 0.9 * weights.sum(axis=1))
