import jax
import numpy as np

from hrl_lang.agents.vector import Vector
from hrl_lang.envs.names import Span
from hrl_lang.learners import nudges
from hrl_lang.learners.replay import Rows

NAMED = {Span("", 0, 2): np.arange(2), Span("", 2, 4): np.arange(2, 4)}  # A thing and a hand. Entry 4 has no name.
INPUTS = Vector((0.0,) * 5, (2.0,) * 5, (), ())


def shown(moves_hand, count=200):
    rng = np.random.default_rng(0)
    actions, x = rng.uniform(-1, 1, (count, 2)), rng.normal(size=(count, 5))
    if moves_hand:
        x[:, 2:4] = 0.1 * (np.cumsum(actions, axis=0) - actions)[:, ::-1]
    numbers, no = np.arange(count), np.zeros(count, bool)
    return Rows(x, 0 * numbers, actions, no, no, 0.0 * numbers, numbers < count - 1, np.minimum(numbers + 1, count - 1))


def test_the_hand_is_displaced_and_the_action_takes_a_fifth_of_that_back():
    x, actions = nudges.fit(shown(True), NAMED, INPUTS)(jax.random.key(0), np.zeros((64, 5)), np.zeros((64, 2)))
    assert not x[:32].any() and not actions[:32].any() and not x[:, :2].any() and x[32:, 2:].all()
    np.testing.assert_allclose(actions[:, ::-1], np.clip(-0.2 * x[:, 2:4] / 0.1, -1, 1), atol=1e-5)
    assert 1.5 < x[32:, 4].std() < 2.5


def test_there_are_no_nudges_if_the_actions_move_no_point():
    assert nudges.fit(shown(False), NAMED, INPUTS) is None
    assert nudges.fit(shown(True), {}, INPUTS) is None
