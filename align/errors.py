"""The error and the warning with which `align` reports bad input."""

import warnings


class InputError(ValueError):
    """Input that cannot be used. The message is one line that gives the cause and the fix."""


class InputWarning(UserWarning):
    """Input that was used, though perhaps not as its author meant."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def shown(value: object, limit: int = 60) -> str:
    """Returns the `repr` of a user's value, shortened to fit in a one-line message."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
