"""Subwords with a byte fallback, so that any text can be spelled."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
import sentencepiece
from jaxtyping import ArrayLike, Int

MAX_TOKENS = 24
END = 0  # Ends a sentence and pads it.


class Tokenizer:
    """A SentencePiece model. It folds case, Unicode variants and runs of spaces."""

    def __init__(self, model: bytes) -> None:
        if not model:
            raise ValueError("the tokenizer is empty")
        self.model = model
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def fit(cls, sentences: Iterable[str], max_size: int) -> "Tokenizer":
        """Learns at most `max_size` tokens, of which 256 are the bytes."""
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type="bpe",
            vocab_size=max_size,
            hard_vocab_limit=False,
            byte_fallback=True,
            normalization_rule_name="nmt_nfkc_cf",
            pad_id=END,
            unk_id=1,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    @property
    def size(self) -> int:
        return self._pieces.vocab_size()

    def encode(self, sentences: Sequence[str]) -> Int[np.ndarray, "sentences tokens"]:
        """Pads, or cuts, each sentence to `MAX_TOKENS`."""
        tokens = np.full((len(sentences), MAX_TOKENS), END, np.int32)
        for row, ids in zip(tokens, self._pieces.encode(list(sentences)), strict=True):
            row[: len(ids)] = ids[:MAX_TOKENS]
        return tokens

    def count_too_long(self, sentences: Sequence[str]) -> int:
        """How many of the sentences `encode` would cut."""
        return sum(len(ids) > MAX_TOKENS for ids in self._pieces.encode(list(sentences)))

    def decode(self, tokens: Int[ArrayLike, " tokens"]) -> str:
        ids = [*np.asarray(tokens).tolist(), END]
        return self._pieces.decode(ids[: ids.index(END)])
