import numpy as np
import pytest
from craftax.craftax_classic.constants import Action

from experiments.diamond import player

PICKAXES = {"wood_pickaxe": 1, "stone_pickaxe": 1, "iron_pickaxe": 1}


@pytest.mark.parametrize(
    ("things", "items", "expected"),
    [
        ({(-1, 0): "T"}, {}, Action.DO),
        ({(0, 3): "T"}, {}, Action.RIGHT),
        ({}, {}, Action.UP),
        ({(-1, 0): "T", (0, -1): "~", (0, 1): "~"}, {"wood": 9}, Action.DOWN),
        ({}, {"wood": 9}, Action.PLACE_TABLE),
        ({(1, 1): "B"}, {"wood": 7}, Action.MAKE_WOOD_PICKAXE),
        ({(-1, 0): "#", (-2, 0): "d"}, PICKAXES, Action.DO),
        ({(-1, 0): "L", (-2, 0): "d", (0, -1): "~"}, PICKAXES, Action.RIGHT),
    ],
)
def test_the_player_acts_on_what_is_in_view(scene, things, items, expected):
    assert Action(player.act(scene(things, **items), np.random.default_rng(0))) == expected
