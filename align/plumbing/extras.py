"""Libraries that are installed only on request."""

import contextlib
from collections.abc import Iterator

from align.errors import InputError


class MissingExtraError(InputError, ModuleNotFoundError):
    """A library is absent, and the message has the command that installs it."""


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Surrounds the imports of what `extra` installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        cure = f'run `pip install ".[{extra}]"` in the clone of hrl-lang'
        raise MissingExtraError(f"{error.name or extra} is not installed; {cure}") from error
