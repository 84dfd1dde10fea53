"""Encoders of sentences and of observations. All take any number of leading batch axes."""

from typing import Any

import chex
import flax.linen as nn
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, UInt8

from hrl_lang.language.tokenizer import END


def spoken(tokens: Int[Array, "*batch tokens"]) -> Bool[Array, "*batch tokens"]:
    """Which tokens come before the sentence's end."""
    length = jnp.argmax(jnp.pad(tokens, [*[(0, 0)] * (tokens.ndim - 1), (0, 1)], constant_values=END) == END, axis=-1)
    return jnp.broadcast_to(jnp.arange(tokens.shape[-1]), tokens.shape) < length[..., None]


class Heard(struct.PyTreeNode):
    """An encoded sentence, which is reused for as long as the sentence stands."""

    gist: Float[Array, "*batch width"]
    words: Float[Array, "*batch tokens width"]
    spoken: Bool[Array, "*batch tokens"]


class SentenceEncoder(nn.Module):
    """Each token among its neighbours, then beside all that was said before and after it, then pooled.

    The first layer mends words that a typo has split. The second gives order, which a correction depends on.
    """

    vocabulary: int
    width: int
    dtype: Any

    @nn.compact
    def __call__(self, tokens: Int[Array, "*batch tokens"]) -> Heard:
        mask, length = spoken(tokens), tokens.shape[-1]
        embed = nn.Embed(self.vocabulary, self.width // 2, self.dtype, embedding_init=nn.initializers.normal(0.5))
        padded = jnp.pad(embed(tokens) * mask[..., None], [*[(0, 0)] * (tokens.ndim - 1), (2, 2), (0, 0)])
        windows = jnp.concatenate([padded[..., start : start + length, :] for start in range(5)], axis=-1)
        words = nn.relu(nn.Dense(self.width, dtype=self.dtype)(windows)) * mask[..., None]

        earlier = jnp.tri(length, k=-1, dtype=self.dtype) / 2
        halves = zip((earlier, earlier.T), jnp.split(words, [self.width // 2], axis=-1), strict=True)
        context = [jnp.einsum("ts,...sw->...tw", side, half) for side, half in halves]
        words = nn.relu(nn.Dense(self.width, dtype=self.dtype)(jnp.concatenate([words, *context], axis=-1)))
        words *= mask[..., None]
        pooled = nn.relu(nn.Dense(2 * self.width, dtype=self.dtype)(_largest(words)))
        gist = nn.LayerNorm(dtype=self.dtype)(nn.Dense(self.width, dtype=self.dtype)(pooled))
        return Heard(nn.relu(gist), words, mask)


def _largest(words: Float[Array, "*batch tokens width"]) -> Float[Array, "*batch width"]:
    """`words.max(-2)` by halving, since XLA's CPU back end is slow to reduce over an inner axis."""
    while (length := words.shape[-2]) > 1:
        words = jnp.maximum(words[..., : (length + 1) // 2, :], words[..., length // 2 :, :])
    return words[..., 0, :]


class Modulation(nn.Module):
    """FiLM: the sentence scales and shifts each channel, so it decides what the encoder picks out."""

    dtype: Any

    @nn.compact
    def __call__(self, x: Float[Array, "... channels"], heard: Heard | None) -> Float[Array, "... channels"]:
        if heard is None:
            return x
        film = nn.Dense(2 * x.shape[-1], dtype=self.dtype)(heard.gist)
        scale, shift = jnp.split(jnp.expand_dims(film, tuple(range(film.ndim - 1, x.ndim - 1))), 2, axis=-1)
        return x * (1 + scale) + shift


class ObjectEncoder(nn.Module):
    """Several heads each sum the raw rows that they select.

    Keeping rows raw keeps a colour in the same place whether it is a key's or a sensor's, which makes matching the
    two easy to learn. Weights are relative to the best row, not to the total, so a head can give a set's union as
    well as its best member.
    """

    channels: int
    heads: int
    dtype: Any

    @nn.compact
    def __call__(self, observation: dict[str, Array], heard: Heard | None) -> Float[Array, "*batch features"]:
        rows, pose = (observation[name].astype(self.dtype) for name in ("objects", "pose"))
        chex.assert_equal_shape_prefix([rows, pose], pose.ndim - 1)
        hidden = nn.relu(Modulation(self.dtype)(nn.Dense(self.channels, dtype=self.dtype)(rows), heard))
        scores = 2 * nn.Dense(self.heads, dtype=self.dtype)(hidden)
        scores = jnp.where(jnp.any(rows != 0, axis=-1, keepdims=True), scores, -30)
        weights = jnp.exp(scores - jnp.maximum(scores.max(-2, keepdims=True), 0))
        pooled = jnp.einsum("...eh,...ef->...hf", weights, rows)
        return jnp.concatenate([pooled.reshape(*pose.shape[:-1], -1), pose], axis=-1)


def _planes(frames: UInt8[Array, "*batch height width 3"], dtype: Any) -> Float[Array, "*batch height width 3"]:
    chex.assert_type(frames, jnp.uint8)
    return (frames.astype(dtype) - 128) / 64


class ConvEncoder(nn.Module):
    """Three strided convolutions. The output has both the map, for where things are, and its maxima, for what."""

    channels: int
    dtype: Any

    @nn.compact
    def __call__(
        self, frames: UInt8[Array, "*batch height width 3"], heard: Heard | None
    ) -> Float[Array, "*batch features"]:
        x = _planes(frames, self.dtype)
        for channels, size, stride in ((self.channels, 4, 4), (self.channels, 3, 2), (2 * self.channels, 3, 2)):
            x = nn.Conv(channels, (size, size), stride, dtype=self.dtype)(x)
            x = nn.relu(Modulation(self.dtype)(nn.LayerNorm(dtype=self.dtype)(x), heard))
        return jnp.concatenate([x.reshape(*frames.shape[:-3], -1), x.max((-3, -2))], axis=-1)


class TransformerEncoder(nn.Module):
    """A ResNet, then a transformer over its patches and the sentence's words. A summary token carries the result."""

    channels: int
    heads: int
    layers: int
    dtype: Any

    @nn.compact
    def __call__(
        self, frames: UInt8[Array, "*batch height width 3"], heard: Heard | None
    ) -> Float[Array, "*batch features"]:
        batch, width = frames.shape[:-3], 4 * self.channels
        patches = self._resnet(_planes(frames, self.dtype)).reshape(*batch, -1, width)
        parts, mask = [jnp.zeros((*batch, 1, width), self.dtype), patches], None
        if heard is not None:
            parts.append(nn.Dense(width, dtype=self.dtype)(heard.words))
            attended = jnp.concatenate([jnp.ones((*batch, 1 + patches.shape[-2]), bool), heard.spoken], axis=-1)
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
