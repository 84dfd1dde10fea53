import jax
import numpy as np
import pytest

from experiments.diamond import examples, subgoals
from experiments.diamond.demos import Demos
from hrl_lang.envs.adapters.craftax import ITEMS

WOOD, AXE, COAL, GEM, SAPLING = (
    {"wood": 1},
    {"wood": -1, "wood_pickaxe": 1},
    {"coal": 1},
    {"diamond": 1},
    {"sapling": 1},
)


def inventories(*changes):
    return np.cumsum([[change.get(item, 0) for item in ITEMS] for change in ({}, *changes)], axis=0)


@pytest.fixture(scope="module")
def plan():
    plain, detour = inventories(WOOD, {}, WOOD, AXE, COAL, GEM), inventories(WOOD, SAPLING, WOOD, {}, AXE, COAL, GEM)
    return subgoals.find([plain, detour, detour])


def test_the_subgoals_are_what_all_demonstrations_share(plan):
    assert plan.subgoals == ["+wood", "+wood", "+wood_pickaxe -wood", "+coal", "+diamond"]
    assert plan.subtasks == ["+wood", "+wood_pickaxe -wood", "+coal", "+diamond"]


def test_a_subgoal_that_comes_early_is_paid_and_passed_in_its_turn(plan):
    @jax.jit
    def step(counts, pair):
        counts = plan.advance(counts, *pair)
        return counts, (plan.agent(counts), plan.earned(counts))

    episode = inventories(WOOD, COAL, SAPLING, WOOD, WOOD, AXE, GEM)
    agents, earned = jax.lax.scan(step, plan.start(), (episode[:-1], episode[1:]))[1]
    assert agents.tolist() == [0, 0, 0, 1, 1, 3, 3]
    np.testing.assert_allclose(earned, [0.2, 0.2, 0.2, 0.4, 0.4, 0.8, 1], rtol=1e-6)


def test_the_pay_is_that_of_the_published_runs(plan):
    """They paid the steps of the line up to the first whose event had not happened often enough."""
    counts = np.random.default_rng(0).integers(4, size=(200, len(plan.model.alphabet)))
    happened = counts[:, plan.model.encode(plan.subgoals)] >= np.array([[1, 2, 1, 1, 1]])
    reached = np.logical_and.accumulate(happened, axis=1)
    earned = jax.vmap(lambda own: jax.numpy.where(own, plan.pay, 0).sum())(reached)
    for method, expected in (plan.happened, happened), (plan.reached, reached), (plan.earned, earned):
        np.testing.assert_array_equal(jax.vmap(method)(counts), expected)


@pytest.fixture(scope="module")
def demos(scene):
    held = np.vstack([inventories(WOOD, WOOD, AXE), inventories(WOOD)])
    seen = jax.tree.map(lambda leaf: np.stack([leaf] * 6), scene(facing=0)).replace(inventory=held)
    return Demos(seen, np.array([1, 5, 11, -1, 3, -1]), attempts=2, steps_spent=4)


def test_examples_teach_the_agent_in_charge_and_its_mirror_image(plan, demos):
    batch = examples.make(demos, plan, 0).read(np.array([1]), 1, 12)
    assert batch.observation.agent.ravel().tolist() == [0, 0, 1, 2, 0, 0] * 2
    assert batch.first.ravel().tolist() == [1, 0, 0, 0, 1, 0] * 2
    assert batch.action[batch.valid].ravel().tolist() == [1, 5, 11, 3, 2, 5, 11, 3]
    assert batch.observation.seen.facing.ravel().tolist() == [0] * 6 + [1] * 6


def test_smoothing_changes_only_moves(demos):
    batch = examples.make(demos, None, 1).read(4 * np.arange(64), 1, 3)
    assert [set(row.ravel().tolist()) for row in batch.action.swapaxes(0, 1)] == [{1, 2, 3, 4}, {5}, {11}]
    assert not batch.observation.agent.any()
