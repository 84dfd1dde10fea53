import sys

import jax
import numpy as np
import pytest

from hrl_lang.envs.adapters import craftax


def test_a_missing_craftax_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "craftax.craftax_classic.envs.craftax_symbolic_env", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[craftax\]"'):
        craftax.make()


@pytest.mark.slow
@jax.numpy_rank_promotion("allow")  # Craftax relies on it.
def test_the_adapter_reports_what_craftax_does():
    env = craftax.make()

    @jax.jit
    def step(state, action):
        state, timestep = env.step(state, action)
        return state, timestep, env.game.get_obs(state.game)

    def changed(state, **fields):
        return state.replace(game=state.game.replace(**jax.tree.map(jax.numpy.asarray, fields)))

    start = jax.jit(env.start)(jax.random.key(0))
    stocked = start.game.inventory.replace(**{item: np.int32(n % 10) for n, item in enumerate(craftax.ITEMS)})
    _, timestep, flat = step(changed(start, inventory=stocked), np.array([2]))
    seen = timestep.observation
    assert seen.inventory.tolist() == [n % 10 for n in range(12)]
    parts = seen.view.ravel(), seen.inventory / 10, seen.vitals / 10, np.eye(4)[1], [seen.light, seen.sleeping]
    np.testing.assert_allclose(np.concatenate(parts), flat, atol=1e-3)
    assert (seen.facing, timestep.last, env.action_spec.sizes) == (1, False, (17,))

    tree, lava = (changed(start, map=start.game.map.at[31, 32].set(block)) for block in (5, 14))
    chopped = step(tree, np.array([5]))[1]
    assert (chopped.reward, chopped.observation.inventory[0]) == (1, 1)
    burnt = step(lava, np.array([3]))[1]
    assert (burnt.terminated, burnt.truncated) == (True, False)
    late = step(changed(start, timestep=np.int32(9999)), np.array([0]))[1]
    assert (late.terminated, late.truncated) == (False, True)
