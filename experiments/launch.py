"""What the launchers share."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from absl import app, flags, logging

from hrl_lang.errors import InputError

IMAGES = Path(__file__).parents[1] / "docs" / "images"
RESULTS = Path(__file__).parent / "results"

Number = TypeVar("Number", int, float)


def numbers(name: str, kind: Callable[[str], Number]) -> list[Number]:
    """The value of a list flag."""
    texts = getattr(flags.FLAGS, name)
    try:
        return [kind(text) for text in texts]
    except ValueError:
        raise InputError(f"--{name} takes numbers with commas between, not {','.join(texts)}.") from None


def run(main: Callable[[list[str]], None]) -> None:
    """`app.run`, with one line for a mistake."""
    logging.set_verbosity(logging.WARNING)  # Orbax writes a page for every checkpoint.
    try:
        app.run(main)
    except (InputError, OSError) as error:
        sys.exit(str(error))
