"""Policy heads: distributions over vectors, with `sample` and `log_prob`.

The speech decoder scores only real tokens, and stops sampling when every sentence has ended. The tokens of the
demonstrated sentences come first in the vocabulary, so its softmax covers those alone.
"""

import functools
import math
from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang.agents import memory as lstm
from hrl_lang.agents.encoders import token_mask
from hrl_lang.envs.protocol import BoxSpec
from hrl_lang.language.tokenizer import END

_IMPOSSIBLE = -1e9
_BLOCK = 32
_MIN_DEVIATION = 0.05  # As a share of half the range. Without it, cloning a script drives the density to infinity.
USUAL_LENGTHS = 12, 6


def _mask(sizes: tuple[int, ...]) -> Float[np.ndarray, "positions choices"]:
    return np.where(np.arange(max(sizes))[None] < np.array(sizes)[:, None], 0, _IMPOSSIBLE).astype(np.float32)


def _log_prob_of(logits: Float[Array, "*batch choices"], choice: Int[Array, "*batch"]) -> Float[Array, "*batch"]:
    """The log-probability of each choice."""
    return jnp.take_along_axis(logits, choice[..., None], axis=-1)[..., 0] - nn.logsumexp(logits, axis=-1)


def _sample_categorical(
    logits: Float[Array, "*batch choices"], uniform: Float[Array, "*batch"]
) -> Int[Array, "*batch"]:
    """Inverts the distribution function, which takes one random number where Gumbel noise takes one per choice."""
    weights, choices = jnp.exp(logits - logits.max(-1, keepdims=True)), logits.shape[-1]
    if choices <= _BLOCK:
        return _invert(weights, 1 - uniform)[0]
    # A running sum over a whole vocabulary is slow, so find the block first.
    blocks = jnp.pad(weights, [*[(0, 0)] * uniform.ndim, (0, -choices % _BLOCK)]).reshape(*uniform.shape, -1, _BLOCK)
    block, rest = _invert(blocks @ jnp.ones(_BLOCK), 1 - uniform)
    return block * _BLOCK + _invert(jnp.take_along_axis(blocks, block[..., None, None], axis=-2)[..., 0, :], rest)[0]


def _invert(weights: Float[Array, "*batch choices"], share: Float[Array, "*batch"]) -> tuple[Array, Array]:
    """Returns the choice at which the running sum reaches `share` of the total, and how far into its weight that is.

    Both `share` and the returned fraction lie in (0, 1].
    """
    below = jnp.cumsum(weights, axis=-1)
    target = share[..., None] * below[..., -1:]
    choice = jnp.sum(below < target, axis=-1, keepdims=True)
    excess = (jnp.take_along_axis(below, choice, axis=-1) - target) / jnp.take_along_axis(weights, choice, axis=-1)
    return choice[..., 0], jnp.clip(1 - excess[..., 0], 1e-7, 1)


def _sharpened(logits: Float[Array, "n choices"], temperature: float) -> Float[Array, "n choices"]:
    """Applies the temperature separately to the choice of whether to end and to the choice of the token.

    Applying it to all logits at once would favour silence, which is one token, over an order that has many wordings.
    """
    is_end = jnp.arange(logits.shape[-1])[None] == END
    tokens = jnp.where(is_end, _IMPOSSIBLE, logits)
    odds = (logits[:, END] - nn.logsumexp(tokens, axis=-1)) / temperature
    return jnp.where(is_end, odds[:, None], nn.log_softmax(tokens / temperature))


@jax.custom_batching.custom_vmap
def _in_all(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """Under `vmap`, whether it holds for all members. A `cond` on it then still runs only one branch."""
    return flag


@_in_all.def_vmap
def _in_all_members(size: int, is_batched: list[bool], flags: Bool[Array, " members"]) -> tuple[Bool[Array, ""], bool]:
    return _in_all(flags.all()), False


class IndependentHead(nn.Module):
    """One categorical distribution per entry."""

    sizes: tuple[int, ...]

    @nn.compact
    def logits(self, features: Float[Array, "*batch features"]) -> Float[Array, "*batch entries choices"]:
        mask = _mask(self.sizes)
        logits = nn.Dense(mask.size, kernel_init=nn.initializers.normal(0.01))(features)
        logits = logits.reshape(*features.shape[:-1], *mask.shape)
        return logits + jnp.broadcast_to(mask, logits.shape)

    def log_prob(
        self, features: Float[Array, "*batch features"], action: Int[Array, "*batch entries"]
    ) -> Float[Array, "*batch"]:
        chex.assert_shape(action, (*features.shape[:-1], len(self.sizes)))
        return _log_prob_of(self.logits(features), action).sum(-1)

    def sample(self, features: Float[Array, "*batch features"], key: PRNGKeyArray) -> Int[Array, "*batch entries"]:
        logits = self.logits(features)
        return _sample_categorical(logits, jax.random.uniform(key, logits.shape[:-1]))


class GaussianHead(nn.Module):
    """A normal distribution for each entry, clipped to its bounds. A bound gets all the probability beyond it."""

    box: BoxSpec

    @nn.compact
    def moments(self, features: Float[Array, "*batch features"]) -> tuple[Float[Array, "*batch entries"], ...]:
        """The mean, the standard deviation and the two bounds."""
        outputs = nn.Dense(2 * len(self.box.low), kernel_init=nn.initializers.normal(0.01))(features)
        centre, spread = jnp.split(outputs, 2, axis=-1)
        low, high = (jnp.broadcast_to(jnp.array(bounds), centre.shape) for bounds in (self.box.low, self.box.high))
        radius = jnp.where(high > low, (high - low) / 2, 1)  # An entry with equal bounds is always clipped.
        return low + radius * (1 + centre), radius * (_MIN_DEVIATION + nn.sigmoid(spread)), low, high

    def log_prob(
        self, features: Float[Array, "*batch features"], action: Float[Array, "*batch entries"]
    ) -> Float[Array, "*batch"]:
        mean, deviation, low, high = self.moments(features)
        chex.assert_equal_shape([mean, action])
        beyond = norm.logcdf(jnp.where(action <= low, action - mean, mean - action) / deviation)
        each = jnp.where((action <= low) | (action >= high), beyond, norm.logpdf(action, mean, deviation))
        return jnp.sum(each * (high > low), axis=-1)

    def sample(self, features: Float[Array, "*batch features"], key: PRNGKeyArray) -> Float[Array, "*batch entries"]:
        mean, deviation, low, high = self.moments(features)
        return jnp.clip(mean + deviation * jax.random.normal(key, mean.shape), low, high)


class AutoregressiveHead(nn.Module):
    """An LSTM that emits the entries one by one: the tokens of a sentence, or the dimensions of a motor action."""

    sizes: tuple[int, ...]
    width: int
    is_sentence: bool  # If so, END closes the sequence, and what follows it is padding.
    # Most of a batch of sentences is padding. When it fits this longest and mean length, only real tokens are scored.
    usual_lengths: tuple[int, int] = USUAL_LENGTHS
    temperature: float = 1.0  # It affects only `sample`.

    def setup(self) -> None:
        choices, normal = max(self.sizes), nn.initializers.normal
        self.context = nn.Dense(5 * self.width)
        self.embedding = self.param("embedding", normal(1.0), (choices, self.width // 2))
        self.input = self.param("input", nn.initializers.lecun_normal(), (self.width // 2, 4 * self.width))
        self.recurrent = lstm.recurrent_weights(self, self.width)
        self.output = self.param("output", normal(0.3 / math.sqrt(self.width)), (self.width, choices))
        self.bias = self.param("bias", nn.initializers.zeros, (1, choices))
        # Sentences have one vocabulary throughout, whereas a motor bin means something else at each position.
        self.position = (
            None if self.is_sentence else self.param("position", normal(0.5), (len(self.sizes), 4 * self.width))
        )

    def log_prob(
        self, features: Float[Array, "*batch features"], sequence: Int[Array, "*batch entries"]
    ) -> Float[Array, "*batch"]:
        chex.assert_shape(sequence, (*features.shape[:-1], len(self.sizes)))
        context = self.context(features).reshape(-1, 5 * self.width)
        sequence = sequence.reshape(len(context), -1)
        count, length = sequence.shape
        lengths = jnp.minimum(token_mask(sequence).sum(-1) + 1, length) if self.is_sentence else jnp.full(count, length)
        score = functools.partial(self._score, context, sequence, lengths)
        longest, mean = self.usual_lengths
        if self.is_sentence and length > longest:
            usual = (lengths.max() <= longest) & (lengths.sum() <= mean * count)
            # Without the checkpoint, the usual branch would have to fill the other's large residuals with zeros.
            whole = jax.checkpoint(lambda: score(length, length * count))
            log_prob = jax.lax.cond(_in_all(usual), lambda: score(longest, mean * count), whole)
        else:
            log_prob = score(length, length * count)
        return log_prob.reshape(features.shape[:-1])

    def sample(self, features: Float[Array, "*batch features"], key: PRNGKeyArray) -> Int[Array, "*batch entries"]:
        drive, shortcut = jnp.split(self.context(features).reshape(-1, 5 * self.width), [4 * self.width], axis=-1)
        count, length = len(drive), len(self.sizes)
        uniform = jax.random.uniform(key, (length, count))

        def emit(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            position, memory, previous, ended, sequence = carry
            positions = jnp.full(count, position)
            memory = lstm.step(memory, drive + self._drive(previous, positions), self.recurrent)
            logits = self._logits(memory[1] + shortcut, positions)
            logits = logits if self.temperature == 1 else _sharpened(logits, self.temperature)
            entry = jnp.where(ended, END, _sample_categorical(logits, uniform[position]))
            return position + 1, memory, entry, (entry == END) & self.is_sentence, sequence.at[position].set(entry)

        start, sequence = jnp.full(count, END), jnp.full((length, count), END)
        carry = 0, lstm.blank(self.width, (count,)), start, jnp.zeros(count, bool), sequence
        sequence = jax.lax.while_loop(lambda carry: (carry[0] < length) & ~carry[3].all(), emit, carry)[-1]
        return sequence.T.reshape(*features.shape[:-1], length)

    def _score(
        self, context: Array, sequence: Array, lengths: Array, longest: int, budget: int
    ) -> Float[Array, " count"]:
        """Log-probabilities, provided that no sequence exceeds `longest` and all together fit in `budget`."""
        drive, shortcut = jnp.split(context, [4 * self.width], axis=-1)
        count = len(sequence)
        previous = jnp.concatenate([jnp.full((1, count), END), sequence.T[: longest - 1]])

        def tick(memory: lstm.Memory, now: tuple[Array, Array]) -> tuple[lstm.Memory, Array]:
            memory = lstm.step(memory, drive + self._drive(now[0], jnp.full(count, now[1])), self.recurrent)
            return memory, memory[1]

        _, outputs = jax.lax.scan(tick, lstm.blank(self.width, (count,)), (previous, jnp.arange(longest)))
        rows, positions = jnp.nonzero(jnp.arange(longest)[None] < lengths[:, None], size=budget)
        logits = self._logits(outputs[positions, rows] + shortcut[rows], positions)
        log_probs = jnp.where(jnp.arange(budget) < lengths.sum(), _log_prob_of(logits, sequence[rows, positions]), 0)
        return jax.ops.segment_sum(log_probs, rows, count)

    def _drive(self, previous: Int[Array, " n"], positions: Int[Array, " n"]) -> Float[Array, "n gates"]:
        drive = jnp.asarray(self.embedding)[previous] @ self.input
        return drive if self.position is None else drive + jnp.asarray(self.position)[positions]

    def _logits(self, hidden: Float[Array, "n width"], positions: Int[Array, " n"]) -> Float[Array, "n choices"]:
        logits = nn.relu(hidden) @ self.output + self.bias
        return logits if len(set(self.sizes)) == 1 else logits + jnp.asarray(_mask(self.sizes))[positions]
