"""Encoders of sentences and of observations. All take any number of leading batch axes.

A sentence is encoded once a turn and scales the observation's channels (FiLM), so it can steer attention to "the red
one". The object encoder sums raw rows under several learned selections, so a colour stays in the same columns whether
it is a key's or a sensor's. The Hard tasks depend on matching the two.
"""

from typing import Any

import chex
import flax.linen as nn
import jax.numpy as jnp
import rlax
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt8

from hrl_lang.language.tokenizer import END, UNUSED


def token_mask(tokens: Int[Array, "*batch tokens"]) -> Bool[Array, "*batch tokens"]:
    """Which tokens come before the sentence's end."""
    length = jnp.argmax(jnp.pad(tokens, [*[(0, 0)] * (tokens.ndim - 1), (0, 1)], constant_values=END) == END, axis=-1)
    return jnp.broadcast_to(jnp.arange(tokens.shape[-1]), tokens.shape) < length[..., None]


class EncodedSentence(struct.PyTreeNode):
    """A sentence's encoding, which is computed once and reused until the sentence changes."""

    embedding: Float[Array, "*batch width"]
    words: Float[Array, "*batch tokens width"]
    mask: Bool[Array, "*batch tokens"]


class SentenceEncoder(nn.Module):
    """A convolution over five tokens, sums of the context on either side, and max pooling.

    The convolution rejoins words that a typo has split. The context gives word order, which matters when a speaker
    corrects a word.
    """

    vocabulary: int
    width: int

    @nn.compact
    def __call__(self, tokens: Int[Array, "*batch tokens"]) -> EncodedSentence:
        mask, length = token_mask(tokens), tokens.shape[-1]
        embed = nn.Embed(self.vocabulary, self.width // 2, embedding_init=nn.initializers.normal(0.5))
        padded = jnp.pad(embed(tokens) * mask[..., None], [*[(0, 0)] * (tokens.ndim - 1), (2, 2), (0, 0)])
        windows = jnp.concatenate([padded[..., start : start + length, :] for start in range(5)], axis=-1)
        words = nn.relu(nn.Dense(self.width)(windows)) * mask[..., None]

        earlier = jnp.tri(length, k=-1) / 2
        halves = zip((earlier, earlier.T), jnp.split(words, [self.width // 2], axis=-1), strict=True)
        context = [jnp.einsum("ts,...sw->...tw", side, half) for side, half in halves]
        words = nn.relu(nn.Dense(self.width)(jnp.concatenate([words, *context], axis=-1)))
        words *= mask[..., None]
        pooled = nn.relu(nn.Dense(2 * self.width)(max_pool(words)))
        embedding = nn.LayerNorm()(nn.Dense(self.width)(pooled))
        return EncodedSentence(nn.relu(embedding), words, mask)


class BagOfWords(nn.Module):
    """A sum of word embeddings, which lets the high level recall its own sentence at a very low cost."""

    vocabulary: int
    width: int

    @nn.compact
    def __call__(self, tokens: Int[Array, "*batch tokens"]) -> EncodedSentence:
        # The embeddings start small, or each wording would scale the observation's features in its own random way.
        embed = nn.Embed(self.vocabulary, self.width, embedding_init=nn.initializers.normal(0.01))
        mask = token_mask(tokens)
        words = embed(jnp.where(tokens < self.vocabulary, tokens, UNUSED)) * mask[..., None]
        return EncodedSentence(jnp.tanh(words.sum(-2)), words, mask)


def encode_choice(token: Int[Array, "*batch 1"], vocabulary: int) -> EncodedSentence:
    """Encodes a sentence that is one token of a menu as a one-hot vector, so each sentence gets its own weights."""
    words = 2 * nn.one_hot(token, vocabulary)
    return EncodedSentence(words[..., 0, :], words, token != END)


def max_pool(x: Float[Array, "*batch places channels"]) -> Float[Array, "*batch channels"]:
    """`x.max(-2)` by halving. XLA's CPU back end is slow to reduce over an inner axis.

    The gradient of `max` also divides by the number of entries equal to it, which is 0 if XLA computes them twice with
    different rounding.
    """
    while (length := x.shape[-2]) > 1:
        x = jnp.maximum(x[..., : (length + 1) // 2, :], x[..., length // 2 :, :])
    return x[..., 0, :]


class Modulation(nn.Module):
    """Feature-wise linear modulation (Perez et al., 2018): the sentence scales and shifts each channel."""

    @nn.compact
    def __call__(
        self, x: Float[Array, "... channels"], sentence: EncodedSentence | None
    ) -> Float[Array, "... channels"]:
        if sentence is None:
            return x
        film = nn.Dense(2 * x.shape[-1], dtype=x.dtype)(sentence.embedding)
        scale, shift = jnp.split(jnp.expand_dims(film, tuple(range(film.ndim - 1, x.ndim - 1))), 2, axis=-1)
        return x * (1 + scale) + shift


class ObjectEncoder(nn.Module):
    """Attention pooling over the rows of objects: each head sums the raw rows, weighted by its scores.

    Keeping rows raw keeps a colour in the same place whichever object has it, which makes matching two objects easy
    to learn. Weights are relative to the best row, not to the total, so a head can give a set's union as well as its
    best member.

    With `kinds`, the first columns of a row name its kind, and each head starts out attending to one of those. Heads
    that mix kinds are slow to learn to match them.
    """

    channels: int
    heads: int
    kinds: int = 0

    @nn.compact
    def __call__(
        self, observation: dict[str, Array], sentence: EncodedSentence | None
    ) -> Float[Array, "*batch features"]:
        rows, pose = (observation[name].astype(jnp.float32) for name in ("objects", "pose"))
        chex.assert_equal_shape_prefix([rows, pose], pose.ndim - 1)
        hidden = nn.relu(Modulation()(nn.Dense(self.channels, kernel_init=self._passing_kinds)(rows), sentence))
        scores = 2 * nn.Dense(self.heads, kernel_init=self._choosing_kinds)(hidden)
        scores = jnp.where(jnp.any(rows != 0, axis=-1, keepdims=True), scores, -30)
        weights = jnp.exp(scores - jnp.maximum(scores.max(-2, keepdims=True), 0))
        pooled = jnp.einsum("...eh,...ef->...hf", weights, rows)
        return jnp.concatenate([pooled.reshape(*pose.shape[:-1], -1), pose], axis=-1)

    @nn.nowrap
    def _passing_kinds(self, key: PRNGKeyArray, shape: tuple[int, int], dtype: Any) -> Float[Array, "columns channels"]:
        kinds = min(self.kinds, self.channels)
        return nn.initializers.lecun_normal()(key, shape, dtype).at[:, :kinds].set(jnp.eye(shape[0], kinds))

    @nn.nowrap
    def _choosing_kinds(self, key: PRNGKeyArray, shape: tuple[int, int], dtype: Any) -> Float[Array, "channels heads"]:
        kinds = min(self.kinds, self.channels)
        chosen = jnp.arange(kinds)[:, None] == jnp.arange(self.heads)[None] % max(kinds, 1)
        return nn.initializers.lecun_normal()(key, shape, dtype).at[:kinds].set(jnp.where(chosen, 1.0, -2.0))


class Matcher(nn.Module):
    """Compares what `ObjectEncoder`'s heads have pooled, column by column, with the same weights for every column.

    What it learns about two objects of one colour then holds for all colours.
    """

    heads: int

    @nn.compact
    def __call__(self, *pooled: Float[Array, "*batch features"]) -> Float[Array, "*batch features"]:
        batch = pooled[0].shape[:-1]
        columns = jnp.concatenate([part.reshape(*batch, self.heads, -1) for part in pooled], axis=-2).swapaxes(-1, -2)
        hidden = nn.relu(nn.Dense(2 * self.heads, bias_init=nn.initializers.normal(0.5))(columns))
        return nn.relu(nn.Dense(self.heads)(hidden)).reshape(*batch, -1)


def _normalized(frames: UInt8[Array, "*batch height width 3"], dtype: Any) -> Float[Array, "*batch height width 3"]:
    if frames.dtype == jnp.uint8:
        return (frames.astype(dtype) - 128) / 64
    return rlax.signed_logp1(frames).astype(dtype)  # Floats may run to 1 or to 255.


class ConvEncoder(nn.Module):
    """Three strided convolutions. The output is the flattened feature map, and each channel's maximum."""

    channels: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, frames: UInt8[Array, "*batch height width 3"], sentence: EncodedSentence | None
    ) -> Float[Array, "*batch features"]:
        x = _normalized(frames, self.dtype)
        for channels, size, stride in ((self.channels, 4, 4), (self.channels, 3, 2), (2 * self.channels, 3, 2)):
            x = nn.Conv(channels, (size, size), stride, dtype=self.dtype)(x)
            x = nn.relu(Modulation()(nn.LayerNorm(dtype=self.dtype)(x), sentence))
        places = x.reshape(*frames.shape[:-3], -1, x.shape[-1])
        return jnp.concatenate([x.reshape(*frames.shape[:-3], -1), max_pool(places)], axis=-1)


class TransformerEncoder(nn.Module):
    """A ResNet, then a transformer over its patches and the sentence's words. A summary token carries the result."""

    channels: int
    heads: int
    layers: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, frames: UInt8[Array, "*batch height width 3"], sentence: EncodedSentence | None
    ) -> Float[Array, "*batch features"]:
        batch, width = frames.shape[:-3], 4 * self.channels
        patches = self._resnet(_normalized(frames, self.dtype)).reshape(*batch, -1, width)
        parts, mask = [jnp.zeros((*batch, 1, width), self.dtype), patches], None
        if sentence is not None:
            parts.append(nn.Dense(width, dtype=self.dtype)(sentence.words))
            attended = jnp.concatenate([jnp.ones((*batch, 1 + patches.shape[-2]), bool), sentence.mask], axis=-1)
            mask = attended[..., None, None, :]
        x = jnp.concatenate(parts, axis=-2)
        positions = self.param("positions", nn.initializers.normal(0.1), x.shape[-2:])
        x += jnp.broadcast_to(positions.astype(self.dtype), x.shape)
        for _ in range(self.layers):
            x += nn.MultiHeadAttention(self.heads, dtype=self.dtype)(nn.LayerNorm(dtype=self.dtype)(x), mask=mask)
            hidden = nn.gelu(nn.Dense(4 * width, dtype=self.dtype)(nn.LayerNorm(dtype=self.dtype)(x)))
            x += nn.Dense(width, dtype=self.dtype)(hidden)
        x = nn.LayerNorm(dtype=self.dtype)(x)
        return jnp.concatenate([x[..., 0, :], x[..., 1 : 1 + patches.shape[-2], :].mean(-2)], axis=-1)

    def _resnet(self, x: Float[Array, "*batch height width 3"]) -> Float[Array, "*batch rows columns channels"]:
        for channels in (self.channels, 2 * self.channels, 2 * self.channels, 4 * self.channels):
            x = nn.Conv(channels, (3, 3), 2, dtype=self.dtype)(x)
            residual = x
            for _ in range(2):
                residual = nn.Conv(channels, (3, 3), dtype=self.dtype)(
                    nn.relu(nn.LayerNorm(dtype=self.dtype)(residual))
                )
            x += residual
        return x
