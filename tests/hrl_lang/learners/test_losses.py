import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrl_lang.envs import Outcome
from hrl_lang.learners import losses

V_TM1, V_T = jnp.array([1.0, 2.0, 3.0]), jnp.array([2.0, 3.0, 4.0])
NEVER, MIDDLE = jnp.zeros(3, bool), jnp.array([False, True, False])


class LossesTest(chex.TestCase):
    """Rewards are 0, 1, 0 and the discount is 1/2 throughout."""

    def check(self, errors, advantages, terminated=NEVER, truncated=NEVER, rho=(1.0, 1.0, 1.0), lambda_=1.0):
        outcome = Outcome(jnp.array([0.0, 1.0, 0.0]), terminated, truncated)
        vtrace = self.variant(lambda *arrays: losses.vtrace(*arrays, discount=jnp.full(3, 0.5), lambda_=lambda_))
        credit = vtrace(V_TM1, V_T, outcome, jnp.log(jnp.array(rho)))
        np.testing.assert_allclose(credit.value_error, errors, atol=1e-6)
        np.testing.assert_allclose(credit.advantage, advantages, atol=1e-6)

    @chex.variants(with_jit=True, without_jit=True)
    def test_on_policy(self):
        # Returns, from the end: 4/2 = 2, then 1 + 2/2 = 2, then 2/2 = 1.
        self.check([0, 0, -1], [0, 0, -1])

    @chex.variants(with_jit=True, without_jit=True)
    def test_termination_cuts_the_return(self):
        # The middle return is its reward, 1, and the first is 1/2.
        self.check([-0.5, -1, -1], [-0.5, -1, -1], terminated=MIDDLE)

    @chex.variants(with_jit=True, without_jit=True)
    def test_truncation_bootstraps_from_the_final_observation_but_not_from_the_next_episode(self):
        # The middle return is 1 + 3/2 = 2.5, and the first is 1.25.
        self.check([0.25, 0.5, -1], [0.25, 0.5, -1], truncated=MIDDLE)

    @chex.variants(with_jit=True, without_jit=True)
    def test_lambda_shortens_the_trace(self):
        # TD errors are 0, 0.5, -1, and each is passed back times 1/4.
        self.check([0.0625, 0.25, -1], [0.0625, 0.25, -1], lambda_=0.5)

    @chex.variants(with_jit=True, without_jit=True)
    def test_ratios_weigh_errors_and_are_clipped_at_one(self):
        # From the end: -1/2, then 0.5 + (-1/2)/2 = 0.25, then (0 + 0.25/2)/4.
        self.check([0.03125, 0.25, -0.5], [0.03125, 0.25, -0.5], rho=(0.25, 3.0, 0.5))

    @chex.variants(with_jit=True, without_jit=True)
    def test_cloning_ignores_padding(self):
        log_prob, valid = jnp.log(jnp.array([0.5, 0.125, 0.0])), jnp.array([True, True, False])
        np.testing.assert_allclose(self.variant(losses.cloning)(log_prob, valid), np.log(4), rtol=1e-6)

    @chex.variants(with_jit=True, without_jit=True)
    def test_actor_critic_normalises_over_valid_steps(self):
        # Advantages 1 and 5 become -1 and 1.
        credit = losses.VTraceOutput(value_error=jnp.array([1.0, 3.0, 9.0]), advantage=jnp.array([1.0, 5.0, 9.0]))
        both = self.variant(losses.actor_critic)(jnp.array([-1.0, -4.0, -9.0]), credit, jnp.array([True, True, False]))
        np.testing.assert_allclose(both, [1.5, 2.5], rtol=1e-6)


def test_no_gradient_flows_through_targets_or_advantages():
    def credit(v_tm1, v_t):
        return losses.vtrace(v_tm1, v_t, Outcome(jnp.ones(3), NEVER, MIDDLE), jnp.zeros(3), jnp.full(3, 0.5), 0.9)

    jacobian = jax.jacobian(credit, (0, 1))(V_TM1, V_T)
    np.testing.assert_array_equal(jacobian.value_error[0], -np.eye(3))
    assert not np.any([jacobian.value_error[1], *jacobian.advantage])


def test_the_contrastive_loss_penalises_distance_and_indistinguishable_targets():
    apart, merged = jnp.array([[0.0, 0.0], [3.0, 3.0]]), jnp.zeros((2, 2))
    assert losses.contrastive(apart + 0.5, apart) == pytest.approx(0.5, abs=1e-3)
    # No distance is left but the floor of 0.01, and each code has an even chance of its own target.
    assert losses.contrastive(merged, merged) == pytest.approx(0.01 + 0.25 * np.log(2), abs=1e-5)


def test_the_entropy_bonus_favours_the_less_likely_sample():
    log_prob, nothing = jnp.array([-1.0, -3.0]), losses.VTraceOutput(jnp.zeros(2), jnp.zeros(2))
    slope = jax.grad(lambda log_prob: losses.actor_critic(log_prob, nothing, jnp.ones(2, bool), 0.5)[0])(log_prob)
    np.testing.assert_allclose(slope, [0.25, -0.25])
