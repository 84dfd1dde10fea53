import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces as gym_spaces

from hrl_lang import InputError, envs
from hrl_lang.envs.adapters import spaces
from hrl_lang.envs.adapters.hosted import from_gymnasium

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


@pytest.mark.parametrize("wrapper", [gymnasium.wrappers.NormalizeObservation, gymnasium.wrappers.NormalizeReward])
def test_a_wrapper_with_running_statistics_gives_one_episode_for_one_key(wrapper):
    env = from_gymnasium(lambda: wrapper(gymnasium.make("CartPole-v1")), time_limit=4)
    first, again = (play(env, jax.vmap(env.start)(KEYS), jnp.ones((4, 3, 1), jnp.int32))[1] for _ in range(2))
    jax.tree.map(np.testing.assert_array_equal, first, again)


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
