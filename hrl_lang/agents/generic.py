"""An encoder that builds itself from whatever an observation holds."""

import itertools
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import rlax
from jaxtyping import Array, Float, PyTree, UInt8

from hrl_lang.agents.encoders import ConvEncoder, EncodedSentence, Modulation, SentenceEncoder, max_pool
from hrl_lang.envs import observations
from hrl_lang.envs.mission import MISSION, MISSION_VOCABULARY

_CATEGORIES = 16
_SMALLEST_IMAGE, _SMALLEST_FLOAT_IMAGE = 16, 32


class GenericEncoder(nn.Module):
    """Encodes each array by its kind, and joins the results.

    | "mission"                                          | text, for an agent that hears no sentence |
    | uint8 with two adjacent axes of 16 or more         | an image; its other axes are channels     |
    | floats, the same with 32, and square if 2-D        | an image                                  |
    | other uint8 of three axes or more, like MiniGrid's | a grid of categories, or a tiny image     |
    | all else                                           | numbers, squashed by a signed logarithm   |
    """

    channels: int
    dtype: Any
    any_image_layout: bool = True

    @nn.compact
    def __call__(
        self, observation: PyTree, sentence: EncodedSentence | None, batch: tuple[int, ...]
    ) -> Float[Array, "*batch n"]:
        parts = observations.named(observation)
        mission, features = parts.pop(MISSION, None), []
        if sentence is None and mission is not None:
            sentence = SentenceEncoder(MISSION_VOCABULARY, self.channels, self.dtype)(mission)
            features.append(sentence.embedding)
        for _, part in sorted(parts.items()):
            shape = part.shape[len(batch) :]
            if self.any_image_layout:
                rows = _row_axis(shape, part.dtype)
            else:
                rows = 0 if part.dtype == jnp.uint8 and len(shape) == 3 else None
            if rows is None:
                features.append(rlax.signed_logp1(part.reshape(*batch, -1).astype(jnp.float32)).astype(self.dtype))
                continue
            size, at = shape[rows : rows + 2], len(batch)
            channels_last = jnp.moveaxis(part, (at + rows, at + rows + 1), (at, at + 1)).reshape(*batch, *size, -1)
            encoder = ConvEncoder if min(size) >= _SMALLEST_IMAGE else _GridEncoder
            features.append(encoder(self.channels, self.dtype)(channels_last, sentence))
        return jnp.concatenate(features, axis=-1)


def _row_axis(shape: tuple[int, ...], dtype: Any) -> int | None:
    """The first of the two adjacent axes that are most like a height and a width. None for what is only numbers."""
    if not (sides := [min(pair) for pair in itertools.pairwise(shape)]):
        return None
    if dtype == jnp.uint8:
        is_picture = len(shape) > 2 or max(sides) >= _SMALLEST_IMAGE
    else:
        is_large = jnp.issubdtype(dtype, jnp.floating) and max(sides) >= _SMALLEST_FLOAT_IMAGE
        is_picture = is_large and (len(shape) > 2 or shape[0] == shape[1])
    return sides.index(max(sides)) if is_picture else None


class _GridEncoder(nn.Module):
    """A 1 x 1 convolution. The output is a feature map with few channels, and each channel's maximum."""

    channels: int
    dtype: Any

    @nn.compact
    def __call__(
        self, grid: UInt8[Array, "*batch rows columns c"], sentence: EncodedSentence | None
    ) -> Float[Array, "*batch n"]:
        batch = grid.shape[:-3]
        # The value itself goes along, since a tiny picture's lies beyond the categories.
        codes = [nn.one_hot(grid, _CATEGORIES, dtype=self.dtype), grid[..., None].astype(self.dtype) / 128]
        cells = jnp.concatenate(codes, axis=-1).reshape(*batch, -1, grid.shape[-1] * (_CATEGORIES + 1))
        cells = nn.relu(Modulation(self.dtype)(nn.Dense(self.channels, dtype=self.dtype)(cells), sentence))
        marks = nn.relu(nn.Dense(max(1, self.channels // 4), dtype=self.dtype)(cells))
        return jnp.concatenate([marks.reshape(*batch, -1), max_pool(cells)], axis=-1)
