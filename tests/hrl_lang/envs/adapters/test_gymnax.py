import sys
from types import SimpleNamespace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

from hrl_lang import InputError
from hrl_lang.envs.adapters.gymnax import from_gymnax
from hrl_lang.envs.protocol import ActionSpec, BoxSpec


@struct.dataclass
class Params:
    max_steps_in_episode: int = 3
    goal: float = 2.0


class Slide:
    """In the style of Gymnax before version 1, and as loose with types as that allows."""

    default_params = Params()
    space = SimpleNamespace(low=-1, high=1, shape=(1, 1), dtype=jnp.float32)

    def action_space(self, params):
        return self.space

    def reset_env(self, key, params):
        return {"body": {"x": 0.0}, "noise": 0.0}, (0.0, 0)

    def step_env(self, key, state, action, params):
        x, time = state[0] + action[0, 0], state[1] + 1
        done = (x >= params.goal) | self.clock_ends(time, params)
        return {"body": {"x": x}, "noise": jax.random.uniform(key)}, (x, time), 1, done.astype(int), {}

    def clock_ends(self, time, params):
        return time >= params.max_steps_in_episode


class NewSlide(Slide):
    """In the style of version 1, where `step_env` leaves the clock out."""

    def clock_ends(self, time, params):
        return False

    def is_truncated(self, state, params):
        return state[1] >= params.max_steps_in_episode


def play(env, actions):
    return jax.lax.scan(env.step, env.start(jax.random.key(0)), jnp.array(actions)[:, None])[1]


@pytest.mark.parametrize("style", [Slide, NewSlide])
@pytest.mark.parametrize(("actions", "won"), [([0.0, 0, 1], False), ([0.0, 1, 1], True), ([9.0, 9], True)])
def test_the_time_limit_truncates_and_the_task_terminates_even_on_the_last_step(style, actions, won):
    steps = play(from_gymnax(style()), actions)
    assert not steps.last[:-1].any()
    assert (steps.terminated[-1], steps.truncated[-1]) == (won, not won)
    np.testing.assert_allclose(steps.observation["body/x"], np.cumsum(np.minimum(actions, 1)))
    assert len(set(steps.observation["noise"].tolist())) == len(actions)
    assert (steps.reward.dtype, steps.terminated.dtype, steps.truncated.dtype) == (jnp.float32, bool, bool)


def test_a_step_is_traced_once_and_vmaps_over_parameters():
    env = from_gymnax(Slide()).replace(params=Params(jnp.array([3, 3]), jnp.array([2.0, 9.0])))
    step = jax.jit(jax.vmap(chex.assert_max_traces(lambda env, state: env.step(state, jnp.ones(1)), n=1)))
    states = jax.vmap(lambda env: env.start(jax.random.key(0)))(env)
    assert step(env, step(env, states)[0])[1].terminated.tolist() == [True, False]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (SimpleNamespace(low=0, high=np.inf, shape=(1,), dtype=jnp.float32), "unbounded"),
        (SimpleNamespace(low=0, high=3, shape=(1,), dtype=jnp.int32), "neither"),
        (SimpleNamespace(spaces={}), "neither"),
    ],
)
def test_other_action_spaces_are_refused(space, message):
    with pytest.raises(InputError, match=message):
        from_gymnax(type("Odd", (Slide,), {"space": space})())


def test_a_name_without_the_library_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnax", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[gymnax\]"'):
        from_gymnax("CartPole-v1")


@pytest.fixture
def gymnax():
    return pytest.importorskip("gymnax", reason='needs `pip install ".[gymnax]"`')


@pytest.mark.slow
def test_cartpole_falls_and_is_not_reset(gymnax):
    env = from_gymnax("CartPole-v1")
    assert env.action_spec == ActionSpec((2,))
    steps = play(env, [1] * 20)
    assert steps.terminated.tolist() == (abs(steps.observation[:, 2]) > np.radians(12)).tolist()
    assert steps.terminated[-1] and not steps.truncated.any()


@pytest.mark.slow
def test_pendulum_moves_as_in_gymnax_and_is_truncated(gymnax):
    theirs, params = gymnax.make("Pendulum-v1")
    env = from_gymnax(theirs, params.replace(max_steps_in_episode=4))
    assert env.action_spec == BoxSpec((-2,), (2,))
    steps, state = play(env, [1.5] * 4), env.start(jax.random.key(0)).inner
    for observation, reward in zip(steps.observation, steps.reward, strict=True):
        expected, state, paid, *_ = theirs.step(jax.random.key(0), state, jnp.array([1.5]), params)
        np.testing.assert_allclose([*observation, reward], [*expected, paid], atol=1e-5)
    assert steps.truncated.tolist() == [False, False, False, True] and not steps.terminated.any()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Breakout-MinAtar", "Catch-bsuite", "FourRooms-misc", "PointRobot-misc"])
def test_each_family_keeps_its_types_through_a_step(gymnax, name):
    env, key = from_gymnax(name), jax.random.key(0)
    first = jax.eval_shape(env.reset, key)
    chex.assert_trees_all_equal_shapes_and_dtypes(first, jax.eval_shape(env.step, first[0], env.sample_action(key)))


@pytest.mark.slow
def test_wrappers_and_unknown_names_are_refused(gymnax):
    from gymnax.wrappers import FlattenObservationWrapper

    with pytest.raises(InputError, match="without wrappers"):
        from_gymnax(FlattenObservationWrapper(gymnax.make("Catch-bsuite")[0]))
    with pytest.raises(InputError, match="did you mean 'CartPole-v1'"):
        from_gymnax("Cartpole-v1")


def test_a_time_limit_that_the_agent_observes_is_a_termination():
    env = from_gymnax("DiscountingChain-bsuite")
    timesteps = jax.lax.scan(env.step, env.start(jax.random.key(0)), jnp.full((100, 1), 4))[1]
    assert timesteps.won.tolist() == [False] * 99 + [True] and env.own_time_limit == 100
