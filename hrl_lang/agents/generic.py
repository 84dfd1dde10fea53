"""An encoder that builds itself from whatever an observation holds."""

import itertools
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import rlax
from jaxtyping import Array, Float, PyTree, UInt8

from hrl_lang.agents.encoders import ConvEncoder, EncodedSentence, Modulation, SentenceEncoder, max_pool
from hrl_lang.agents.inputs import Grid, Numbers
from hrl_lang.envs import observations
from hrl_lang.envs.mission import MISSION, MISSION_VOCABULARY

_CATEGORIES, _MARKS = 16, 8
_SMALLEST_IMAGE, _SMALLEST_FLOAT_IMAGE = 16, 32


class GenericEncoder(nn.Module):
    """Encodes each array by its kind, and joins the results.

    | "mission"                                          | text, for an agent that hears no sentence |
    | uint8 with two adjacent axes of 16 or more         | an image; its other axes are channels     |
    | floats, the same with 32, and square if 2-D        | an image                                  |
    | other uint8 of three axes or more, like MiniGrid's | a grid of categories, or a tiny image     |
    | all else                                           | numbers, squashed by a signed logarithm   |

    A part that has an entry in `inputs` is encoded by that entry.
    """

    channels: int
    any_image_layout: bool = True
    inputs: tuple[Numbers | Grid, ...] = ()

    @nn.compact
    def __call__(
        self, observation: PyTree, sentence: EncodedSentence | None, batch: tuple[int, ...]
    ) -> Float[Array, "*batch n"]:
        parts = observations.named(observation)
        mission, features = parts.pop(MISSION, None), []
        if sentence is None and mission is not None:
            sentence = SentenceEncoder(MISSION_VOCABULARY, self.channels)(mission)
            features.append(sentence.embedding)
        for fitted in self.inputs:
            read = fitted(parts, batch).astype(jnp.float32)
            features.append(_Marks()(read, sentence) if isinstance(fitted, Grid) else read)
        for name in sorted(parts.keys() - {fitted.part for fitted in self.inputs}):
            part = parts[name]
            shape = part.shape[len(batch) :]
            if self.any_image_layout:
                rows = _row_axis(shape, part.dtype)
            else:
                rows = 0 if part.dtype == jnp.uint8 and len(shape) == 3 else None
            if rows is None:
                features.append(rlax.signed_logp1(part.reshape(*batch, -1).astype(jnp.float32)))
                continue
            size, at = shape[rows : rows + 2], len(batch)
            channels_last = jnp.moveaxis(part, (at + rows, at + rows + 1), (at, at + 1)).reshape(*batch, *size, -1)
            encoder = ConvEncoder if min(size) >= _SMALLEST_IMAGE else _GridEncoder
            features.append(encoder(self.channels)(channels_last, sentence))
        return jnp.concatenate(features, axis=-1)


def is_picture(shape: tuple[int, ...], dtype: Any) -> bool:
    return _row_axis(shape, dtype) is not None


def _row_axis(shape: tuple[int, ...], dtype: Any) -> int | None:
    """The first of the two adjacent axes that are most like a height and a width. None if it is no image."""
    if not (sides := [min(pair) for pair in itertools.pairwise(shape)]):
        return None
    if dtype == jnp.uint8:
        is_picture = len(shape) > 2 or max(sides) >= _SMALLEST_IMAGE
    else:
        is_large = jnp.issubdtype(dtype, jnp.floating) and max(sides) >= _SMALLEST_FLOAT_IMAGE
        is_picture = is_large and (len(shape) > 2 or shape[0] == shape[1])
    return sides.index(max(sides)) if is_picture else None


class _Marks(nn.Module):
    """Mixes a grid's planes into a few, with weights that depend on the sentence.

    A policy that has learned to reach a tree can then also reach a stone.
    """

    @nn.compact
    def __call__(
        self, regions: Float[Array, "*batch regions planes"], sentence: EncodedSentence | None
    ) -> Float[Array, "*batch n"]:
        *batch, _, planes = regions.shape
        shared = self.param("shared", nn.initializers.normal(0.3), (planes, _MARKS))
        if sentence is None:
            return (regions @ shared).reshape(*batch, -1)
        own = self.param("own", nn.initializers.zeros, (sentence.embedding.shape[-1], planes * _MARKS))
        mix = (sentence.embedding @ own).reshape(*batch, planes, _MARKS)
        return (regions @ (mix + jnp.broadcast_to(shared, mix.shape))).reshape(*batch, -1)


class _GridEncoder(nn.Module):
    """A 1 x 1 convolution. The output is a feature map with few channels, and each channel's maximum."""

    channels: int

    @nn.compact
    def __call__(
        self, grid: UInt8[Array, "*batch rows columns c"], sentence: EncodedSentence | None
    ) -> Float[Array, "*batch n"]:
        batch = grid.shape[:-3]
        # The raw value is included too, since a tiny image's pixel values exceed the one-hot range.
        codes = [nn.one_hot(grid, _CATEGORIES), grid[..., None].astype(jnp.float32) / 128]
        cells = jnp.concatenate(codes, axis=-1).reshape(*batch, -1, grid.shape[-1] * (_CATEGORIES + 1))
        cells = nn.relu(Modulation()(nn.Dense(self.channels)(cells), sentence))
        marks = nn.relu(nn.Dense(max(1, self.channels // 4))(cells))
        return jnp.concatenate([marks.reshape(*batch, -1), max_pool(cells)], axis=-1)
