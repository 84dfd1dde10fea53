import json

import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang.agents import generic, inputs

RNG = np.random.default_rng(0)
HERE = np.column_stack([RNG.integers(1, 5, 40), RNG.integers(1, 7, 40)])
FLOOR = np.tile(np.pad(np.zeros((4, 6), int), 1, constant_values=1), (40, 1, 1))  # Walls all round.
MARKED = np.stack([FLOOR, np.eye(48, dtype=int)[HERE @ [8, 1]].reshape(40, 6, 8)], axis=-1)


def fit(**parts):
    return inputs.fit(parts, generic.is_picture)


def read(fitted, **parts):
    return np.asarray(fitted({name: jnp.asarray(part) for name, part in parts.items()}, (40,)))


def test_numbers_are_scaled_and_come_with_signs_and_categories():
    table = np.float32(np.resize([[1, 0, -4, 1000.5], [0, 2, 2, 0.5]], (40, 4)))
    (fitted,) = fit(x=table)
    # The four scaled, the sign of the third, the second as 0, 1 or 2, and the third as -1, 0 or 1.
    np.testing.assert_allclose(read(fitted, x=table)[0], [1, -1, -1, 1, -1, 1, 0, 0, 0, 0, 0])


def test_places_are_also_taken_relative_to_the_agent():
    fitted = fit(here=HERE, things=np.tile([[1, 2], [4, 5]], (40, 1, 1)))
    assert [(one.part, one.origin) for one in fitted] == [("here", ""), ("things", ""), ("things", "here")]


@pytest.mark.parametrize(
    "parts",
    [
        {"map": MARKED},
        {"map": np.moveaxis(MARKED, -1, 1)},
        {"map": FLOOR, "at": HERE},
        {"map": FLOOR, "at": HERE[:, ::-1]},
    ],
)
def test_a_map_is_seen_from_the_agent(parts):
    fitted = fit(**parts)[-1]
    walls = read(fitted, **parts)[..., 0]
    for seen, (row, column) in zip(walls, HERE, strict=True):
        assert seen[:25].tolist() == np.pad(FLOOR[0], 2)[row : row + 5, column : column + 5].ravel().tolist()
        assert seen[25 + 1] == pytest.approx(2 * 4 ** (-row / 4))  # The wall straight above.


def test_a_view_that_moves_keeps_all_its_cells_and_pictures_are_left_to_convolutions():
    parts = {"view": RNG.integers(3, size=(40, 7, 7)), "frame": RNG.integers(256, size=(40, 32, 32, 3), dtype=np.uint8)}
    (fitted,) = fit(**parts)
    assert read(fitted, **parts).shape == (40, 49 + 9, 3)
    assert inputs.from_json(json.loads(json.dumps(inputs.to_json((fitted,))))) == (fitted,)
