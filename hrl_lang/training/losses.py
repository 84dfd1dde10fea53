"""Cloning and V-trace, as functions of log-probabilities and values.

Where several devices share a batch, each gets its part of a loss, and the parts add up to the loss of the whole.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import rlax
from jaxtyping import Array, Bool, Float

from hrl_lang.envs.protocol import Outcome
from hrl_lang.training.sharding import concatenated, summed

_CONTRAST, _SHARPNESS = 0.25, 16


def masked_mean(values: Float[Array, "*shape"], valid: Bool[Array, "*shape"]) -> Float[Array, ""]:
    chex.assert_equal_shape([values, valid])
    return jnp.sum(jnp.where(valid, values, 0)) / jnp.maximum(summed(valid.sum()), 1)


def cloning(log_prob: Float[Array, "*shape"], valid: Bool[Array, "*shape"]) -> Float[Array, ""]:
    """The mean negative log-likelihood of the demonstrated actions or sentences."""
    return -masked_mean(log_prob, valid)


def matching(code: Float[Array, "pairs width"], target: Float[Array, "pairs width"]) -> Float[Array, ""]:
    """Draws each code to its own target, and has it tell that target from the batch's others.

    The pull alone would merge meanings that cloning is slow to tell apart, such as the colours of keys.
    """
    chex.assert_equal_shape([code, target])
    code, target = code.astype(jnp.float32), target.astype(jnp.float32)
    pull = jnp.sqrt(jnp.mean((code - jax.lax.stop_gradient(target)) ** 2, axis=-1) + 1e-4)
    targets, own = concatenated(target)
    # Minus the squared distances, less a term that is the same along each row.
    nearness = (2 * code @ targets.T - jnp.sum(targets**2, axis=-1)[None]) / code.shape[-1]
    told_apart = jax.nn.log_softmax(_SHARPNESS * nearness)[jnp.arange(len(code)), own + jnp.arange(len(code))]
    return jnp.sum(pull - _CONTRAST * told_apart) / len(targets)


class Credit(NamedTuple):
    value_error: Float[Array, "time *batch"]
    advantage: Float[Array, "time *batch"]


def vtrace(
    v_tm1: Float[Array, " time"],
    v_t: Float[Array, " time"],
    outcome_t: Outcome,
    log_rho_tm1: Float[Array, " time"],
    discount: float,
    lambda_: float,
) -> Credit:
    """V-trace over one stream of episodes. Where one ends, `v_t` is the value of its final observation."""
    chex.assert_rank(v_tm1, 1)
    chex.assert_equal_shape([v_tm1, v_t, outcome_t.reward, outcome_t.terminated, outcome_t.truncated, log_rho_tm1])
    # rlax knows no truncation. Folding the cut-off future into the reward lets a zero discount end both kinds.
    cut_off = outcome_t.truncated & ~outcome_t.terminated
    r_t = outcome_t.reward + jnp.where(cut_off, discount * jax.lax.stop_gradient(v_t), 0)
    discount_t = jnp.where(outcome_t.last, 0.0, discount)
    result = rlax.vtrace_td_error_and_advantage(v_tm1, v_t, r_t, discount_t, jnp.exp(log_rho_tm1), lambda_)
    return Credit(result.errors, jax.lax.stop_gradient(result.pg_advantage))


def actor_critic(
    log_prob: Float[Array, "*shape"], credit: Credit, valid: Bool[Array, "*shape"], w_entropy: float = 0.0
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The policy-gradient loss, with advantages normalised over the batch, and the value loss."""
    centred = credit.advantage - summed(masked_mean(credit.advantage, valid))
    # The floor keeps a batch without any reward from having its rounding noise blown up.
    advantage = centred / jnp.maximum(jnp.sqrt(summed(masked_mean(centred**2, valid))), 0.05)
    # The entropy's gradient, from samples: a sentence's has no closed form.
    advantage += w_entropy * jax.lax.stop_gradient(summed(masked_mean(log_prob, valid)) - log_prob)
    return -masked_mean(advantage * log_prob, valid), 0.5 * masked_mean(credit.value_error**2, valid)
