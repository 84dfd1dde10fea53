import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang import InputError, envs
from hrl_lang.envs.protocol import ActionSpec, BoxSpec, Environment, Outcome
from hrl_lang.envs.wrappers import TimeLimit

pytestmark = pytest.mark.slow


@pytest.fixture
def brax_envs():
    return pytest.importorskip("brax.envs")


@pytest.fixture
def adapter(brax_envs):
    from hrl_lang.envs.adapters import brax

    return brax


class Guess(Environment):
    """Shows a number from 0 to 3. Answering with it pays 1 and ends the episode."""

    action_spec = ActionSpec((3,))

    def start(self, key):
        return jax.random.uniform(key, (1,), maxval=3)

    def advance(self, state, action):
        right = action[0] == jnp.floor(state[0])
        return state, Outcome(jnp.float32(right), right, jnp.bool(False))

    def observe(self, state):
        return state


def echo(spec):
    class Echo(Guess):
        action_spec = spec

        def advance(self, state, action):
            return action, super().advance(state, action)[1]

    return Echo()


def test_a_pendulum_falls_as_in_brax_and_is_not_reset(adapter, brax_envs):
    theirs = brax_envs.get_environment("inverted_pendulum", backend="spring")
    env = adapter.from_brax(theirs)
    step, their_step = jax.jit(chex.assert_max_traces(env.step, n=1)), jax.jit(theirs.step)
    state, ends = jax.jit(env.start)(jax.random.key(0)), []
    expected = state.inner
    for _ in range(12):
        state, timestep = step(state, jnp.array([5.0]))
        with jax.numpy_rank_promotion("allow"):
            expected = their_step(expected, jnp.ones(1))
        np.testing.assert_allclose(timestep.observation, expected.obs, rtol=1e-3, atol=1e-3)
        assert timestep.terminated == expected.done and not timestep.truncated
        ends.append(bool(timestep.terminated))
    assert not ends[0] and ends[-1]
    assert (timestep.reward.dtype, timestep.terminated.dtype) == (jnp.float32, bool)


@pytest.mark.parametrize("their_clock", [False, True])
def test_either_time_limit_truncates_and_a_step_does_not_change_its_input(adapter, brax_envs, their_clock):
    timed = brax_envs.create("fast", episode_length=2, auto_reset=False)
    env = adapter.from_brax(timed) if their_clock else adapter.from_brax("fast", time_limit=2)
    start = env.start(jax.random.key(0))
    before = jax.tree.map(np.array, start)
    state, first = env.step(start, jnp.ones(1))
    _, second = env.step(state, jnp.ones(1))
    assert not first.last and second.truncated and not second.terminated
    chex.assert_trees_all_equal(start, before)


def test_a_longer_episode_wrapper_sets_the_limit_and_success_in_the_metrics_lasts(adapter, brax_envs):
    class Flash(brax_envs.Wrapper):
        def reset(self, rng):
            return self.env.reset(rng).replace(metrics={"success": 0.0})

        def step(self, state, action):
            return self.env.step(state, action).replace(metrics={"success": action[0]})

    env = adapter.from_brax(brax_envs.training.EpisodeWrapper(Flash(brax_envs.get_environment("fast")), 3000, 1))
    assert env.own_time_limit == 3000 and env.reports_success
    state, reports = env.start(jax.random.key(0)), []
    for push in (0.0, 1.0, 0.0):
        state, _ = env.step(state, jnp.array([push]))
        reports.append(int(env.reported_success(state)))
    assert reports == [0, 1, 1]
    assert (ending := env.until_success()).step(ending.start(jax.random.key(0)), jnp.ones(1))[1].terminated


def test_mistakes_are_named(adapter, brax_envs):
    task = adapter.to_brax(Guess())
    for call, message in [
        (lambda: adapter.from_brax(brax_envs.create("fast")), "AutoResetWrapper"),
        (lambda: adapter.from_brax(brax_envs.create("fast", auto_reset=False, batch_size=2)), "VmapWrapper"),
        (lambda: adapter.from_brax("hoper"), "did you mean 'hopper'"),
        (lambda: adapter.from_brax("fast", time_limit=0), "time_limit"),
        (lambda: adapter.from_brax(task, backend="spring"), "already built"),
        (lambda: adapter.to_brax("KeyChoice"), "Expected an Environment"),
        (lambda: adapter.wrap_for_training(Guess(), 5), "to_brax"),
        (lambda: adapter.wrap_for_training(task, 5, action_repeat=2), "action_repeat"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize(
    ("spec", "action", "expected"),
    [
        (ActionSpec((3,) * 8), [-2, -1, -0.34, -0.33, 0.33, 0.34, 1, 2], [0, 0, 0, 1, 1, 2, 2, 2]),
        (ActionSpec((5, 5, 5)), [-0.61, 0, 0.59], [0, 2, 3]),
        (BoxSpec((0, 0, 2), (4, 4, 3)), [-0.5, 3, 0], [1, 4, 2.5]),
    ],
)
def test_actions_are_binned_or_scaled(adapter, spec, action, expected):
    env = adapter.to_brax(echo(spec))
    assert env.step(env.reset(jax.random.PRNGKey(0)), jnp.array(action)).obs.tolist() == expected


def test_frames_come_as_the_vision_networks_want_them(adapter):
    class Camera(Guess):
        def observe(self, state):
            return {"eye": jnp.full((2, 4, 3), 51, jnp.uint8), "pose": jnp.arange(4).reshape(2, 2)}

    env = adapter.to_brax(Camera())
    assert env.observation_size == {"pixels/eye": (2, 4, 3), "state": (4,)}
    np.testing.assert_allclose(env.reset(jax.random.PRNGKey(0)).obs["pixels/eye"], 0.2, rtol=1e-6)


def test_the_tasks_register_and_run_under_the_wrappers_of_brax(adapter, brax_envs):
    adapter.register()
    assert {brax_envs.get_environment(task).action_size for task in envs.TASKS} == {10}
    env = brax_envs.create("KeyChoice", episode_length=2, observation="objects")
    assert env.observation_size == 286
    state, step = jax.jit(env.reset)(jax.random.PRNGKey(0)), jax.jit(env.step)
    state = step(step(state, jnp.zeros(10)), jnp.zeros(10))
    assert state.done == state.info["truncation"] == 1


@pytest.mark.parametrize(("own_limit", "episode_length"), [(2, 9), (9, 2)])
def test_training_gets_new_levels_and_tells_truncation_from_termination(adapter, own_limit, episode_length):
    env = adapter.wrap_for_training(adapter.to_brax(TimeLimit(Guess(), own_limit)), episode_length)
    state, step = env.reset(jax.random.split(jax.random.PRNGKey(0), 2)), jax.jit(env.step)
    states = [state]
    for _ in range(4):
        guesses = (jnp.floor(state.obs) + jnp.array([[0], [1]])) % 3  # One is always right, the other never.
        states.append(state := step(state, (guesses - 1) * 0.9))
    path = jax.tree.map(lambda *leaves: np.stack(leaves, axis=1), *states)
    assert path.done.tolist() == [[0, 1, 1, 1, 1], [0, 0, 1, 0, 1]]
    assert path.info["truncation"].tolist() == [[0] * 5, [0, 0, 1, 0, 1]]
    assert path.info["steps"].tolist() == [[0, 1, 1, 1, 1], [0, 1, 2, 1, 2]]
    assert path.info["episode_metrics"]["sum_reward"].tolist() == [[0, 1, 1, 1, 1], [0] * 5]
    assert [len(np.unique(levels)) for levels in path.obs] == [5, 3]


def test_ppo_learns_a_task_that_changes_with_every_level(adapter):
    class OneGuess(Guess):
        """With more, a policy that is sure and wrong stays in one level, and learning turns on rounding."""

        def advance(self, state, action):
            return state, super().advance(state, action)[1].replace(terminated=jnp.bool(True))

    had_it, success = hasattr(jax, "device_put_replicated"), []
    adapter.train_ppo(
        adapter.to_brax(OneGuess()),
        **{"num_timesteps": 90_000, "episode_length": 2, "num_envs": 8, "batch_size": 32, "num_minibatches": 2},
        **{"unroll_length": 4, "learning_rate": 3e-3, "discounting": 0.0, "normalize_observations": True},
        num_evals=2,
        network_factory=small_networks,
        progress_fn=lambda _, metrics: success.append(metrics["eval/episode_reward"]),
    )
    assert success[0] < 0.5 and success[-1] > 0.75
    assert hasattr(jax, "device_put_replicated") == had_it


def small_networks(*arguments, **options):
    from brax.training.agents.ppo.networks import make_ppo_networks

    return make_ppo_networks(*arguments, policy_hidden_layer_sizes=(32,), value_hidden_layer_sizes=(32,), **options)


def test_the_count_of_steps_does_not_stall(adapter):
    env = adapter.wrap_for_training(adapter.to_brax(envs.make("FourRooms")), 2**25)
    state = jax.jit(env.reset)(jax.random.split(jax.random.PRNGKey(0), 1))
    state = state.replace(info=state.info | {"steps": state.info["steps"] + 2**24})
    assert int(jax.jit(env.step)(state, jnp.zeros((1, 1))).info["steps"][0]) == 2**24 + 1
