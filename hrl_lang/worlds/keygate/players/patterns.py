"""Patterns that spell sentences at random: `a|b` is a choice, brackets group, and NAMES stand for other patterns."""

import functools
import itertools
import random
import re
from collections.abc import Mapping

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
