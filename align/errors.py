"""How `align` tells of bad input."""

import warnings


class InputError(ValueError):
    """Input that cannot be used. The message is one line, with the cause and the cure."""


class InputWarning(UserWarning):
    """Input that was used, though perhaps not as its author meant."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def shown(value: object, limit: int = 60) -> str:
    """A user's value as it can stand in a one-line message."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
