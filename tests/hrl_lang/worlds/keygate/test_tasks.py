"""The properties that make the tasks what they are, each over many levels."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from hrl_lang import envs, trees
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.worlds.keygate import actions, camera, layout
from hrl_lang.worlds.keygate.players import play, scripted, solver
from hrl_lang.worlds.keygate.players.grammar import Intent
from hrl_lang.worlds.keygate.players.solver import Command
from hrl_lang.worlds.keygate.scene import APPLES, SENSORS
from hrl_lang.worlds.keygate.view import view_of

ENV = envs.make(envs.TASKS, "objects")
HARD = ("KeyChoiceHard", "KeyGateChoiceHard")


def run(states, policy, steps=ENV.time_limit):
    """Scenes and rewards, [levels, steps], of `policy(state, key, habit)`, where `habit` is fixed for a level."""

    def episode(state, habit):
        def step(state, key):
            state, outcome = ENV.advance(state, policy(state, key, habit))
            return state, (state.scene, outcome.reward)

        return jax.lax.scan(step, state, jax.random.split(habit, steps))[1]

    return jax.device_get(jax.jit(jax.vmap(episode))(states, jax.random.split(jax.random.key(1), len(states.time))))


def fits(scene):
    """[levels, sides, keys]: which key would open which gate."""
    scene = jax.device_get(scene)
    return (scene.sensor_colour[:, :, None] == scene.key_colour[:, None]) & scene.key_present[:, None]


def right_key(scene):
    opens = (scene.sensor_colour[:, None] == scene.key_colour[None]) & scene.apple_present[:, None]
    return jnp.argmax(opens.any(0) & scene.key_present)


@pytest.mark.parametrize("task", envs.TASKS)
def test_apples_and_keys_are_as_the_task_says(levels, task):
    scene = jax.device_get(levels(task, 2000).scene)
    keys, openable = scene.key_present.sum(1), fits(scene).any(2)
    assert set(keys) == ({5, 6} if task in HARD else {1})
    assert set(scene.apple_present.sum(1)) == ({2} if "Gate" in task else {1})
    assert set((openable & scene.apple_present).sum(1)) == {1}
    assert 0.45 < (openable & scene.apple_present)[:, 0].mean() < 0.55
    assert len(np.unique(scene.sensor_colour, axis=0)) == 8 * 7
    assert set(scene.key_shape[scene.key_present]) == {0, 1, 2}
    if task not in HARD:
        offset = scene.key_position[scene.key_present] - scene.position
        assert np.all(np.abs(np.arctan2(offset[:, 1], offset[:, 0]) - scene.yaw) < np.radians(40))


@pytest.mark.slow
@pytest.mark.optimised
def test_apples_show_from_the_start(levels):
    scene = levels(envs.TASKS, 2000).scene
    np.testing.assert_array_equal(jax.vmap(view_of)(scene).visible[:, APPLES], scene.apple_present)
    scene = trees.index(scene, slice(200))
    render = jax.jit(jax.vmap(lambda scene: camera.render(scene, 72, 96)))
    changed = render(scene) != render(scene.replace(apple_present=jnp.zeros_like(scene.apple_present)))
    assert changed.any(-1).sum((1, 2)).min() >= 3


@pytest.mark.slow
@pytest.mark.optimised
def test_sensors_cannot_be_seen_from_the_start_whichever_way_one_looks(levels):
    scene = levels(envs.TASKS, 1000).scene
    rng = np.random.default_rng(0)
    scene = scene.replace(yaw=rng.uniform(-1.2, 1.2, 1000).astype("f"), pitch=rng.uniform(-1, 1, 1000).astype("f"))
    render = jax.jit(jax.vmap(lambda scene: camera.render(scene, 72, 96)))

    def showing(scene):
        pixels = render(scene) != render(scene.replace(sensor_colour=(scene.sensor_colour + 1) % 8))
        return pixels.any((1, 2, 3)).mean(), jax.vmap(view_of)(scene).visible[:, SENSORS].any(1).mean()

    assert showing(scene) == (0, 0)
    assert min(showing(scene.replace(position=scene.position.at[:, 0].set(4.5)))) > 0.3


@pytest.mark.parametrize("holds_key", [True, False])
def test_keys_cannot_be_tried_from_above(levels, holds_key):
    """The avatar leans over the drop with the right key and lets go, or shoves that key toward the edge."""
    states = levels(envs.TASKS, 1000)

    def prepare(scene):
        key, y = right_key(scene), scene.sensor_position[jnp.argmax(scene.apple_present), 1]
        return scene.replace(
            position=jnp.array([4.0, y, layout.UPPER_Z]),
            key_position=scene.key_position.at[key, :2].set(jnp.array([4.6, y])),
            held=jnp.where(holds_key, key, -1),
        )

    def policy(state, key, _):
        may_advance = state.scene.position[0] + actions.STRIDE < layout.LEDGE_X + layout.AVATAR_RADIUS
        wild = actions.decode(ENV.sample_action(key))
        grab = jnp.where(state.time > 8, wild.grab, 0) * holds_key
        turn = wild.turn * (jnp.abs(state.scene.yaw + 0.2 * wild.turn) < 0.8)
        return actions.encode(wild._replace(forward=may_advance, strafe=0, turn=turn, reach=1, grab=grab))

    scenes, _ = run(states.replace(scene=jax.vmap(prepare)(states.scene)), policy, 80)
    assert np.all(scenes.position[..., 2] == layout.UPPER_Z)
    assert scenes.key_position[..., 0].max() > (6 if holds_key else 4.7)
    assert scenes.key_position[..., 2].min() > layout.UPPER_Z
    assert not scenes.gate_opening.any()


def test_the_avatar_cannot_climb_back_change_bays_or_pass_a_closed_gate(levels):
    """It charges on with a key that fits nothing, turning and flailing at random."""
    states = levels(HARD, 1000)
    scene = states.scene.replace(sensor_colour=states.scene.sensor_colour + 100, held=jax.vmap(right_key)(states.scene))

    def policy(state, key, _):
        wild = actions.decode(ENV.sample_action(key))
        return actions.encode(wild._replace(forward=1, grab=wild.grab * (state.time > 150)))

    scenes, rewards = run(states.replace(scene=scene), policy)
    x, y, z = np.moveaxis(scenes.position, -1, 0)
    below = z[:, :-1] == 0
    assert below[:, -1].mean() > 0.9
    assert np.all(np.diff(z) <= 0)
    assert np.all(x[:, 1:][below] > layout.LEDGE_X)
    assert np.all((y[:, 1:] * y[:, :-1])[below] > 0)
    assert layout.GATE_X - 0.4 < x.max() < layout.GATE_X
    assert scenes.key_position[..., 0].max() < layout.GATE_X
    assert not rewards.any()


@pytest.mark.slow
def test_every_level_can_be_solved_in_time_from_what_the_camera_shows():
    episodes = Demonstrations.join(scripted.collect(4000, seed=3, on_task_share=1.0, flaws=play.FLAWLESS)).episodes
    assert {episode.task for episode in episodes} == set(envs.TASKS)
    assert all(episode.success for episode in episodes)
    assert max(episode.steps for episode in episodes) < ENV.time_limit <= 480


@pytest.mark.slow
def test_a_random_policy_almost_never_succeeds(levels):
    states = levels(envs.TASKS, 2000)
    _, rewards = run(states, lambda state, key, _: ENV.sample_action(key))
    for task in range(len(envs.TASKS)):
        assert rewards[np.asarray(states.task) == task].any(1).mean() < 0.01


@pytest.mark.slow
def test_a_script_that_ignores_the_sensors_solves_only_the_task_that_needs_none(levels):
    def policy(state, _, habit):
        scene, (key_draw, side_draw) = state.scene, jax.random.split(habit)
        colour = scene.key_colour[jax.random.categorical(key_draw, jnp.log(scene.key_present))]
        # Once an apple is eaten the choice may change, but by then the level counts as solved.
        side = jax.random.categorical(side_draw, jnp.log(scene.apple_present + 1e-9))
        upstairs, holding = (
            scene.position[2] == layout.UPPER_Z,
            (scene.held >= 0) & (scene.key_colour[scene.held] == colour),
        )
        above = jnp.where(holding, Intent.ENTER_LEFT_BAY + side, Intent.PICK_UP)
        intent = jnp.where(upstairs, above, jnp.where(holding, Intent.USE_SENSOR, Intent.EAT_APPLE))
        return solver.act(view_of(scene), Command.of(intent, jnp.where(upstairs, colour, -1)), 0)[0]

    states = levels(envs.TASKS, 2000)
    solved = run(states, policy)[1].any(1)
    success = {task: solved[np.asarray(states.task) == number].mean() for number, task in enumerate(envs.TASKS)}
    assert success["KeyChoice"] > 0.95
    assert all(0.03 < success[task] < 0.35 for task in HARD)


@pytest.mark.parametrize("task", envs.TASKS)
def test_neither_the_slot_nor_the_place_of_a_key_tells_that_it_is_right(levels, task):
    scene = levels(task, 2000).scene
    slot = np.asarray(jax.vmap(right_key)(scene))
    assert stats.chisquare(np.bincount(slot, minlength=layout.MAX_KEYS)).pvalue > 0.001
    if task in HARD:
        position = np.asarray(scene.key_position)
        for axis in range(2):
            everyone = position[np.asarray(scene.key_present), axis]
            assert stats.ks_2samp(position[np.arange(2000), slot, axis], everyone).pvalue > 0.001


@pytest.mark.parametrize("observation", ["objects", "pixels"])
def test_the_observation_does_not_reveal_the_task(observation):
    env = envs.make("KeyChoice", observation, height=12, width=16)
    state, observe = env.start(jax.random.key(0)), jax.jit(env.observe)
    jax.tree.map(np.testing.assert_array_equal, observe(state), observe(state.replace(task=jnp.int32(3))))
