"""Turns a person's text into the sentences that an agent follows. Each kind of agent supplies its own parser."""

import reprlib
from collections.abc import Mapping, Sequence

from hrl_lang.errors import InputError, check_type
from hrl_lang.language import english, requests
from hrl_lang.language.menu import words_of
from hrl_lang.language.requests import NotUnderstood

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = 80
_VERB_STEMS = frozenset(map(requests.stem, english.ALL_VERBS))


class Listener:
    """The base class of the parsers. `wordings` maps alternative texts to the agent's own `sentences`."""

    can_stop = True

    def __init__(self, sentences: Sequence[str], wordings: Mapping[str, str] | None = None) -> None:
        check_type("sentences", sentences, list | tuple, "a list of strings")
        self.sentences = list(sentences)
        self._texts = {**(wordings or {}), **{sentence: sentence for sentence in sentences}}
        self._exact = {words_of(text): sentence for text, sentence in self._texts.items()}

    def understand(self, text: str) -> list[str]:
        """The sentences to follow, in order, and none for "stop". Raises `NotUnderstood`."""
        check_type("The order", text, str, "a string")
        if text in self._texts or (words_of(text) in self._exact and "?" not in text):
            return [self._exact[words_of(text)]]
        if len(text) > requests.MOST_CHARACTERS:
            raise NotUnderstood(f"An order may have {requests.MOST_CHARACTERS} characters, not {len(text):,}.")
        if requests.is_stop(text):
            if not self.can_stop:
                raise NotUnderstood(
                    "The agent cannot stop, since its environment's keyboard_controls have no idle action."
                )
            return []
        try:
            return self._parse(text)
        except InputError as error:
            nearest = self._nearest(text)
            cure = f"try {', '.join(map(repr, nearest))}" if nearest else "use the demonstrations' words"
            raise NotUnderstood(f"{_BRIEF.repr(text)} is not followed, since {error}; {cure}.", nearest) from None

    def duration(self, sentence: str) -> int | None:
        """Returns how many steps an open-ended sentence lasts before the next one, or None for other sentences."""
        return None

    def _parse(self, text: str) -> list[str]:
        """Returns the sentences for `text`, or raises an `InputError` whose message is only the reason."""
        raise NotImplementedError

    def _nearest(self, text: str, among: Sequence[str] = ()) -> list[str]:
        def stems(text: str) -> set[str]:
            return set(map(requests.stem, requests.content(text)))

        def overlap(sentence: str) -> tuple[int, int]:
            """Nouns count first, since many sentences share a verb."""
            shared = stems(text) & stems(sentence)
            return len(shared - _VERB_STEMS), len(shared)

        return sorted(among or self.sentences, key=overlap, reverse=True)[:3]
