"""Patterns that spell sentences at random: `a|b` is a choice, brackets group, and NAMES stand for other patterns."""

import functools
import itertools
import random
import re
from collections.abc import Mapping, Sequence

_Choice = list[list["str | _Choice"]]
_NAME = re.compile(r"\b[A-Z]{2,}\b")


def spell(pattern: str, rng: random.Random, names: Mapping[str, str]) -> str:
    """One of the pattern's sentences. Spaces around an empty choice fall away."""
    return " ".join(_spell(_parse(pattern), rng, names).split())


def spell_all(pattern: str, names: Mapping[str, str]) -> set[str]:
    """Every sentence that `spell` can give."""

    def texts(part: "str | _Choice") -> set[str]:
        if isinstance(part, str):
            return texts(_parse(names[part])) if part.isupper() else {part}
        return {"".join(chosen) for parts in part for chosen in itertools.product(*map(texts, parts))}

    return {" ".join(text.split()) for text in texts(_parse(pattern))}


def spans(pattern: str, words: Sequence[str], names: Mapping[str, str]) -> list[tuple[int, int]]:
    """The start and the end of each run of `words` that the pattern can spell, whatever its spaces and punctuation."""
    letters = list(map(_letters, words))
    text, places = "".join(letters), list(itertools.accumulate(map(len, letters), initial=0))

    def ends(part: "str | _Choice", starts: set[int]) -> set[int]:
        if not starts:
            return starts
        if isinstance(part, list):
            return set().union(*(functools.reduce(lambda at, one: ends(one, at), parts, starts) for parts in part))
        if part.isupper():
            return ends(_parse(names[part]), starts)
        return {at + len(_letters(part)) for at in starts if text.startswith(_letters(part), at)}

    found = ((start, ends(_parse(pattern), {places[start]})) for start in range(len(words)))
    return [(start, places.index(end)) for start, own in found for end in own if end in places[start + 1 :]]


@functools.lru_cache(8192)
def _letters(text: str) -> str:
    return re.sub(r"[^\w\0]", "", text)


def _spell(choice: _Choice, rng: random.Random, names: Mapping[str, str]) -> str:
    text = ""
    for part in rng.choice(choice):
        if isinstance(part, list):
            text += _spell(part, rng, names)
        else:
            text += _spell(_parse(names[part]), rng, names) if part.isupper() else part
    return text


@functools.cache
def _parse(pattern: str) -> _Choice:
    open_choices: list[_Choice] = [[[]]]
    for token in filter(None, re.split(rf"([(|)]|{_NAME.pattern})", pattern)):
        if token == "(":
            open_choices.append([[]])
        elif token == "|":
            open_choices[-1].append([])
        else:
            part = open_choices.pop() if token == ")" else token
            open_choices[-1][-1].append(part)
    (choice,) = open_choices
    return choice
