import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

import align
from hrl_lang.envs.protocol import ActionSpec, Environment, Outcome
from hrl_lang.envs.redistribution import DelayReward, RedistributeReward
from hrl_lang.envs.wrappers import AutoReset, TimeLimit


class Jumps(Environment):
    """The action is the next cell, of 0 to 4. Cell 4 pays 2 and ends it; any other step costs 0.25."""

    on_frame: object = struct.field(pytree_node=False, default=None)
    action_spec = ActionSpec((5,))

    def start(self, key):
        return jnp.int32(0)

    def advance(self, state, action):
        return action[0], Outcome(jnp.where(action[0] == 4, 2.0, jnp.float32(-0.25)), action[0] == 4, jnp.bool(False))

    def observe(self, state):
        if self.on_frame:
            self.on_frame()
        return state


@pytest.fixture(scope="module")
def model():
    """Pays 1 for each of the cells 0, 1, 2 and 4, in that order. Their ids are 0 to 3."""
    return align.fit([[0, 1, 2, 4]] * 2, [4, 4])


def entered(before, after):
    return jnp.where(before != after, jnp.array([0, 1, 2, -1, 3])[after], -1)


@jax.jit
def play(env, cells):
    return jax.lax.scan(env.step, env.start(jax.random.key(0)), jnp.array(cells)[:, None])[1]


@pytest.mark.parametrize(
    ("cells", "correction", "expected"),
    [
        ([1, 3, 2, 4], True, [1, 0, 1, -0.75]),
        ([1, 3, 2, 4], False, [1, 0, 1, 1]),
        ([1, 1, 3, 1, 2], True, [1, 0, 0, 0, -2.25]),  # Truncated, with a return of -1.25.
        ([1, 1, 3, 1, 2], False, [1, 0, 0, 0, 1]),
    ],
)
def test_events_pay_once_and_the_correction_restores_the_return(model, cells, correction, expected):
    plain = TimeLimit(Jumps(), 5)
    steps = play(RedistributeReward(plain, model, entered, correction, keep_reward=False, profile=True), cells)
    np.testing.assert_allclose(steps.reward, expected, atol=1e-5)
    inner = play(plain, cells)
    if correction:  # A learner must not bootstrap from the step that pays it.
        inner = inner.replace(terminated=inner.terminated | inner.truncated, truncated=jnp.zeros(len(cells), bool))
    chex.assert_trees_all_equal(steps.replace(reward=0), inner.replace(reward=0), strict=False)


@pytest.mark.parametrize("kind", ["plan", "model"])
def test_by_default_steps_are_paid_beside_the_reward_and_going_back_undoes_them(kind):
    demos = [[1, 2, 4], [0, 1, 2, 4]]
    paying = align.fit_plan(demos) if kind == "plan" else align.fit(demos)
    steps = play(RedistributeReward(AutoReset(Jumps()), paying, entered), [1, 0, 1, 3, 2, 4, 3, 1])
    own = np.array([-0.25] * 5 + [2, 0, -0.25])  # The step after the end only resets.
    np.testing.assert_allclose(12 * (steps.reward / 20 - own), [1, -1, 1, 0, 1, -2, 0, 1], atol=1e-5)


@pytest.mark.parametrize("discount", [1, 0.9])
@pytest.mark.parametrize("cells", [[1, 0, 1, 2, 4], [1, 0, 1, 2, 2]], ids=["won", "out of time"])
def test_by_default_the_return_is_only_scaled_once_the_bootstrap_is_counted(model, cells, discount):
    plain = TimeLimit(Jumps(), 5)
    steps = play(RedistributeReward(plain, model, entered, discount=discount), cells)
    change, bootstraps = steps.reward / 20 - play(plain, cells).reward, discount < 1 and cells[-1] != 4
    assert (steps.terminated[-1], steps.truncated[-1] and not steps.terminated[-1]) == (not bootstraps, bootstraps)
    standing = 0.75 * discount**5 if bootstraps else 0  # The cells 0, 1 and 2 have been paid.
    assert change.any() and change @ discount ** np.arange(5) == pytest.approx(standing, abs=1e-5)


def test_brax_gets_the_correction_at_its_own_time_limit(model):
    from hrl_lang.envs.adapters import brax

    env = brax.wrap_for_training(brax.to_brax(RedistributeReward(DelayReward(Jumps()), model, entered, True)), 2)
    state, step, rewards = env.reset(jax.random.split(jax.random.key(0), 1)), jax.jit(env.step), []
    for action in -0.4, 0:  # The cells 1 and 2.
        state = step(state, jnp.full((1, 1), action))
        rewards.append(state.reward.item())
    assert rewards == pytest.approx([1, -1.5]) and (state.done, state.info["truncation"]) == (1, 0)


@pytest.mark.parametrize("inside", [True, False])
def test_nothing_crosses_from_one_episode_into_the_next(model, inside):
    env = RedistributeReward(AutoReset(Jumps()) if inside else Jumps(), model, entered, True)
    steps = play(env if inside else AutoReset(env), [1, 2, 4, 3, 1, 4])
    np.testing.assert_allclose(steps.reward, [1, 1, -0.5, 0, 1, 0.75], atol=1e-5)


@pytest.mark.parametrize("inside", [True, False])
def test_delay_pays_each_return_at_its_end(inside):
    limited = TimeLimit(Jumps(), 3)
    steps = play(DelayReward(AutoReset(limited)) if inside else AutoReset(DelayReward(limited)), [1, 4, 0, 1, 1, 1])
    np.testing.assert_allclose(steps.reward, [0, 1.75, 0, 0, 0, -0.75])
    assert steps.terminated.tolist() == [False, True, False, False, False, True]
    assert not steps.truncated.any()


def test_it_nests_and_vmaps_with_one_trace(model):
    env = RedistributeReward(DelayReward(RedistributeReward(Jumps(), model, entered, True)), model, entered, True)
    step = jax.jit(jax.vmap(chex.assert_max_traces(lambda env, *inputs: env.step(*inputs), n=1), (None, 0, 0)))
    states, rewards = jax.vmap(env.start)(jax.random.split(jax.random.key(0), 2)), []
    for cells in [[1, 3], [2, 2], [4, 4]]:
        states, steps = step(env, states, jnp.array(cells)[:, None])
        rewards.append(steps.reward)
    np.testing.assert_allclose(np.transpose(rewards), [[1, 1, -0.5], [0, 1, 0.5]], atol=1e-5)


def test_a_step_draws_one_frame(model):
    frames = []
    env = RedistributeReward(AutoReset(Jumps(lambda: frames.append(1))), model, entered)
    state, _ = env.reset(jax.random.key(0))
    env.step(state, [1])
    assert len(frames) == 2


@pytest.mark.parametrize("events", [lambda _, after: after / 2, lambda *both: jnp.stack(both)])
def test_events_must_give_one_id(model, events):
    with pytest.raises(AssertionError, match="events must give"):
        play(RedistributeReward(Jumps(), model, events), [1])


class Trickle(Environment):
    action_spec = ActionSpec((1,))

    def start(self, key):
        return jnp.int32(0)

    def advance(self, state, action):
        return state + 1, Outcome(jnp.float32(0.1), state + 1 == 10**6, jnp.bool(False))

    def observe(self, state):
        return state


@pytest.mark.optimised
@pytest.mark.parametrize("delay", [True, False])
def test_a_million_small_rewards_add_up(delay):
    model = align.fit([["key"]], progress=False)
    env = DelayReward(Trickle()) if delay else RedistributeReward(Trickle(), model, lambda *_: -1, correction=True)
    _, outcomes = jax.lax.scan(env.advance, env.start(jax.random.key(0)), jnp.zeros((10**6, 1), jnp.int32))
    assert outcomes.reward[-1] == pytest.approx(100_000, abs=0.02)
