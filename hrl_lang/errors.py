"""The error that a user can cure."""

import difflib
import errno
import numbers
from collections.abc import Collection

from align.errors import InputError as InputError  # One class, so that one `except` serves both packages.

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Raises unless `value` is one of `choices`."""
    if value not in list(choices):
        close = difflib.get_close_matches(str(value), choices, n=1)
        guess = f" (did you mean {close[0]!r}?)" if close else ""
        raise InputError(f"Unknown {what} {value!r}{guess}; choose from {', '.join(choices)}.")


def check_count(what: str, value: object, least: int = 1) -> int:
    """`value` as an int, if it is a whole number of at least `least`."""
    if not isinstance(value, numbers.Real) or value % 1 or value < least:
        raise InputError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(float(value))
