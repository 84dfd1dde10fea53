"""The cells of CSV and TSV files: splitting lines, and guarding cells from a spreadsheet's formulas."""

import csv
import itertools
import re
from collections.abc import Callable, Sequence

DELIMITERS = ",;\t|"
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")


def split_line(line: str, delimiter: str) -> list[str]:
    """One line's stripped cells. A quote that is never closed is only a character."""
    tidy = trim_after_quotes(line.strip(" "), delimiter)
    try:
        cells = next(csv.reader([tidy], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def trim_after_quotes(text: str, delimiter: str) -> str:
    """Removes spaces after closing quotes. Strict parsing, which detects unclosed quotes, would reject them."""
    return re.sub(rf'(?<=[^"\s{re.escape(delimiter)}]") +(?=[{re.escape(delimiter)}\n]|$)', "", text)


def find_header(
    lines: Sequence[str], rate: Callable[[int, str], float], delimiters: str = DELIMITERS
) -> tuple[int, str] | None:
    """The first line and delimiter that `rate(index, delimiter)` rates highest, or None if it rates them all 0.

    The delimiter is the one under which the reader finds its columns. `csv.Sniffer` goes by counts of characters,
    which titles, decimal commas and short rows mislead.
    """
    candidates = itertools.product(range(len(lines)), delimiters)
    best = max(candidates, key=lambda candidate: rate(*candidate), default=None)
    return best if best and rate(*best) else None


def guard_cell(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard_cell(text: str) -> str:
    """Undoes `guard_cell`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
