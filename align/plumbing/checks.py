"""Checks of a public function's arguments. Each error names the argument, its value and what is expected."""

import difflib
import math
import numbers
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from align.errors import InputError, shown


def check_choice(what: str, value: object, choices: Collection[str], error: type[InputError] = InputError) -> None:
    """Raises unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        close = difflib.get_close_matches(str(value), choices, n=1)
        guess = f" (did you mean {close[0]!r}?)" if close else ""
        raise error(f"Unknown {what} {value!r}{guess}; choose from {', '.join(choices)}.")


def check_count(what: str, value: object, least: int = 1) -> int:
    """`value` as an int, if it is a whole number of at least `least`."""
    number = _scalar(value)
    if not isinstance(number, numbers.Real) or number % 1 or number < least:
        raise InputError(f"{what} must be a whole number of at least {least}, not {shown(value)}.")
    return int(number)  # type: ignore[call-overload]


def check_number(what: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a float, if it is a number from `low` to `high`."""
    number = _scalar(value)
    if not isinstance(number, numbers.Real) or not low <= float(number) <= high:
        bounds = f" from {low:g} to {high:g}" if high < math.inf else f", {low:g} or more" if low > -math.inf else ""
        raise InputError(f"{what} must be a number{bounds}, not {shown(value)}.")
    return float(number)


def check_path(what: str, value: object) -> Path:
    """`value` as a path, with a leading tilde expanded."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{what} must be a path, not {shown(value)}.")
    return Path(os.path.expanduser(value))  # noqa: PTH111  Path's own raises on a name such as "~$log.csv".


def check_type(what: str, value: object, kind: Any, expected: str) -> None:
    """Raises unless `value` is an instance of `kind`, which `expected` puts in words."""
    if not isinstance(value, kind):
        raise InputError(f"{what} must be {expected}, not {shown(value)}.")


def _scalar(value: Any) -> object:
    """NumPy's and JAX's scalars as Python's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value
