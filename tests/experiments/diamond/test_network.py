import jax
import numpy as np
import pytest

from experiments.diamond import cumsum, network
from experiments.diamond.subgoals import Briefing
from hrl_lang import trees

TEAM = network.make(agents=3, width=8, actions=17)


def stack(observations):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *observations)


@jax.jit
def outputs(params, briefing):
    count = len(briefing.agent)
    return TEAM.apply(params, TEAM.blank_memory((count,)), trees.index(briefing, None), np.ones((1, count), bool))[1][0]


@pytest.fixture(scope="module")
def params(scene):
    return jax.jit(lambda key: TEAM.initial_params(key, Briefing(scene(), np.int32(0))))(jax.random.key(0))


@pytest.mark.parametrize("agent", [[2], [1] * 40, [0] * 38 + [1, 2], np.random.default_rng(0).integers(3, size=40)])
def test_every_row_lands_in_a_block_of_its_agent(agent):
    place, rows, owners = jax.jit(network.sort_into_blocks, static_argnums=1)(np.array(agent), 3)
    np.testing.assert_array_equal(rows.ravel()[place], np.arange(len(agent)))
    np.testing.assert_array_equal(owners[place // rows.shape[1]], agent)


def test_agents_share_no_weights(scene, params):
    briefing = Briefing(stack([scene({(1, 1): "T"})] * 4), np.array([2, 0, 1, 0]))
    changed = jax.tree.map(lambda weights: weights.at[0].add(0.1), params)
    assert (outputs(params, briefing) != outputs(changed, briefing)).any(-1).tolist() == [False, True, False, True]


def test_turning_the_world_turns_the_moves(scene, params):
    # A tree two ahead and one to the right, for a player who faces left, right, up and down.
    views = [scene({cell: "T"}, facing) for facing, cell in enumerate([(-1, -2), (1, 2), (-2, 1), (2, -1)])]
    square = np.pad(np.ones((7, 7), bool), ((0, 0), (1, 1)))[None, ..., None]
    seen = stack(views)
    # The view is wider than it is high, so only its middle, without the grass, turns into itself.
    seen = seen.replace(view=seen.view & square & (np.arange(21) != 2))
    left, right, up, down = np.asarray(outputs(params, Briefing(seen, np.zeros(4, int))))
    np.testing.assert_allclose(down[[2, 1, 4, 3]], up[1:5], atol=1e-6)
    np.testing.assert_allclose(right[[2, 1, 4, 3]], left[1:5], atol=1e-6)
    np.testing.assert_allclose(left[[4, 3, 1, 2]], up[1:5], atol=0.1 * np.ptp(up[1:5]))


@pytest.mark.parametrize(("shape", "axis", "reverse"), [((3, 4096), 1, False), ((48, 2), 0, False), ((16,), 0, True)])
def test_the_faster_cumsum_agrees_with_jax(shape, axis, reverse):
    x = np.random.default_rng(0).random(shape, np.float32)
    ours = jax.jit(lambda x: cumsum.cumsum(x, axis=axis, reverse=reverse))(x)
    np.testing.assert_allclose(ours, jax.lax.cumsum(x, axis, reverse), rtol=1e-5)
