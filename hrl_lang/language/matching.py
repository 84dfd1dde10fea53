"""From a person's words to an agent's own sentences.

A clause and a sentence are compared word by word, since a sentence model alone takes "left" for "right" and "do not
open it" for "open it". The model only says which nouns are alike. An ambiguous order is refused.
"""

import collections
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rapidfuzz.distance import OSA

from hrl_lang.errors import InputError
from hrl_lang.language import embedding, english, requests
from hrl_lang.language.english import ALL_VERBS
from hrl_lang.language.listener import Listener
from hrl_lang.language.menu import words_of
from hrl_lang.language.requests import content, stem

_SYNONYM, _WAY, _GENERAL = 0.9, 0.7, 0.5  # The scores of these kinds of match. The same word scores 1.
_LEAST_SIMILARITY = 0.65  # Of two nouns. "cup" and "mug" have 0.71, and "drawer" and "cabinet" 0.59.
_LEAST_COVERED, _LEAST_LEAD = 0.6, 0.1
_WHICH_TIME = re.compile(r" a \d+(?:st|nd|rd|th) time$")
_BRINGS = re.compile(r"\w+ the .+ to (the|its) ")
_PARTICLES = frozenset(["up", "down", "on", "off", "in", "into", "out"])
_CLOSED = frozenset[str]().union(*english.RIVALS, english.FILLERS, english.NUMBERS, english.ORDINALS, ["twice"])


class _Step(NamedTuple):
    sentences: tuple[str, ...]  # One for each time that the step is done.
    words: tuple[str, ...]
    has_destination: bool  # Whether it brings one thing to another, which is its last word.


class Matcher(Listener):
    """Turns orders into `sentences`, with `understand`. `wordings` maps alternative texts to their sentences."""

    def __init__(self, sentences: Sequence[str], wordings: Mapping[str, str] | None = None) -> None:
        super().__init__(sentences, wordings)
        times = collections.defaultdict[str, list[str]](list)
        for sentence in sentences:
            times[_WHICH_TIME.sub("", sentence)].append(sentence)
        texts = [(text, tuple(own)) for text, own in times.items()]
        texts += [(text, tuple(times.get(sentence, [sentence]))) for text, sentence in (wordings or {}).items()]
        self._own = frozenset(word for text in self._texts for word in (*requests.words(text), *content(text)))
        self._own_stems = frozenset(map(stem, self._own))
        for (pattern, other), (text, own) in itertools.product(english.REWORDINGS.items(), list(texts)):
            texts += [(match.expand(other), own)] if (match := re.fullmatch(pattern, text)) else []
        self._steps = [_Step(own, content(text), bool(_BRINGS.match(text))) for text, own in texts if content(text)]

    def _parse(self, text: str) -> list[str]:
        self._check_is_order(text)
        return self._sequence(requests.clauses(text) or [text])

    def _check_is_order(self, text: str) -> None:
        if objection := requests.objection(text, self._own - english.NEGATIONS):
            raise InputError(objection)

    def _sequence(self, clauses: Sequence[str]) -> list[str]:
        """Returns the sentences for the clauses.

        A clause that matches no step alone may lead up to the next, as in "take the block and turn it left".
        """
        sentences, waiting, last = list[str](), list[str](), tuple[str, ...]()
        for at, clause in enumerate(clauses):
            if words_of(clause) in self._exact and not waiting:
                sentences, last = [*sentences, self._exact[words_of(clause)]], content(clause)
                continue
            own, pronouns = self._corrected(content(clause)), {"it", "them", *(english.GENERAL_NOUNS - self._own)}
            refers = bool(pronouns.intersection(requests.words(clause)))
            if waiting:
                readings = [[*own, *(word for word in waiting if word not in ALL_VERBS)]]
            elif refers:
                readings = [[*own, *last[-1:]], [*own, *last[1:]]] if last else [own, [*own, "object"]]
            else:  # In "get wood and stone", the verb carries over.
                readings = [own if ALL_VERBS & set(own) or len(last) != 2 else [last[0], *own]]
            try:
                step = self._best(readings)
            except InputError as error:
                if sentences and content(clause) in english.LETTING_GO:  # It only ends the step before.
                    continue
                if at == len(clauses) - 1 or not own or own[0] not in ALL_VERBS:
                    raise InputError(f"{error} (at {clause!r})" if len(clauses) > 1 else str(error)) from None
                waiting += own
                continue
            moves = step.has_destination or (own[:1] == ["move"] and step.words[0] == "reach")
            if moves and not self._leads_to(requests.words(clause), step.words[-1]):
                raise InputError(f"it does not say to bring anything to the {step.words[-1]}")
            things = set(map(stem, set(waiting) - ALL_VERBS))
            if things and not things & set(map(stem, (*step.words, *own))):
                raise InputError(f"{clauses[at - 1]!r} is not one of the agent's steps")
            if not (refers and step.words == last):  # "grasp the block and lift it" may be one step.
                sentences += _counted(step, requests.words(clause))
            waiting, last = [], step.words
        return sentences

    def _leads_to(self, words: Sequence[str], destination: str) -> bool:
        """Returns whether the words move something to `destination`, unlike "take the block off the target"."""
        places = [at for at, word in enumerate(words) if word in english.TOWARD]
        after = self._corrected(content(" ".join(words[places[-1] + 1 :]))) if places else None
        return after == [] or any(self._likeness(word, destination, False) for word in after or ())

    def _best(self, readings: Sequence[Sequence[str]]) -> _Step:
        scores = [(max(self._score(words, one.words) for words in readings), one) for one in self._steps]
        ranked = sorted((pair for pair in scores if pair[0]), reverse=True)
        if not ranked:
            raise InputError("it matches none of the agent's steps")
        if any(ranked[0][0] - score < _LEAST_LEAD and one.sentences != ranked[0][1].sentences for score, one in ranked):
            raise InputError("it could mean more than one step")
        return ranked[0][1]

    def _score(self, words: Sequence[str], wanted: Sequence[str]) -> float:
        """Returns the share of `wanted` that is matched plus the share of `words` that is matched, or 0 for no match.

        A sentence whose words are all matched gets a bonus, so that it beats a partial match.
        """
        for rivals in english.RIVALS:
            said, meant = rivals.intersection(words), rivals.intersection(wanted)
            if meant and said - meant and not (said & meant and said <= _PARTICLES):
                return 0
        words = [word for word in words if word in wanted or not (_number(word) or word.endswith(("ly", "twice")))]
        table = [[self._likeness(word, target, at == 0) for at, target in enumerate(wanted)] for word in words]
        covered = [max(column) for column in zip(*table, strict=True)] or [0]
        explained = [max(row) for word, row in zip(words, table, strict=True) if max(row) or word not in _PARTICLES]
        is_bare_noun = explained and all(explained) and all(covered[1:]) and not _PARTICLES.intersection(words)
        if not (covered[0] or is_bare_noun):
            return 0
        if covered[0] and sum(covered) < _LEAST_COVERED * len(wanted) and not all(covered):
            return 0
        strays = {word for word, row in zip(words, table, strict=True) if not max(row)}
        stray_nouns = strays - ALL_VERBS - _PARTICLES
        if strays & english.UNDOING or len(stray_nouns) >= max(2, len(wanted)):
            return 0
        if words[0] in stray_nouns:  # An order begins with its verb, unlike "fail to get wood".
            return 0
        # The order replaces a word of this sentence with another known word, such as "blue key" for "red key".
        if not all(covered) and any(self._is_own(word) or word in _CLOSED for word in stray_nouns):
            return 0
        return sum(covered) / len(wanted) + sum(explained) / len(explained) + 2 * _LEAST_LEAD * all(covered)

    def _likeness(self, word: str, target: str, is_verb: bool) -> float:
        if stem(word) == stem(target):
            return 1
        if any({word, target} <= group for group in (*english.VERBS, *english.NOUNS)):
            return _SYNONYM
        if is_verb and word.endswith("ing") and word != (plain := _plain(word)):
            return self._likeness(plain, target, is_verb)
        if is_verb:
            return _WAY * any(word in ways and target in ends for ways, ends in english.WAYS)
        if {word, target} & (_CLOSED | ALL_VERBS) or word.isdecimal() or target.isdecimal():
            return 0
        if word in english.GENERAL_NOUNS:
            return _GENERAL
        if self._is_own(word):
            return 0
        return similarity if (similarity := embedding.similarity(word, target)) >= _LEAST_SIMILARITY else 0

    def _corrected(self, words: Sequence[str]) -> list[str]:
        """Corrects typos, drops fillers, and joins two words that the agent writes as one."""
        corrected = list[str]()
        for word in words:
            corrected.append(
                corrected.pop() + word if corrected and corrected[-1] + word in self._own else self._spelled(word)
            )
        return [word for word in corrected if word not in english.FILLERS]

    def _spelled(self, word: str) -> str:
        """Corrects a typo of one letter. A real word is left alone, so "food" does not become "wood"."""
        known = self._own | ALL_VERBS | _CLOSED | english.NEGATIONS
        is_known = word in known or self._is_own(word) or (word.endswith("ing") and _plain(word) in known)
        if len(word) < 3 or is_known or embedding.is_english(word):
            return word
        near = {one for one in known if OSA.distance(word, one) == 1}
        if near & english.NEGATIONS:
            raise InputError("it may say what not to do")
        near = near & self._own or near
        return near.pop() if len(near) == 1 else word

    def _is_own(self, word: str) -> bool:
        return stem(word) in self._own_stems


def _counted(step: _Step, words: Sequence[str]) -> list[str]:
    """Returns the occurrences that are asked for: the first two for "two planks", one for "the second plank"."""
    nouns = set(map(stem, (*step.words[1:], "time")))
    words = ["two", "time"] if "twice" in words else [word for word in words if word not in step.words[:1]]
    for at, word in enumerate(words):
        number = _number(word)
        if number is not None and word not in step.words and nouns & set(map(stem, words[at + 1 : at + 3])):
            if not 0 < number <= len(step.sentences):
                raise InputError(f"the plan has that step {len(step.sentences)} time(s)")
            is_ordinal = not (word in english.NUMBERS or word.isdecimal())
            return list(step.sentences[number - 1 if is_ordinal else 0 : number])
    return [step.sentences[0]]


def _number(word: str) -> int | None:
    digits = re.fullmatch(r"([0-9]+)(?:st|nd|rd|th)?", word)
    return int(digits[1]) if digits else (english.NUMBERS | english.ORDINALS).get(word)


def _plain(verb: str) -> str:
    """Returns a verb's base form, such as "fetch" for "fetching"."""
    return min((one for one in ALL_VERBS if stem(one) == stem(verb)), default=verb)
