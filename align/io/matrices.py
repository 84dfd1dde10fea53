"""Scoring matrices as CSV: the events along the top and down the side."""

import os
from collections import Counter
from pathlib import Path

import numpy as np

from align.errors import InputError, shown, warn
from align.io.tables import DELIMITERS, split_rows
from align.io.text import decode, numbers, unguard_cell
from align.scoring import Matrix


def read_matrix(path: str | os.PathLike[str]) -> Matrix:
    """Reads a square table, whose rows may come in any order. NCBI's space-separated layout works too."""
    text = decode(Path(path).read_bytes(), path)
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
    """The delimiter under which a row names the most of the rows below it, and the rows from that one on."""
    best: tuple[int, str, list, int] = (0, "", [], 0)
    for delimiter in f"{DELIMITERS} ":
        try:
            rows = [(line, _trimmed(cells)) for line, cells in split_rows(text, delimiter, path)]
        except InputError:
            continue
        if not any(cells[0] for _, cells in rows):
            rows = [(line, cells[1:]) for line, cells in rows]
        for start, (_, header) in enumerate(rows[:50]):
            labels = {cells[0].casefold() for _, cells in rows[start + 1 :] if len(cells) > 1 and cells[0]}
            named = len(labels.intersection(map(str.casefold, header)))
            if named > best[0]:
                best = named, delimiter, rows[start:], start
    named, delimiter, rows, skipped = best
    if not named:
        raise InputError(f"{path} is not a scoring matrix; name the events in the first row and in the first column")
    if skipped:
        warn(f"{path}: skipped {skipped} line(s) above the header on line {rows[0][0]}")
    return delimiter, rows


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(place for place, cell in enumerate(cells) if cell) + 1]
