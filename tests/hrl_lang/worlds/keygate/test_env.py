import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang import InputError, envs, trees
from hrl_lang.worlds.keygate import actions, camera
from hrl_lang.worlds.keygate.scene import KEYS, SENSORS
from hrl_lang.worlds.keygate.view import view_of

KEY = jax.random.key(0)


def test_the_documented_calls_work_without_jit():
    env = envs.make("KeyChoiceHard", observation="pixels", height=72, width=96)
    state, timestep = env.reset(jax.random.PRNGKey(0))
    action = env.sample_action(KEY)
    state, timestep = env.step(state, action)
    assert (action.shape, action.dtype) == ((10,), jnp.int32)
    assert (timestep.observation.shape, timestep.observation.dtype) == ((72, 96, 3), jnp.uint8)
    assert (timestep.reward, timestep.terminated, timestep.truncated) == (0, False, False)


@pytest.mark.parametrize("observation", ["objects", "pixels"])
def test_one_trace_serves_all_tasks(observation):
    chex.clear_trace_counter()

    @jax.jit
    @chex.assert_max_traces(1)
    def step(env, states, actions):
        return jax.vmap(env.step)(states, actions)

    for task in envs.TASKS:
        env, keys = envs.make(task, observation, height=9, width=12), jax.random.split(KEY, 3)
        states = jax.vmap(env.start)(keys)
        for _ in range(2):
            states, timestep = step(env, states, jax.vmap(env.sample_action)(keys))
        chex.assert_trees_all_equal_shapes_and_dtypes(trees.index(timestep.observation, 0), env.observation_spec)


def test_the_time_limit_truncates_and_auto_reset_then_draws_a_new_level():
    env = envs.AutoReset(envs.make("KeyChoiceHard", "objects", time_limit=3))

    def step(state, _):
        state, timestep = env.step(state, actions.IDLE)
        return state, (timestep, state.inner)

    _, (timesteps, states) = jax.lax.scan(step, env.start(KEY), length=12)
    assert timesteps.truncated.tolist() == [False, False, True, False] * 3
    assert not timesteps.terminated.any()
    assert states.time.tolist() == [1, 2, 3, 0] * 3
    assert len(np.unique(states.scene.sensor_position[:, 0, 0])) == 4


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "field"), [(KEYS, "key_colour"), (SENSORS, "sensor_colour")])
@pytest.mark.optimised
def test_objects_lists_what_the_camera_shows(demos, rows, field):
    scenes = jax.vmap(lambda frame: frame.scene())(trees.index(demos.frames, slice(0, 30_000, 60)))
    visible = np.asarray(jax.vmap(view_of)(scenes).visible[:, rows])
    render = jax.jit(jax.vmap(lambda scene: camera.render(scene, 72, 96)))
    colours = getattr(scenes, field)
    recoloured = [
        scenes.replace(**{field: colours.at[:, i].set((colours[:, i] + 1) % 8)}) for i in range(visible.shape[1])
    ]
    pixels = np.stack([np.any(render(other) != render(scenes), -1).sum((1, 2)) for other in recoloured], 1)
    assert visible.sum() > 100
    assert np.mean(pixels[visible] > 0) > 0.99
    assert np.mean(visible[pixels > 100]) > 0.9


def test_what_is_out_of_sight_leaves_no_trace_in_objects():
    env = envs.make("KeyGateChoiceHard", "objects")
    scene = env.start(KEY).scene
    assert env.observe_scene(scene)["objects"].any()
    assert not env.observe_scene(scene.replace(yaw=jnp.float32(np.pi)))["objects"].any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("KeyChoise",), "did you mean 'KeyChoice'"),
        (([],), "No task"),
        (("KeyChoice", "depth"), "choose from pixels, objects"),
        (("KeyChoice", "pixels", 0), "height must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        envs.make(*arguments)
