import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang import InputError, envs, trees
from hrl_lang.worlds.keygate import actions, layout
from hrl_lang.worlds.keygate.shaping import HandShaped

ENV = envs.make("KeyChain", "objects", time_limit=4)
KEYS = jax.random.split(jax.random.key(0), 500)
advance = jax.jit(lambda env, state: env.advance(state, jnp.asarray(actions.IDLE)))


def at(state, position, **scene):
    return state.replace(scene=state.scene.replace(position=jnp.array(position), **scene))


def past_the_gate(state):
    return at(state, [layout.GATE_X + 0.6, 2.8, 0.0], gate_opening=jnp.ones(2))


@pytest.mark.parametrize("stages", [2, 4])
def test_each_room_has_one_gate_that_opens_and_only_the_last_has_an_apple(stages):
    rooms = jax.device_get(jax.jit(jax.vmap(envs.make("KeyChain", "objects", stages=stages).start))(KEYS).rooms)
    opens = ((rooms.sensor_colour[..., None] == rooms.key_colour[:, :, None]) & rooms.key_present[:, :, None]).any(-1)
    assert opens.shape == (500, stages, 2) and (opens.sum(-1) == 1).all()
    assert not rooms.apple_present[:, :-1].any()
    np.testing.assert_array_equal(rooms.apple_present[:, -1], opens[:, -1])
    # The right side is not fixed, and the room before does not predict it.
    assert np.abs(opens[..., 0].mean(0) - 0.5).max() < 0.08
    assert np.mean(opens[:, 0, 0] == opens[:, 1, 0]) == pytest.approx(0.5, abs=0.08)


def test_a_gate_leads_to_the_next_room_and_restarts_the_clock_and_only_the_apple_pays():
    state = jax.jit(ENV.start)(KEYS[0])
    for stage in (1, 2):
        for _ in range(3):
            state, outcome = advance(ENV, state)
            assert not outcome.last
        state, outcome = advance(ENV, past_the_gate(state))
        assert not outcome.last and outcome.reward == 0
        jax.tree.map(np.testing.assert_array_equal, state.scene, trees.index(state.rooms, stage))

    x, y, _ = layout.APPLES[int(state.scene.apple_present.argmax())]
    _, outcome = advance(ENV, at(state, [x - 0.43, y, 0.0], gate_opening=jnp.ones(2)))
    assert outcome.terminated and outcome.reward == 1
    for _ in range(4):
        state, outcome = advance(ENV, state)
    assert outcome.truncated and not outcome.terminated


def test_the_hand_shaped_reward_pays_its_parts_in_order_and_once():
    env = HandShaped(ENV)
    start = jax.jit(env.start)(KEYS[0])
    opened = start.replace(inner=at(start.inner, start.inner.scene.position, gate_opening=jnp.ones(2)))
    assert advance(env, opened)[1].reward == 0

    state, first = advance(env, opened.replace(reached=jnp.int32(3)))
    state, again = advance(env, state)
    state, left = advance(env, state.replace(inner=past_the_gate(state.inner)))
    np.testing.assert_allclose([first.reward, again.reward, left.reward], [1 / 15, 0, 1 / 15], atol=1e-6)
    assert state.reached == 0


def test_a_chain_has_two_to_four_stages_and_is_not_mixed_with_other_tasks():
    with pytest.raises(InputError, match="2, 3 or 4 stages"):
        envs.make("KeyChain", stages=5)
    with pytest.raises(InputError, match="KeyChain"):
        envs.make(["KeyChain", "KeyChoice"])
