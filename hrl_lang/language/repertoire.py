"""The sentences that a high level may say: those of its demonstrations."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, UInt32

from hrl_lang.language.tokenizer import END

_ODD_MULTIPLIER = np.uint32(2654435761)


class Repertoire(struct.PyTreeNode):
    sentences: Int[Array, "sentences tokens"]  # In the order of their hashes.
    hashes: UInt32[Array, " sentences"]

    @classmethod
    def of(cls, *tables: Int[np.ndarray | Array, "_sentences _tokens"]) -> "Repertoire":
        longest = max(table.shape[1] for table in tables)
        padded = [np.pad(table, [(0, 0), (0, longest - table.shape[1])], constant_values=END) for table in tables]
        sentences = np.unique(np.concatenate(padded).astype(np.int32), axis=0)
        order = np.argsort(hashes := _hash(sentences), kind="stable")
        return cls(jnp.asarray(sentences[order]), jnp.asarray(hashes[order]))

    def has(self, sentence: Int[Array, " tokens"]) -> Bool[Array, ""]:
        at = jnp.searchsorted(self.hashes, _hash(sentence))
        return jnp.any(jnp.all(self.sentences[at + np.arange(2)] == sentence[None], axis=1))  # Two may share a hash.


def _hash(tokens: Int[np.ndarray | Array, "*batch tokens"]) -> UInt32[np.ndarray | Array, "*batch"]:
    return tokens.astype(np.uint32) @ np.cumprod(np.full(tokens.shape[-1], _ODD_MULTIPLIER), dtype=np.uint32)
