"""The wrapper's guarantee, on tasks that are small enough to solve exactly."""

import itertools

import numpy as np
import pytest

import align

gymnasium = pytest.importorskip("gymnasium", reason='needs `pip install ".[gymnasium]"`')
from align.gymnasium import RedistributeReward  # noqa: E402

ON, BACK, LEAVE = ACTIONS = range(3)
START, KEY, DOOR, GOAL, OUT = range(5)
PLAN = align.Plan.line(["key", "door", "goal"])
# What the goal pays, what leaving pays from each cell, and what a step costs. All are small beside the plan's pay.
TASKS = {
    "farming loop": (0.01, (0, 0, 0), 0),
    "trap after the sub-goals": (-0.02, (0.01, 0, -0.01), 0),
    "step cost, goal worth it": (0.1, (0, 0, 0), 0.01),
    "step cost, goal not worth it": (0.01, (0, 0, 0), 0.01),
}


class Corridor(gymnasium.Env):
    """Going on takes a key, opens a door and reaches the goal. Going back undoes a step, and leaving ends it all."""

    action_space, observation_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(5)

    def __init__(self, goal, leaving, cost):
        self.goal, self.leaving, self.cost = goal, leaving, cost

    def reset(self, *, seed=None, options=None):
        self.cell = START
        return self.cell, {}

    def step(self, action):
        before, self.cell = self.cell, [self.cell + 1, max(self.cell - 1, START), OUT][action]
        reward = {GOAL: self.goal, OUT: self.leaving[before]}.get(self.cell, 0) - self.cost
        return self.cell, reward, self.cell >= GOAL, False, {}


def event(before, after):
    return {KEY: "key", DOOR: "door", GOAL: "goal"}.get(after) if after > before else None


def make(task, limit, **options):
    plain = gymnasium.wrappers.TimeLimit(Corridor(*TASKS[task]), limit)
    return RedistributeReward(plain, PLAN, event, **options) if options else plain


def play(env, actions):
    env.reset(seed=0)
    steps = []
    for action in actions:
        steps.append(env.step(action))
        if any(steps[-1][2:4]):
            break
    return steps


def advantages(env, discount):
    """Returns the advantages by value iteration, bootstrapping from every step that is not terminated."""
    steps = [[play(env, [ON] * cell + [action])[-1][:3] for action in ACTIONS] for cell in range(GOAL)]
    after, reward, terminated = np.moveaxis(np.array(steps, float), -1, 0)
    q = np.zeros_like(reward)
    for _ in range(400):
        q = reward + discount * (1 - terminated) * q.max(axis=1)[after.astype(int).clip(max=DOOR)]
    return q - q.max(axis=1, keepdims=True)


def returns(env, limit):
    """Returns the return of every sequence of actions."""
    return np.array([sum(step[1] for step in play(env, way)) for way in itertools.product(ACTIONS, repeat=limit)])


@pytest.mark.parametrize("discount", [0.5, 0.95])
@pytest.mark.parametrize("task", TASKS)
def test_with_a_discount_every_action_keeps_its_advantage(task, discount):
    limit = 3  # Every step from the door reaches the time limit.
    shaped = advantages(make(task, limit, discount=discount), discount)
    np.testing.assert_allclose(shaped, 20 * advantages(make(task, limit), discount), atol=1e-5)


@pytest.mark.parametrize("task", TASKS)
def test_without_a_discount_every_episode_keeps_its_rank(task):
    np.testing.assert_allclose(returns(make(task, 4, discount=1), 4), 20 * returns(make(task, 4), 4), atol=1e-5)


@pytest.mark.parametrize("task", ["trap after the sub-goals", "step cost, goal not worth it"])
def test_shaping_without_the_correction_changes_the_best_policy(task):
    assert advantages(make(task, 3), 0.95)[START].argmax() == LEAVE
    assert advantages(make(task, 3, correction=False), 0.95)[START].argmax() == ON


@pytest.mark.parametrize(
    ("options", "ends"),
    [({"discount": 0.9}, False), ({"discount": 1}, True), ({"discount": 0.9, "keep_reward": False}, True)],
)
def test_a_time_limit_stays_a_truncation_where_bootstrapping_is_right(options, ends):
    assert play(make("farming loop", 2, **options), [ON, ON])[-1][2:4] == (ends, not ends)
