"""A vocabulary in which each of a few whole sentences is one token.

Ten demonstrations are too few to learn a language. A whole sentence cannot be malformed, and renaming one needs no
training.
"""

import dataclasses
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from jaxtyping import ArrayLike, Int

from hrl_lang.language.tokenizer import END

_ARTICLES = ("a", "an", "the", "some")


@dataclasses.dataclass(frozen=True)
class Menu:
    """Takes the place of a `Tokenizer`. Sentence `i` is token `i + 1`, so renaming it needs no training.

    Case, punctuation and articles do not matter.
    """

    sentences: tuple[str, ...]
    max_tokens = 1

    def __post_init__(self) -> None:
        spellings = [words_of(sentence) for sentence in self.sentences]
        for place, (sentence, words) in enumerate(zip(self.sentences, spellings, strict=True)):
            if not words or words in spellings[:place]:
                raise ValueError(f"the sentence {sentence!r} " + ("stands for two steps" if words else "has no words"))

    @property
    def size(self) -> int:
        return len(self.sentences) + 1

    def encode(self, sentences: Sequence[str]) -> Int[np.ndarray, "sentences 1"]:
        """Returns each sentence's token. An unknown sentence gets `END`, which means silence."""
        tokens = {words_of(sentence): token for token, sentence in enumerate(self.sentences, 1)}
        return np.array([tokens.get(words_of(sentence), END) for sentence in sentences], np.int32).reshape(-1, 1)

    def decode(self, tokens: Int[ArrayLike, " 1"]) -> str:
        return ("", *self.sentences)[np.asarray(tokens).item()]


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())  # noqa: RUF001


def words_of(sentence: str) -> tuple[str, ...]:
    """Returns the words without case, punctuation or articles. The last word is always kept, as in "get key a"."""
    words = re.sub(r"[.,;:!?\"'“”‘_]", " ", folded(sentence)).split()  # noqa: RUF001
    return (*(word for word in words[:-1] if word not in _ARTICLES), *words[-1:])
