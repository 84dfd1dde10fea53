"""Orders for an agent that learned from the sentences of its demonstrations, and so can hear new ones."""

from collections.abc import Sequence

from hrl_lang.errors import InputError
from hrl_lang.language import english, requests
from hrl_lang.language.matching import Matcher
from hrl_lang.language.tokenizer import Tokenizer


class OwnWords(Matcher):
    """Passes on a clause of known words unchanged, and matches any other to the commonest demonstrated `sentences`."""

    def __init__(self, sentences: Sequence[str], tokenizer: Tokenizer) -> None:
        super().__init__(sentences)
        self._tokenizer = tokenizer

    def _parse(self, text: str) -> list[str]:
        self._check_is_order(text)
        if not {"then", "after", "before"} & {*requests.words(text)} and self._is_heard(text):
            return [text]
        sentences = []
        for clause in requests.clauses(text) or [text]:
            words = [word for word in requests.words(clause) if self._knows(word) or word not in english.FILLERS]
            sentences += [" ".join(words)] if self._is_heard(" ".join(words)) else self._sequence([clause])
        return sentences

    def _is_heard(self, text: str) -> bool:
        if not (requests.content(text) and all(map(self._knows, text.split()))):
            return False
        if not self._tokenizer.fits(text):
            raise InputError("it is too long for one command")
        return True

    def _knows(self, word: str) -> bool:
        """Returns whether the word is one token. The demonstrations' words are, and others are split into pieces."""
        return self._tokenizer.lengths([word]) == [1]
