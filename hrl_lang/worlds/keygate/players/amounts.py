"""How far to walk or to turn, as people say it. The Solver counts it in steps."""

import functools
import math
import random
from typing import NamedTuple

from hrl_lang.worlds.keygate import actions

MOST_STEPS = 24  # Six metres, or a full circle.
DEGREES_PER_STEP = round(math.degrees(actions.FAST_TURN))
METRES = {"feet": 0.3048, "metres": 1.0, "steps": 0.5, "inches": 0.0254, "centimetres": 0.01, "yards": 0.9144}
ONES = [
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
]
TENS = ["", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]

# For each unit: its weight, how it is written for one and for more, and the numbers that go with it.
_LENGTHS: dict[str, tuple[int, str, str, list[float]]] = {
    "feet": (8, "foot|foot|ft|feet", "feet|feet|feet|ft|foot", [0.5, 1.5, 2.5, *range(1, 11), *range(1, 21), 1, 2, 3]),
    "metres": (5, "metre|meter|m", "metres|meters|m", [0.25, 0.5, 0.5, 0.75, 1, 1, 1.5, 2, 2, 2.5, 3, 3, 4, 5, 6]),
    "steps": (4, "step|pace", "steps|steps|paces", [1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 10]),
    "inches": (1, "inch", "inches", [3, 6, 8, 10, 12, 18, 20, 24, 30, 36]),
    "centimetres": (1, "cm", "cm|centimetres|centimeters", [10, 20, 25, 30, 40, 50, 60, 75, 80, 100, 150, 200]),
    "yards": (1, "yard", "yards", [1, 2, 3, 4, 5, 6]),
}
_ANGLES = [*range(5, 95, 5), *range(100, 190, 10), 135, 225, 270, 360, *[15, 30, 45, 45, 60, 90, 90, 180, 180] * 2]
_VAGUE_NUMBERS = {0.5: "half a|half of a", 1: "a|a single", 2: "a couple of|a couple", 3: "a few", 4: "several"}
_TURNS = {45: "an eighth of a turn", 90: "a quarter( turn| of a turn| circle|)|a right angle"}
_TURNS |= {180: "half( a| of a|) (turn|circle|rotation)|halfway (round|around)", 360: "a (full|whole) (turn|circle)"}
LITTLE = "a (bit|bit|little|little|little bit|tad|touch|smidge|hair|tiny bit|wee bit|notch)( more| further||)|slightly"
LITTLE_WALK, LITTLE_TURN = 3, 2  # In steps.


class Amount(NamedTuple):
    steps: int
    pattern: str  # The ways to say it.


def distance(rng: random.Random) -> Amount:
    if rng.random() < 0.15:
        return Amount(LITTLE_WALK, LITTLE)
    (unit,) = rng.choices(list(_LENGTHS), [weight for weight, *_ in _LENGTHS.values()])
    _, one, more, values = _LENGTHS[unit]
    value = rng.choice(values)
    steps = min(max(1, round(value * METRES[unit] / actions.STRIDE)), MOST_STEPS)
    if value in _VAGUE_NUMBERS and rng.random() < 0.25:
        return Amount(steps, f"({_VAGUE_NUMBERS[value]}) ({one if value <= 1 else more})")
    return Amount(
        steps, f"({_number(value)}) (more |||||||||)({one if value == 1 else more})|" * 9 + f"{value:g}({more})"
    )


def angle(rng: random.Random) -> Amount:
    if rng.random() < 0.15:
        return Amount(LITTLE_TURN, LITTLE)
    degrees = rng.choice(_ANGLES)
    steps = max(1, round(degrees / DEGREES_PER_STEP))
    if degrees in _TURNS and rng.random() < 0.2:
        return Amount(steps, _TURNS[degrees])
    return Amount(steps, f"({_number(degrees)})( degrees| degrees| degrees| degree| deg|°||)")


@functools.cache
def _number(value: float) -> str:
    """Returns a pattern that spells `value` in digits or in words."""
    whole, fraction = divmod(value, 1)
    if fraction == 0.5:
        return f"{value:g}|{ONES[int(whole)]} and a half" if whole else f"{value:g}|.5|point five"
    return f"{value:g}" if fraction else f"{value:g}|{_words(int(whole))}"


def _words(number: int) -> str:
    hundreds, rest = divmod(number, 100)
    if hundreds:
        start = "(a|one) hundred" if hundreds == 1 else f"{ONES[hundreds]} hundred"
        return f"({start} (and |)|{ONES[hundreds]}( |-)){_words(rest)}" if rest else start
    tens, ones = divmod(number, 10)
    return ONES[number] if tens < 2 else TENS[tens] + (f"( | |-){ONES[ones]}" if ones else "")
