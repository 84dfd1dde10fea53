"""Reads a table of labelled commands, however a person or a spreadsheet saved it."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from align.plumbing.cells import find_header, split_line, unguard_cell
from align.plumbing.text import decode
from hrl_lang import progress
from hrl_lang.errors import InputError, check_choice

OBJECT = re.compile(r"\{\s*object\s*\}", re.IGNORECASE)
COLOUR = re.compile(r"\{\s*colou?r\s*\}", re.IGNORECASE)
THEN = "_then_"  # Joins the labels of two commands.
_DELIMITERS = "\t,;"
_MAX_TITLE_ROWS = 200


class Phrase(NamedTuple):
    label: str
    text: str


def read(path: Path, labels: Collection[str]) -> list[Phrase]:
    """The `label` and `text` columns. Others are ignored, and a file with just those two needs no header."""
    try:
        lines = decode(path.read_bytes(), path, save_as="TSV").split("\n")
    except InputError as error:
        raise InputError(f"{error}.") from None
    rows = [(number, line) for number, line in enumerate(lines, 1) if line.strip(f"{_DELIMITERS} ")]
    delimiter, header, skipped = _find_header([line for _, line in rows], path, labels)
    if skipped > 1:
        progress.note(f"Warning: {path}: skipped {skipped - 1} line(s) above the header.")
    phrases = []
    for number, line in rows[skipped:]:
        cells = _cells(line, delimiter)
        if list(map(_key, cells)) == header:  # Joined files repeat it.
            continue
        try:
            phrases.append(_parse(cells, header, delimiter, labels))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not phrases:
        raise InputError(f"{path} has no phrases; add rows below its header.")
    return phrases


def _find_header(lines: list[str], path: Path, labels: Collection[str]) -> tuple[str, list[str], int]:
    """The delimiter, the columns' names, and how many lines come before the phrases."""

    def is_first_row(index: int, delimiter: str) -> bool:
        keys = list(map(_key, _cells(lines[index], delimiter)))
        return keys.count("label") == keys.count("text") == 1 or (index == 0 and len(keys) == 2 and keys[0] in labels)

    if not (found := find_header(lines[:_MAX_TITLE_ROWS], is_first_row, _DELIMITERS)):
        raise InputError(f"{path} has no header with one `label` and one `text` column; add one, with a tab between.")
    index, delimiter = found
    keys = list(map(_key, _cells(lines[index], delimiter)))
    return (delimiter, keys, index + 1) if {"label", "text"} <= set(keys) else (delimiter, ["label", "text"], 0)


def _cells(line: str, delimiter: str) -> list[str]:
    """Splits one line into cells. Lines are split separately, so that a stray quote cannot swallow later rows."""
    return list(map(unguard_cell, split_line(line, delimiter)))


def _key(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.lower())


def _parse(cells: list[str], header: list[str], delimiter: str, labels: Collection[str]) -> Phrase:
    if any(cells[len(header) :]):
        raise InputError(f"there are more cells than columns; quote text that holds {delimiter!r}.")
    row = dict(zip(header, cells, strict=False))
    label, text = _key(row.get("label", "")), row.get("text", "").replace("\u00a0", " ")
    if label not in labels:
        check_choice("label", label, [single for single in labels if THEN not in single])
    if not text:
        raise InputError("the text is empty; fill it in or delete the row.")
    if label.endswith("_sensor") and not COLOUR.search(text):
        raise InputError(f"a {label} phrase must say which sensor; write {{colour}} for its colour.")
    if "pick_up" in label and not (OBJECT.search(text) or COLOUR.search(text)):
        raise InputError("a pick_up phrase must say which key; write {object} in its place.")
    return Phrase(label, text)
