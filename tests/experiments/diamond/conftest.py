import numpy as np
import pytest

from hrl_lang.envs.adapters.craftax import ITEMS, Observation

_CHANNELS = {".": 2, "~": 3, "#": 4, "T": 5, "i": 9, "d": 10, "B": 11, "L": 14}


@pytest.fixture(scope="session")
def scene():
    """An observation of grass, with `things` at offsets (down, right) from the player, who faces up by default."""

    def make(things=(), facing=2, **items):
        blocks = np.full((7, 9), _CHANNELS["."])
        for (down, right), thing in dict(things).items():
            blocks[3 + down, 4 + right] = _CHANNELS[thing]
        inventory = np.array([items.get(item, 0) for item in ITEMS], np.int32)
        return Observation(
            np.eye(21, dtype=bool)[blocks],
            inventory,
            np.full(4, 9, np.int32),
            np.int32(facing),
            np.float32(1),
            np.False_,
        )

    return make
