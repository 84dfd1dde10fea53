"""Numbers as people write them, with a decimal point or a decimal comma."""

import contextlib
import functools
import math
import re
from collections.abc import Mapping

import babel
from babel.numbers import parse_decimal

from align.errors import InputError, shown

_LOCALES = {".": babel.Locale("en"), ",": babel.Locale("de")}  # By their decimal marks.
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f](?=\d{3}(?!\d))")


def numbers(cells: Mapping[str, str], delimiter: str) -> list[float]:
    """Reads one column's cells, keyed by where each stands.

    The other cells settle whether `1,234` has decimals or thousands; where they cannot, that is an error.
    """
    readings = {cell: readings_of(cell) for cell in set(cells.values())}
    settled = {mark for found in readings.values() if len(found) == 1 for mark in found}
    mark = next(iter(settled)) if len(settled) == 1 else "," if delimiter == ";" else "."
    for where, cell in cells.items():
        if not readings[cell]:
            raise InputError(f"{where}: {shown(cell)} is not a finite number; write one such as 1 or -0.5")
        if len(set(readings[cell].values())) > 1 and len(settled) != 1 and mark not in cell:
            raise InputError(f"{where}: {cell} may have decimals or thousands; write it without a thousands mark")
    values = {cell: found.get(mark, next(iter(found.values()))) for cell, found in readings.items()}
    return [values[cell] for cell in cells.values()]


@functools.lru_cache(maxsize=4096)
def readings_of(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a finite number."""
    text = _SPACED_THOUSANDS.sub("", cell.strip().replace("\u2212", "-").removeprefix("+"))
    text = re.sub(r"^\((\d.*)\)$", r"-\1", text)  # Accountants write negative numbers in parentheses.
    found = {}
    for mark, locale in _LOCALES.items():
        with contextlib.suppress(ValueError, ArithmeticError):
            # Python would read 1_2 as 12, and the library would spell out 1.0e999999 to check its thousands.
            if not re.search(r"_|[eE][+-]?\d{4}", text):
                found[mark] = float(parse_decimal(text, locale, strict=True))
    return {mark: value for mark, value in found.items() if math.isfinite(value)}
