"""Event logs as CSV or TSV, one event a row."""

import csv
import io
import itertools
from collections.abc import Iterator

from align.errors import InputError, shown, warn
from align.io.episode import Episode
from align.io.rows import Columns, Row, column_key, group_rows
from align.plumbing.cells import DELIMITERS, find_header, split_line, trim_after_quotes, unguard_cell

MAX_TITLE_ROWS = 50


def split_rows(text: str, delimiter: str, source: object) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank: the line on which it starts, and its stripped cells."""
    tidy = trim_after_quotes(text, delimiter)
    reader = csv.reader(io.StringIO(tidy), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f'{source}, line {line}: {error}; close the quote, and write a quote in text as ""') from None


def read_table(text: str, source: object, columns: Columns) -> list[Episode]:
    """Reads a log with any of the usual delimiters, below any title lines."""
    delimiter, header_line = _find_header(text, source, columns)
    lines = text.split("\n")
    if titles := [line for line in lines[: header_line - 1] if line.strip(f"{DELIMITERS} ")]:
        warn(f"{source}: skipped {len(titles)} line(s) above the header on line {header_line}")
    body = split_rows("\n" * (header_line - 1) + "\n".join(lines[header_line - 1 :]), delimiter, source)
    header = [column_key(cell) for cell in next(body)[1]]
    places = columns.places(header, f"{source}, line {header_line}")
    needed = max(places["episode"], places["event"]) + 1
    rows = []
    for line, cells in body:
        keys = [column_key(cell) for cell in cells]
        if {header[places["episode"]], header[places["event"]]} <= set(keys):
            if any(key != named for key, named in itertools.zip_longest(keys, header, fillvalue="")):
                raise InputError(
                    f"{source}, line {line}: a second header differs from that on line {header_line}; "
                    "save each table as its own file"
                )
            warn(f"{source}, line {line}: skipped a repeat of the header")
        elif any(cells[len(header) :]) or len(cells) < needed:
            raise InputError(
                f"{source}, line {line}: {len(cells)} cell(s) under a header of {len(header)}; "
                f"quote text that holds {delimiter!r}, and delete lines that are not events"
            )
        else:
            cells += [""] * (len(header) - len(cells))
            rows.append(Row(line, **{field: unguard_cell(cells[place]) for field, place in places.items()}))
    return group_rows(rows, source, delimiter)


def _find_header(text: str, source: object, columns: Columns) -> tuple[str, int]:
    """The delimiter and the line of the first row that names the episode and event columns."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()][:MAX_TITLE_ROWS]
    wanted = {column_key(columns.episode), column_key(columns.event)}
    texts = [line for _, line in lines]
    if found := find_header(texts, lambda at, mark: wanted <= set(map(column_key, split_line(texts[at], mark)))):
        return found[1], lines[found[0]][0]
    raise InputError(
        f"{source}: no header with the columns {columns.episode!r} and {columns.event!r} (line {lines[0][0]} is "
        f"{shown(lines[0][1])}); add one, or name yours with --episode_column and --event_column"
    )
