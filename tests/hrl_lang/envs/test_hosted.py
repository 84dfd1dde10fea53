import gc
import warnings

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces as gym_spaces

from hrl_lang import InputError, envs
from hrl_lang.demos.demonstrations import Player
from hrl_lang.demos.recorder import Recorder
from hrl_lang.envs import host_calls
from hrl_lang.envs.adapters import spaces
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.envs.worlds import open_world

KEYS = jax.random.split(jax.random.key(0), 3)


def play(env, states, actions):
    return jax.jit(lambda states: jax.lax.scan(jax.vmap(env.step), states, actions))(states)


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_a_batch_plays_as_gymnasium_itself_does(name):
    env = from_gymnasium(name, time_limit=30)
    envs.check(env)
    starts = jax.vmap(env.start)(KEYS)
    actions = jax.vmap(jax.vmap(env.sample_action))(jax.random.split(KEYS[0], (30, 3)))
    _, timesteps = play(env, starts, actions)
    for slot, seed in enumerate(starts.history.seed.tolist()):
        real = gymnasium.make(name, max_episode_steps=30)
        real.reset(seed=seed)
        for time in range(30):
            observation, reward, terminated, truncated, _ = real.step(
                spaces.to_action(real.action_space, np.asarray(actions[time, slot]))
            )
            np.testing.assert_array_equal(timesteps.observation[time, slot], observation)
            assert timesteps.reward[time, slot] == np.float32(reward)
            assert (timesteps.terminated[time, slot], timesteps.last[time, slot]) == (
                terminated,
                terminated or truncated,
            )
            if terminated:
                break
        assert timesteps.last[time, slot]


def test_a_state_can_be_resumed_elsewhere_and_instances_are_reused_without_replays():
    made, steps = [], []

    class Counted(gymnasium.Wrapper):
        def step(self, action):
            steps.append(action)
            return super().step(action)

    def make():
        made.append(Counted(gymnasium.make("CartPole-v1")))
        return made[-1]

    env, actions = envs.AutoReset(from_gymnasium(make)), jnp.ones((45, 3, 1), jnp.int32)
    steps.clear()
    middle, before = play(env, jax.vmap(env.start)(KEYS), actions)
    assert before.last.sum() >= 9 and len(made) <= 3
    assert len(steps) == 45 * 3 - before.last[:-1].sum()
    elsewhere = envs.AutoReset(from_gymnasium("CartPole-v1"))
    jax.tree.map(np.testing.assert_array_equal, play(env, middle, actions)[1], play(elsewhere, middle, actions)[1])


def test_nested_observations_become_a_flat_dict():
    arm = gym_spaces.Tuple([gym_spaces.Discrete(3, start=5), gym_spaces.Box(0, 1, (1,), np.float64)])
    space = gym_spaces.Dict(arm=arm, order=gym_spaces.Text(20))
    flat = spaces.from_observation(space, {"arm": (6, np.ones(1)), "order": "Go, left!"})
    assert (flat["arm/0"].tolist(), flat["arm/1"].dtype) == ([0, 1, 0], np.float32)
    np.testing.assert_array_equal(flat["mission"], envs.encode_mission("go left"))


def test_actions_keep_their_spaces_offsets():
    space = gym_spaces.MultiDiscrete([3, 2], start=[-1, 5])
    assert spaces.action_spec(space) == envs.ActionSpec((3, 2))
    assert spaces.to_action(space, np.array([0, 1])).tolist() == [-1, 6]
    assert spaces.from_action(space, np.array([-1, 6])).tolist() == [0, 1]


def test_what_cannot_be_adapted_is_refused():
    with pytest.raises(InputError, match="not an instance"):
        from_gymnasium(gymnasium.make("CartPole-v1"))
    with pytest.raises(InputError, match="not a SyncVectorEnv"):
        from_gymnasium(lambda: gymnasium.make_vec("CartPole-v1", 2, "sync"))
    with pytest.raises(InputError, match="bounded Box"):
        spaces.action_spec(gym_spaces.Box(-np.inf, np.inf))


def test_the_time_limit_is_the_environments_own_or_else_the_runs():
    assert from_gymnasium("MiniGrid-DoorKey-5x5-v0").with_time_limit(1000).time_limit == 250
    assert from_gymnasium("CliffWalking-v1").with_time_limit(1500).time_limit == 1500
    assert from_gymnasium(type("Clocked", (Rail,), {"max_steps": 1e3})).start(KEYS[0]).history.actions.shape == (
        1000,
        1,
    )
    longer = from_gymnasium("MountainCar-v0", time_limit=210)
    assert play(longer, jax.vmap(longer.start)(KEYS), jnp.ones((210, 3, 1), int))[1].last[:, 0].argmax() == 209


def test_running_statistics_go_on_from_episode_to_episode_and_instance_to_instance():
    made = []

    def make():
        made.append(gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1")))
        return made[-1]

    env = envs.AutoReset(from_gymnasium(make, time_limit=4))
    before = made[0].obs_rms.count
    play(env, jax.vmap(env.start)(KEYS), jnp.ones((20, 3, 1), jnp.int32))
    assert len(made) <= 5 and made[-1].obs_rms is made[0].obs_rms and made[0].obs_rms.count >= before + 48


class Rail(gymnasium.Env):
    """It ignores its seed, and every instance has the same series of levels."""

    observation_space = gym_spaces.Box(-20, 20, (1,), np.float32)
    action_space = gym_spaces.Box(-1, 1, (1,), np.float32)
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode=None):
        self.levels, self.render_mode = np.random.default_rng(7), render_mode
        if render_mode:
            self.canvas = np.ones((2, 2, 3))

    def reset(self, *, seed=None, options=None):
        self.x = self.levels.uniform(5, 15)
        return np.float32([self.x]), {}

    def step(self, action):
        self.x += float(action[0])
        return np.float32([self.x]), np.zeros(1), False, False, {}

    def render(self):
        return (self.canvas * self.x * 10).astype(np.uint8)


def test_an_environment_that_ignores_its_seed_gives_each_episode_another_level_and_is_never_replayed():
    env = from_gymnasium(Rail, time_limit=3)
    envs.check(env)
    starts, pushes = [], jnp.ones((3, 3, 1))
    for _ in range(2):
        states, first = jax.jit(jax.vmap(env.reset))(KEYS)
        timesteps = play(env, states, pushes)[1]
        np.testing.assert_allclose(timesteps.observation[-1], first.observation + 3, rtol=1e-6)
        starts += first.observation.ravel().tolist()
    assert len(set(starts)) == 6

    middle, before = play(env, states, pushes[:1])
    after = play(from_gymnasium(Rail, time_limit=3), middle, pushes[:1])[1]  # As after a restart.
    assert after.truncated.all() and np.array_equal(after.observation, before.observation)


def test_one_that_draws_from_np_random_but_drops_its_seed_is_seeded_there():
    class Unseeded(Rail):
        levels = property(lambda self: self.np_random, lambda self, _: None)

    env = from_gymnasium(Unseeded, time_limit=1)
    seen = [env.step(env.start(key), jnp.zeros(1))[1].observation.item() for key in (*KEYS, *KEYS)]
    assert env.can_replay and seen[:3] == seen[3:] and len(set(seen)) == 3


@pytest.mark.parametrize("make", [Rail, "Rail-v0", lambda: gymnasium.make("Rail-v0")])
def test_a_renderer_that_the_constructor_builds_draws_the_episode_that_is_played(make, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Rail-v0", gymnasium.envs.registration.EnvSpec("Rail-v0", Rail))
    with warnings.catch_warnings(action="ignore"):
        episode = Recorder(world := open_world({}, from_gymnasium(make, time_limit=2)), world.tasks[0], KEYS[0])
        seen = [episode.observation.item()]
        for _ in range(2):
            episode.step(np.ones(1))
            seen.append(episode.observation.item())
            assert episode.env.render(episode.state)[0, 0, 0] == int(seen[-1] * 10)
    stored = episode.demonstration("", Player("scripted"), Player("scripted"))
    assert stored.frames.observation.ravel().tolist() == seen


def test_the_users_exception_comes_with_its_message_and_instances_are_closed(caplog):
    closed = []

    class Fragile(Rail):
        def step(self, action):
            if action[0] == 1:
                raise RuntimeError("the arm hit the table")
            return super().step(action)

        def close(self):
            closed.append(self)

    env = from_gymnasium(Fragile)
    with pytest.raises(InputError, match=r"failed in step, at .*test_hosted.py.*RuntimeError: the arm hit the table"):
        env.step(env.start(KEYS[0]), jnp.ones(1))
    with pytest.raises(InputError, match=r"the arm hit the table\.$"), host_calls.own_errors():
        jax.block_until_ready(play(env, jax.vmap(env.start)(KEYS), jnp.ones((1, 3, 1))))
    assert not caplog.records
    closed.clear()
    from_gymnasium(Fragile)
    gc.collect()
    assert len(closed) >= 2


def test_legal_action_spaces_get_actions_that_they_contain():
    for space in [
        gym_spaces.Box(-2, 2, (2,), np.int64),
        gym_spaces.Box(0, 1000, (1,), np.int32),
        gym_spaces.Box(np.array([0.5, -0.1]), np.array([0.5, 0.1]), dtype=np.float64),
        gym_spaces.Box(-1, 1, ()),
    ]:
        step = lambda self, action: (np.zeros(1), float(self.action_space.contains(action)), False, False, {})  # noqa: E731
        env = from_gymnasium(type("Legal", (Rail,), {"action_space": space, "step": step}))
        envs.check(env, steps=2)
        highest = spaces.from_action(space, space.high)
        assert env.step(env.start(KEYS[0]), highest)[1].reward == 1
        np.testing.assert_array_equal(env.export_action(highest), space.high)
    with pytest.raises(InputError, match=r"reward has the shape \(2,\)"):
        from_gymnasium(lambda: gymnasium.wrappers.TransformReward(Rail(), lambda reward: np.zeros(2)))


def test_names_are_checked_against_the_observation():
    names = {"cart": slice(0, 2), "angle": 2, "spin": [-1]}
    assert from_gymnasium("CartPole-v1", names=names).named_entries == {"cart": (0, 2), "angle": (2, 3), "spin": (3, 4)}
    for where in (4, slice(2, 9), [0, 2], "0"):
        with pytest.raises(InputError, match="names has 'pole'"):
            from_gymnasium("CartPole-v1", names={"pole": where})


def test_it_draws_and_describes_any_moment_as_gymnasium_itself_does():
    env, real = (
        from_gymnasium("MiniGrid-DoorKey-5x5-v0"),
        gymnasium.make("MiniGrid-DoorKey-5x5-v0", render_mode="rgb_array"),
    )
    states, step = [env.start(KEYS[0])], jax.jit(env.advance)
    real.reset(seed=int(states[0].history.seed))
    frames = [real.render()]
    for action in (0, 0, 1):
        states.append(step(states[-1], jnp.array([action]))[0])
        real.step(action)
        frames.append(real.render())
    for moment in (2, 3, 0, 1):
        np.testing.assert_array_equal(env.render(states[moment]), frames[moment])
    assert not np.array_equal(frames[0], frames[1])
    assert "Mission: use the key" in env.describe(states[0]) and any(
        "yellow key (" in env.describe(one) for one in states
    )
    assert {key.label: key.code for key in env.keyboard_controls.keys}["forward"] == "ArrowUp"
