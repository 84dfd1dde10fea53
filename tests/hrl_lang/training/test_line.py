import jax
import numpy as np

import align
from hrl_lang.training.redistribution import Line


def test_the_pay_and_the_carry_are_those_of_the_published_runs():
    """They paid only the next sub-goal, each the same, and stored how many were reached."""
    model = align.fit([["+key", "-key", "+gate"] * 3] * 2)
    line, goals = Line.of(model, 0.8), model.encode(model.subgoals()).tolist()
    episodes = np.random.default_rng(0).integers(-1, 4, (20, 50))
    carries, rewards = jax.vmap(lambda events: jax.lax.scan(line.step, line.init(), events))(episodes)
    for events, carry, paid in zip(episodes, carries.tolist(), np.asarray(rewards), strict=True):
        reached, expected = 0, []
        for event in events:
            due = reached < len(goals) and event == goals[reached]
            reached += due
            expected.append(np.float32(due) / np.float32(len(goals)))
        assert carry == reached
        np.testing.assert_array_equal(paid, expected)
    assert carries.min() < carries.max() == 9
