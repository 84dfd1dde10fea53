import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang import InputError, envs, trees
from hrl_lang.envs.protocol import BoxSpec, Environment, Outcome

gymnasium = pytest.importorskip("gymnasium", reason='needs `pip install ".[gymnasium]"`')
from gymnasium.utils.env_checker import check_env, data_equivalence  # noqa: E402

from hrl_lang.envs.adapters.gymnasium import GymnasiumEnv, GymnasiumVectorEnv  # noqa: E402

pytestmark = pytest.mark.slow
SMALL = {"height": 6, "width": 8, "time_limit": 3}


class Slide(Environment):
    action_spec = BoxSpec((-1.0,), (1.0,))

    def start(self, key):
        return jax.random.uniform(key, (1,), maxval=0.1)

    def advance(self, state, action):
        return state + action, Outcome(action[0], state[0] + action[0] > 1.5, jnp.bool(False))

    def observe(self, state):
        return {"x": state, "ahead": state > 1}


@pytest.mark.parametrize(
    ("task", "options"),
    [
        *((task, SMALL | {"observation": "objects"}) for task in envs.TASKS),
        ("KeyChoice", SMALL),
        *((task, {}) for task in envs.rooms.TASKS),
    ],
)
def test_check_env_passes_without_a_warning(task, options):
    env = gymnasium.make(f"hrl_lang/{task}-v0", **options).unwrapped
    assert isinstance(env.action_space, gymnasium.spaces.MultiDiscrete)
    with warnings.catch_warnings(action="error", category=UserWarning):
        check_env(env)


def test_any_environment_of_the_protocol_passes_and_terminates():
    env = GymnasiumEnv(Slide())
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    assert [env.step([1.0])[1:4] for _ in range(2)] == [(1, False, False), (1, True, False)]


def test_the_frame_is_the_pixel_observation_whatever_is_observed():
    pixels = gymnasium.make("hrl_lang/KeyChoice-v0", **SMALL)
    objects = gymnasium.make("hrl_lang/KeyChoice-v0", observation="objects", render_mode="rgb_array", **SMALL)
    objects.reset(seed=1)
    assert np.abs(objects.render().astype(int) - pixels.reset(seed=1)[0]).max() <= 1


class OneOfMany(gymnasium.Env):
    """`check_env` takes no vector environment, so it gets one slot of it."""

    def __init__(self, vector):
        self.vector = vector
        self.action_space, self.observation_space = vector.single_action_space, vector.single_observation_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        observations, info = self.vector.reset(seed=seed, options=options)
        return jax.tree.map(lambda leaf: leaf[1], observations), info

    def step(self, action):
        *batch, info = self.vector.step(np.stack([action] * self.vector.num_envs))
        observation, reward, terminated, truncated = jax.tree.map(lambda leaf: leaf[1], batch)
        return observation, float(reward), bool(terminated), bool(truncated), info


def test_the_vector_environment_passes_and_resets_on_the_next_step():
    env = gymnasium.make_vec("hrl_lang/KeyChoice-v0", 2, observation="objects", render_mode="rgb_array", **SMALL)
    assert isinstance(env, GymnasiumVectorEnv)
    check_env(OneOfMany(env), skip_render_check=True)
    first, _ = env.reset(seed=0)
    assert data_equivalence(first, env.reset(seed=0)[0]) and first in env.observation_space
    assert not np.array_equal(*first["pose"])
    assert [frame.shape for frame in env.render()] == [(6, 8, 3)] * 2

    recorded = gymnasium.wrappers.vector.RecordEpisodeStatistics(env)
    recorded.reset(seed=0)
    idle = np.tile(env.single_action_space.nvec // 2, (2, 1))
    steps = [recorded.step(idle) for _ in range(7)]
    assert [step[3].all() for step in steps] == [False, False, True, False, False, False, True]
    assert steps[-1][4]["episode"]["l"].tolist() == [3, 3]
    np.testing.assert_allclose(steps[2][0]["pose"], first["pose"], atol=1e-5)
    assert not np.allclose(steps[3][0]["pose"], first["pose"], atol=1e-5)


def test_mistakes_are_named():
    env, several = GymnasiumEnv("FourRooms"), GymnasiumVectorEnv("FourRooms", 2)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0])
    env.reset()
    for call, message in [
        (lambda: env.step([0.5]), "must be int32"),
        (lambda: env.step(0), r"shape \(1,\)"),
        (lambda: several.reset(seed=[1, 2, 3]), "a list of 2"),
        (lambda: several.reset(options={"reset_mask": [True]}), "reset_mask"),
        (lambda: GymnasiumVectorEnv("FourRooms", 0), "num_envs"),
        (lambda: GymnasiumEnv("KeyChoice", render_mode="human"), "rgb_array"),
        (lambda: GymnasiumEnv("FourRooms", render_mode="rgb_array"), "cannot be drawn"),
        (lambda: GymnasiumEnv(Slide(), height=3), "already built"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_the_vector_environment_takes_a_time_limit():
    env = gymnasium.make_vec("hrl_lang/FourRooms-v0", 2, max_episode_steps=2)
    env.reset(seed=0)
    assert [env.step(env.action_space.sample())[3].tolist() for _ in range(2)] == [[False] * 2, [True] * 2]


def test_the_vector_environment_takes_a_seed_for_each_and_resets_only_those_asked_for():
    env, one = GymnasiumVectorEnv(Slide(), 3), GymnasiumEnv(Slide())
    first = env.reset(seed=[5, 6, 5])[0]
    assert data_equivalence(trees.index(first, 0), trees.index(first, 2))
    np.testing.assert_array_equal(*(jax.tree.leaves(seen)[0] for seen in (trees.index(first, 1), one.reset(seed=6)[0])))
    moved = env.step(np.broadcast_to(env.single_action_space.high, env.action_space.shape))[0]
    again = env.reset(seed=[5, 6, 5], options={"reset_mask": np.array([True, False, False])})[0]
    assert data_equivalence(trees.index(again, 0), trees.index(first, 0))
    assert data_equivalence(trees.index(again, 2), trees.index(moved, 2))
    assert not data_equivalence(trees.index(again, 0), trees.index(again, 2))
