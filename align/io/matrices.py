"""Scoring matrices as CSV: the events along the top and down the side."""

import functools
import os
from collections import Counter
from pathlib import Path

import numpy as np

from align.errors import InputError, shown, warn
from align.io.numbers import numbers
from align.plumbing.cells import DELIMITERS, find_header, split_line, unguard_cell
from align.plumbing.text import decode
from align.scoring import Matrix

MAX_TITLE_ROWS = 50


def read_matrix(path: str | os.PathLike[str], encoding: str | None = None) -> Matrix:
    """Reads a square table, whose rows may come in any order. NCBI's space-separated layout works too."""
    text = decode(Path(path).read_bytes(), path, encoding=encoding, flag="--encoding")
    delimiter, ((header_line, header), *body) = _table(text, path)
    labels = [unguard_cell(cells[0]) for _, cells in body]
    # The corner cell may be blank, hold a caption, or be left out.
    events = [unguard_cell(cell) for cell in header[len(header) - len(body[0][1]) + 1 :]]
    if set(events) != set(labels):
        by_case = {label.casefold(): label for label in labels}
        events = [by_case.get(event.casefold(), event) for event in events]
    if len(set(events)) < len(events):
        raise InputError(f"{path}, line {header_line}: an event heads two columns; keep one")
    if odd := sorted(set(events) ^ set(labels)) or list(Counter(labels) - Counter(events)):
        raise InputError(f"{path}, line {header_line}: {shown(odd)} must each head one row and one column")
    for line, cells in body:
        if len(cells) != len(events) + 1:
            raise InputError(f"{path}, line {line}: {len(cells) - 1} scores for {len(events)} events; fill every cell")
    cells_at = {f"{path}, line {line}, cell {at}": cell for line, row in body for at, cell in enumerate(row[1:], 2)}
    scores = np.reshape(numbers(cells_at, delimiter), (len(labels), len(events)))
    try:
        return Matrix(events, scores[[labels.index(event) for event in events]])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _table(text: str, path: object) -> tuple[str, list[tuple[int, list[str]]]]:
    """Returns the delimiter and the rows from the header on. The header is the row that names the most rows below."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(f"{DELIMITERS} ")]

    @functools.cache
    def rows(delimiter: str) -> list[list[str]]:
        table = [_trimmed(split_line(line, delimiter)) for _, line in lines]
        return table if any(cells[0] for cells in table) else [cells[1:] or [""] for cells in table]

    def rows_named(index: int, delimiter: str) -> int:
        labels = {cells[0].casefold() for cells in rows(delimiter)[index + 1 :] if len(cells) > 1 and cells[0]}
        return len(labels.intersection(map(str.casefold, rows(delimiter)[index])) - {"#"})

    if not (found := find_header([line for _, line in lines[:MAX_TITLE_ROWS]], rows_named, f"{DELIMITERS} ")):
        raise InputError(f"{path} is not a scoring matrix; name the events in the first row and in the first column")
    start, delimiter = found
    if titles := [line for _, line in lines[:start] if not line.startswith("#")]:
        warn(f"{path}: skipped {len(titles)} line(s) above the header on line {lines[start][0]}")
    header, *body = [(number, cells) for (number, _), cells in zip(lines, rows(delimiter), strict=True)][start:]
    return delimiter, [header, *(row for row in body if not row[1][0].startswith("#") or row[1][0] in header[1])]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((place for place, cell in enumerate(cells) if cell), default=0) + 1] or [""]
