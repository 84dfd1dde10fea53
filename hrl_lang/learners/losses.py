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
from hrl_lang.sharding import concatenated, summed

_INFO_NCE_WEIGHT, _INVERSE_TEMPERATURE = 0.25, 16
_LEAST_DEVIATION = 0.05  # A floor on the advantages' deviation, so a batch without reward does not amplify noise.


def masked_mean(values: Float[Array, "*shape"], valid: Bool[Array, "*shape"]) -> Float[Array, ""]:
    chex.assert_equal_shape([values, valid])
    return jnp.sum(jnp.where(valid, values, 0)) / jnp.maximum(summed(valid.sum()), 1)


def cloning(log_prob: Float[Array, "*shape"], valid: Bool[Array, "*shape"]) -> Float[Array, ""]:
    """The mean negative log-likelihood of the demonstrated actions or sentences."""
    return -masked_mean(log_prob, valid)


def contrastive(embedding: Float[Array, "pairs width"], target: Float[Array, "pairs width"]) -> Float[Array, ""]:
    """The distance from each embedding to its own target, plus InfoNCE (van den Oord et al., 2018) over the batch.

    The distance alone would merge meanings that cloning is slow to tell apart, such as colours.
    """
    chex.assert_equal_shape([embedding, target])
    distance = jnp.sqrt(jnp.mean((embedding - jax.lax.stop_gradient(target)) ** 2, axis=-1) + 1e-4)
    targets, own = concatenated(target)
    # Minus the squared distances, less a term that is the same along each row.
    similarity = (2 * embedding @ targets.T - jnp.sum(targets**2, axis=-1)[None]) / embedding.shape[-1]
    log_likelihood = jax.nn.log_softmax(_INVERSE_TEMPERATURE * similarity)[
        jnp.arange(len(embedding)), own + jnp.arange(len(embedding))
    ]
    return jnp.sum(distance - _INFO_NCE_WEIGHT * log_likelihood) / len(targets)


class VTraceOutput(NamedTuple):
    value_error: Float[Array, "time *batch"]
    advantage: Float[Array, "time *batch"]


def vtrace(
    v_tm1: Float[Array, " time"],
    v_t: Float[Array, " time"],
    outcome_t: Outcome,
    log_rho_tm1: Float[Array, " time"],
    discount: Float[Array, " time"],
    lambda_: float,
) -> VTraceOutput:
    """V-trace (Espeholt et al., 2018, equation 1) over one stream of episodes.

    Where an episode ends, `v_t` is the value of its final observation.
    """
    chex.assert_rank(v_tm1, 1)
    chex.assert_equal_shape(
        [v_tm1, v_t, outcome_t.reward, outcome_t.terminated, outcome_t.truncated, log_rho_tm1, discount]
    )
    # rlax has no truncation. With the bootstrap value added to the reward, a zero discount handles both kinds of end.
    cut_off = outcome_t.truncated & ~outcome_t.terminated
    r_t = outcome_t.reward + jnp.where(cut_off, discount * jax.lax.stop_gradient(v_t), 0)
    discount_t = jnp.where(outcome_t.last, 0.0, discount)
    result = rlax.vtrace_td_error_and_advantage(v_tm1, v_t, r_t, discount_t, jnp.exp(log_rho_tm1), lambda_)
    return VTraceOutput(result.errors, jax.lax.stop_gradient(result.pg_advantage))


def actor_critic(
    log_prob: Float[Array, "*shape"], returns: VTraceOutput, valid: Bool[Array, "*shape"], w_entropy: float = 0.0
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The policy-gradient loss, with advantages normalised over the batch, and the value loss."""
    centred = returns.advantage - summed(masked_mean(returns.advantage, valid))
    advantage = centred / jnp.maximum(jnp.sqrt(summed(masked_mean(centred**2, valid))), _LEAST_DEVIATION)
    # The entropy's gradient is estimated from samples, since it has no closed form for sentences.
    advantage += w_entropy * jax.lax.stop_gradient(summed(masked_mean(log_prob, valid)) - log_prob)
    return -masked_mean(advantage * log_prob, valid), 0.5 * masked_mean(returns.value_error**2, valid)
