"""An encoder that builds itself from whatever an observation holds."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import rlax
from jaxtyping import Array, Float, PyTree, UInt8

from hrl_lang.agents.encoders import ConvEncoder, Heard, Modulation, SentenceEncoder
from hrl_lang.envs.mission import MISSION, MISSION_VOCABULARY

_SMALLEST_IMAGE = _CATEGORIES = 16


class GenericEncoder(nn.Module):
    """Each array by its kind.

    | "mission"                               | text, for an agent that hears no sentence |
    | uint8 [H, W, C], 16 or more a side      | an image                                  |
    | smaller uint8 [H, W, C], as MiniGrid's  | a grid of categories, or a tiny image     |
    | all else                                | numbers, squashed by a signed logarithm   |
    """

    channels: int
    dtype: Any

    @nn.compact
    def __call__(self, observation: PyTree, heard: Heard | None, batch: tuple[int, ...]) -> Float[Array, "*batch n"]:
        parts = dict(observation) if isinstance(observation, dict) else {"": observation}
        mission, features = parts.pop(MISSION, None), []
        if heard is None and mission is not None:
            heard = SentenceEncoder(MISSION_VOCABULARY, self.channels, self.dtype)(mission)
            features.append(heard.gist)
        for _, part in sorted(parts.items()):
            shape = part.shape[len(batch) :]
            if part.dtype != jnp.uint8 or len(shape) != 3:
                features.append(rlax.signed_logp1(part.reshape(*batch, -1).astype(jnp.float32)).astype(self.dtype))
            elif min(shape[:2]) >= _SMALLEST_IMAGE:
                features.append(ConvEncoder(self.channels, self.dtype)(part, heard))
            else:
                features.append(_GridEncoder(self.channels, self.dtype)(part, heard))
        return jnp.concatenate(features, axis=-1)


class _GridEncoder(nn.Module):
    """Every cell alike. The output has a narrow map, for where things are, and the maxima, for what."""

    channels: int
    dtype: Any

    @nn.compact
    def __call__(self, grid: UInt8[Array, "*batch rows columns c"], heard: Heard | None) -> Float[Array, "*batch n"]:
        batch = grid.shape[:-3]
        # The value itself goes along, since a tiny picture's lies beyond the categories.
        codes = [nn.one_hot(grid, _CATEGORIES, dtype=self.dtype), grid[..., None].astype(self.dtype) / 128]
        cells = jnp.concatenate(codes, axis=-1).reshape(*batch, -1, grid.shape[-1] * (_CATEGORIES + 1))
        cells = nn.relu(Modulation(self.dtype)(nn.Dense(self.channels, dtype=self.dtype)(cells), heard))
        marks = nn.relu(nn.Dense(max(1, self.channels // 4), dtype=self.dtype)(cells))
        return jnp.concatenate([marks.reshape(*batch, -1), cells.max(-2)], axis=-1)
