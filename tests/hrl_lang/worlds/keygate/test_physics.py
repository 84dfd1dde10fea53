import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang import envs
from hrl_lang.worlds.keygate import actions, layout
from hrl_lang.worlds.keygate.actions import Controls

ENV = envs.make("KeyChoiceHard", "objects")
PIXELS = jax.jit(envs.make("KeyChoiceHard", "pixels").observe)
STEP = jax.jit(ENV.step)
UP, RED, BLUE = layout.UPPER_Z, 0, 5


def stage(position, keys=(), held=-1, sensors=(RED, BLUE)):
    """A level with the avatar facing +x, and cubes at the given places: the first red, the second orange."""
    state = ENV.start(jax.random.key(0))
    places = np.zeros((layout.MAX_KEYS, 3), np.float32)
    places[: len(keys)] = np.reshape(keys, (-1, 3))
    scene = state.scene.replace(
        position=jnp.array(position, float),
        yaw=jnp.float32(0),
        held=jnp.int32(held),
        key_present=jnp.arange(layout.MAX_KEYS) < len(keys),
        key_position=jnp.array(places),
        key_colour=jnp.arange(layout.MAX_KEYS),
        key_shape=jnp.zeros(layout.MAX_KEYS, int),
        key_angles=jnp.zeros((layout.MAX_KEYS, 3)),
        sensor_colour=jnp.array(sensors),
        sensor_position=jnp.array([[7.5, 1.8, 0], [7.5, -1.8, 0]]),
        apple_present=jnp.array([True, False]),
    )
    return state.replace(scene=scene)


def do(state, steps=1, **controls):
    for _ in range(steps):
        state, _ = STEP(state, actions.encode(Controls(**controls)))
    return state


def test_left_is_positive():
    state = stage((2, 0, UP))
    np.testing.assert_allclose(do(state, 2, forward=1).scene.position, [2.5, 0, UP], atol=1e-6)
    np.testing.assert_allclose(do(state, 2, strafe=1).scene.position, [2, 0.5, UP], atol=1e-6)
    turned = do(state, 6, turn=2)
    assert turned.scene.yaw == pytest.approx(np.pi / 2)
    np.testing.assert_allclose(do(turned, 2, forward=1).scene.position, [2, 0.5, UP], atol=1e-5)


@pytest.mark.parametrize("name", Controls._fields)
def test_every_bin_of_every_dimension_changes_both_observations(name):
    holding = do(stage((2, 0, UP), [(2.9, 0, UP + 0.2)]), grab=1)
    start = stage((2, 0, UP), [(2.9, 0, UP + 0.2)])
    half = actions.SPEC.sizes[Controls._fields.index(name)] // 2
    for notch in set(range(-half, half + 1)) - {0}:
        before = start if (name, notch) == ("grab", 1) else holding
        idle, moved = do(before, 2), do(before, 2, **{name: notch})
        assert np.any(PIXELS(idle) != PIXELS(moved))
        assert not all(map(np.allclose, ENV.observe(idle).values(), ENV.observe(moved).values()))


def test_the_avatar_falls_ever_faster_and_lands():
    state = stage((5.5, 2, UP))
    heights = [float(do(state, steps).scene.position[2]) for steps in range(8)]
    np.testing.assert_allclose(np.diff(heights[:5], 2), -0.0981, atol=1e-4)
    assert heights[-1] == 0


def test_a_key_is_grabbed_only_within_reach_and_falls_when_released():
    assert do(stage((2, 0, UP), [(3.6, 0, UP + 0.2)]), grab=1).scene.held == -1
    assert do(stage((2, 0, UP), [(1.2, 0, UP + 0.2)]), grab=1).scene.held == -1
    carried = do(do(stage((2, 0, UP), [(2.9, 0, UP + 0.2)]), grab=1), 4, strafe=1)
    np.testing.assert_allclose(carried.scene.key_position[0], [2.75, 1, UP + 0.45], atol=1e-5)
    np.testing.assert_allclose(do(carried, 5, grab=-1).scene.key_position[0], [2.75, 1, UP + 0.2], atol=1e-5)


def test_keys_stack_and_the_top_one_falls_when_the_other_is_pushed_away():
    stacked = do(do(stage((2, 0, UP), [(0, 0, 0), (2.75, 0, UP + 0.2)], held=0)), 5, grab=-1)
    assert stacked.scene.key_position[0, 2] == pytest.approx(UP + 0.6)
    moved = stacked.scene.replace(key_position=stacked.scene.key_position.at[1, 1].set(2))
    assert do(stacked.replace(scene=moved), 5).scene.key_position[0, 2] == pytest.approx(UP + 0.2)


def test_the_avatar_pushes_a_key_and_that_key_pushes_the_next():
    scene = do(do(stage((1, 0, UP), [(1.6, 0, UP + 0.2), (2.2, 0, UP + 0.2)]), 5, forward=1), 10).scene
    assert np.all(np.diff([scene.position[0], *scene.key_position[:2, 0]]) > 2 * layout.KEY_RADIUS - 0.02)


def test_a_held_key_does_not_pass_through_the_divider():
    state = do(do(stage((7, 0.5, 0), [(0, 0, 0)], held=0), 6, turn=-2), 8, reach=1)
    assert state.scene.key_position[0, 1] > layout.DIVIDER.high[1]


def test_only_a_matching_key_at_rest_on_the_sensor_opens_its_gate():
    def opening(y=1.8, sensors=(RED, BLUE), **controls):
        return do(do(stage((6.75, y, 0), [(0, 0, 0)], 0, sensors)), 10, **controls).scene.gate_opening.tolist()

    assert opening(grab=-1) == [1, 0]
    assert opening(grab=-1, sensors=(BLUE, RED)) == [0, 0]
    assert opening(grab=-1, y=3.0) == [0, 0]
    assert opening(lift=-1) == [0, 0]


def test_only_the_apple_pays_and_it_ends_the_episode():
    state, rewards = do(do(stage((6.75, 1.8, 0), [(0, 0, 0)], held=0)), 10, grab=-1), []
    for _ in range(20):
        state, timestep = STEP(state, actions.encode(Controls(forward=1)))
        rewards.append(float(timestep.reward))
        if timestep.last:
            break
    assert rewards == [0] * 9 + [1]
    assert timestep.terminated and not timestep.truncated
