"""Subwords with a byte fallback, so that any text can be spelled."""

import collections
import io
from collections.abc import Sequence

import numpy as np
import sentencepiece
from jaxtyping import ArrayLike, Int
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec  # type: ignore[attr-defined]

MAX_TOKENS = 24  # Of a sentence, unless a run's demonstrations have a longer one.
END = 0  # Ends a sentence and pads it.
UNUSED = 1  # SentencePiece requires an "unknown" token, which the byte fallback never produces.
_FIXED = 2 + 256


class Tokenizer:
    """A SentencePiece model that spells text in the fewest tokens. It folds case, Unicode variants and spaces."""

    def __init__(self, model: bytes, max_tokens: int = MAX_TOKENS) -> None:
        if not model:
            raise ValueError("the tokenizer is empty")
        self.model, self.max_tokens = model, max_tokens
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def fit(cls, sentences: Sequence[str], max_size: int, base: "Tokenizer | None" = None) -> "Tokenizer":
        """Learns tokens until there are `max_size` at most. Those of `base` keep their numbers."""
        merges = _byte_pairs(sentences, max_size)
        model = ModelProto.FromString(base.model if base else merges.serialized_model_proto())
        if base is None:
            del model.pieces[_FIXED:]
        # BPE only proposes the tokens. They are stored as unigrams of equal score, so that more can be added later.
        model.trainer_spec.model_type = TrainerSpec.UNIGRAM
        # Most merges are mere steps toward a word, and would only slow the decoder.
        uses = collections.Counter(token for tokens in merges.encode(list(sentences)) for token in tokens)
        used = [merges.id_to_piece(token) for token, _ in uses.most_common() if token >= _FIXED]
        known = {entry.piece for entry in model.pieces}
        new = [piece for piece in dict.fromkeys(["▁", *used]) if piece not in known]
        for piece in new[: max(0, max_size - len(known))]:
            model.pieces.add(piece=piece, score=-1)
        return cls(model.SerializeToString())

    @property
    def size(self) -> int:
        return self._pieces.vocab_size()

    def extends(self, base: object) -> bool:
        """Whether each token of `base` has the same number here."""
        if not isinstance(base, Tokenizer) or base.size > self.size:
            return False
        return self._pieces.id_to_piece(tokens := list(range(base.size))) == base._pieces.id_to_piece(tokens)

    def encode(self, sentences: Sequence[str]) -> Int[np.ndarray, "sentences tokens"]:
        """Pads, or cuts, each sentence to `max_tokens`."""
        tokens = np.full((len(sentences), self.max_tokens), END, np.int32)
        for row, ids in zip(tokens, self._pieces.encode(list(sentences)), strict=True):
            row[: len(ids)] = ids[: self.max_tokens]
        return tokens

    def fits(self, sentence: str) -> bool:
        return self.lengths([sentence])[0] <= self.max_tokens

    def lengths(self, sentences: Sequence[str]) -> list[int]:
        return [len(ids) for ids in self._pieces.encode(list(sentences))]

    def decode(self, tokens: Int[ArrayLike, " tokens"]) -> str:
        ids = [*np.asarray(tokens).tolist(), END]
        return self._pieces.decode(ids[: ids.index(END)])


def _byte_pairs(sentences: Sequence[str], max_size: int) -> sentencepiece.SentencePieceProcessor:
    # The trainer refuses a size that leaves no room for the alphabet, and a corpus without any text.
    alphabet = len(set("".join(sentences)))
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*sentences, "go"]),
        model_writer=model,
        model_type="bpe",
        vocab_size=2 * max_size + alphabet,
        hard_vocab_limit=False,
        byte_fallback=True,
        normalization_rule_name="nmt_nfkc_cf",
        pad_id=END,
        unk_id=UNUSED,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
