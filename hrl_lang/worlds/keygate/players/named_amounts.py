"""Reads the amount that a person's command names, to judge the low level by."""

import math
import re
from typing import NamedTuple

from hrl_lang.worlds.keygate import actions
from hrl_lang.worlds.keygate.players.amounts import METRES, ONES, TENS

_VALUES = {word: value for value, word in enumerate(ONES)} | {word: 10 * at for at, word in enumerate(TENS) if word}
_WORD = "|".join(sorted([*_VALUES, "hundred"], key=len, reverse=True))
_NUMBER = rf"(?<![\w.])(\d*\.?\d+|half(?: of)? an?|(?:{_WORD})(?:(?:[ -]|(?<=hundred) and )(?:{_WORD}))*\b|an?(?= ))"
_UNITS = {
    "feet": "feet|foot|ft",
    "metres": "met(?:re|er)s?|m",
    "steps": "steps?|paces?",
    "inches": "inch(?:es)?",
    "centimetres": "centimet(?:re|er)s?|cm",
    "yards": "yards?",
}
_LENGTH = re.compile(rf"{_NUMBER}( and a half)?(?: more)?[ -]?({'|'.join(_UNITS.values())})\b")
_ANGLE = re.compile(rf"{_NUMBER}(?![ -]*(?:o'?clock|more|{'|'.join(_UNITS.values())})\b)")
_LITTLE = re.compile(r"\b(a (little|bit|tad|touch|smidge|hair|tiny|wee)|slight(ly)?)\b")
_SMALLEST_ANGLE, _TOLERANCE = 5, 0.15


class Range(NamedTuple):
    """What counts as the amount, in metres or radians."""

    least: float
    named: float
    most: float


def distance(text: str, longest: float = math.inf) -> Range | None:
    """Returns the last distance that `text` names, capped at `longest`."""
    if found := _LENGTH.findall(text.lower()):
        number, and_a_half, word = found[-1]
        unit = next(unit for unit, words in _UNITS.items() if re.fullmatch(words, word))
        return _around(min((_value(number) + bool(and_a_half) / 2) * METRES[unit], longest), actions.STRIDE)
    return Range(0.2, 0.6, 1.0) if _LITTLE.search(text.lower()) else None


def angle(text: str) -> Range | None:
    """Returns the last angle that `text` names. A bare number counts as degrees."""
    if degrees := [value for value in map(_value, _ANGLE.findall(text.lower())) if value >= _SMALLEST_ANGLE]:
        return _around(math.radians(degrees[-1]), actions.FAST_TURN)
    return Range(*map(math.radians, (5, 25, 45))) if _LITTLE.search(text.lower()) else None


def _around(amount: float, step: float) -> Range:
    tolerance = max(step, _TOLERANCE * amount)
    return Range(max(amount - tolerance, amount / 2), amount, amount + tolerance)


def _value(number: str) -> float:
    if number[-1].isdigit():
        return float(number)
    if number.startswith("half"):
        return 0.5
    total = 0
    for word in re.findall(_WORD, number):
        is_hundreds = word == "hundred" or (0 < total < 10 and _VALUES[word] >= 20)  # As in "one eighty".
        total = (100 * max(total, 1) if is_hundreds else total) + _VALUES.get(word, 0)
    return total or float(number != "zero")
