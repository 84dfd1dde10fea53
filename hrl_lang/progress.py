"""Progress and notes for people. They go to standard error, which leaves standard output to results."""

import sys
from collections.abc import Sequence

import tqdm


def bar(label: str, total: int, unit: str, done: int = 0) -> tqdm.tqdm:
    # A log file has no use for ten redraws a second.
    interval = 0.2 if sys.stderr.isatty() else 5
    return tqdm.tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        dynamic_ncols=True,
        mininterval=interval,
        maxinterval=10,
        miniters=0,
        position=None if sys.stderr.isatty() else 0,  # A log file needs no escape codes to stack the bars.
    )


def note(message: str) -> None:
    tqdm.tqdm.write(message, file=sys.stderr)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Returns a line for each row, with the cells padded into columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def printable(text: str) -> str:
    """Returns `text`, escaped if it has control characters that a terminal would act on."""
    return text if text.isprintable() else repr(text)
