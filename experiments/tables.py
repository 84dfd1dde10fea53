"""Raw results as CSV, and tables for the manual."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import filelock

from hrl_lang import files

Row = Mapping[str, object]


def read_rows(path: Path, **wanted: object) -> list[dict[str, str]]:
    """The rows that have the `wanted` values; none if there is no such table yet."""
    if not path.exists():
        return []
    with files.reading(path), path.open(newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if _has(row, wanted)]


def write_rows(path: str | Path | None, rows: Sequence[Row], columns: Sequence[str] = ()) -> None:
    """Replaces the CSV file, if one was asked for. The columns are by default those of the first row."""
    if path:
        text = io.StringIO()
        writer = csv.DictWriter(text, columns or list(rows[0]), extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        files.write_bytes(Path(path), text.getvalue().encode())


def replace_rows(path: Path, owner: Row, rows: Sequence[Row], columns: Sequence[str]) -> None:
    """Puts `rows` in the place of those that have the values of `owner`. Several jobs may do so at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):
        merged: list[Row] = [row for row in read_rows(path) if not _has(row, owner)]
        merged += [{**owner, **row} for row in rows]
        write_rows(path, sorted(merged, key=lambda row: [str(row[name]) for name in owner]), columns)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _has(row: Mapping[str, str], wanted: Row) -> bool:
    return all(row[name] == str(value) for name, value in wanted.items())
