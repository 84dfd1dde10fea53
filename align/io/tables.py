"""Event logs as CSV or TSV, one event a row."""

import collections
import csv
import io
import itertools
import math
import re
from collections.abc import Iterator

from align.errors import InputError, shown, warn
from align.io.columns import Columns, NoLogError, column_key
from align.io.lifecycle import with_lifecycle
from align.io.numbers import readings_of
from align.io.rows import Log, Row, composed
from align.plumbing.cells import DELIMITERS, find_header, split_line, trim_after_quotes, unguard_cell

MAX_TITLE_ROWS = 50
_TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt\w*|合計|合计|итого)\b.{0,20}", re.I)
_COMMENT = re.compile(r"#+(\s+\D|.*\w\W*\s\W*\w)")  # This does not match episode names such as "#101" and "# 101".
# Matches a cell of a row of units or types, or of a horizontal rule.
_UNIT = re.compile(
    r"\(\D*\)|\[\D*\]|<.*>|[-\u2013\u2014=_:#]*|units?:?|id|name|label|text|str(ing)?|int(eger)?|number|n/a", re.I
)


def read_table(text: str, source: object, columns: Columns) -> Log:
    """Reads a log with any of the usual delimiters, without its titles, units, comments and totals."""
    lines = text.split("\n")
    start, delimiter = _header(lines, source, columns)
    (_, header), *body = _split_rows("\n" * start + "\n".join(lines[start:]), delimiter, source)
    places = columns.places(header, f"{source}, line {start + 1}")
    _skip_titles(lines[:start], delimiter, body, places, source)
    names = collections.Counter(cells[places["episode"]] for _, cells in body if len(cells) > places["episode"])
    own_keys = {column_key(header[places[field]]) for field in ("episode", "event")}
    keys = {cell: column_key(cell) for cell in {cell for _, cells in body for cell in cells}}
    rows: list[Row] = []
    skipped = []
    for line, cells in body:
        padded = cells + [""] * (len(header) - len(cells))
        named = {field: unguard_cell(padded[place]) for field, place in places.items()}
        row = Row(f"{source}, line", line, **named)._replace(event=composed(named["event"]))
        alone = names[padded[places["episode"]]] <= 1
        if own_keys <= {keys[cell] for cell in cells}:
            if any(column_key(a) != column_key(b) for a, b in itertools.zip_longest(cells, header, fillvalue="")):
                cause = f"a second header differs from that on line {start + 1}"
                raise InputError(f"{row.where}: {cause}; save each table as its own file")
            warn(f"{row.where}: skipped a repeat of the header")
        elif _is_remark(row, next(filter(None, cells)), alone):
            skipped.append(row)
        elif not rows and _is_units(row, alone):
            warn(f"{row.where}: skipped a row of units")
        elif any(cells[len(header) :]) or len(cells) <= max(places["episode"], places["event"]):
            raise InputError(
                f"{row.where}: {len(cells)} cell(s) under a header of {len(header)}; "
                f"quote text that holds {delimiter!r}, and delete lines that are not events"
            )
        else:
            rows.append(row)
    if _sums_the_rest(rows, alone=bool(rows) and names[str(rows[-1].episode)] <= 1):
        skipped.append(rows.pop())
    if skipped:
        warn(f"{skipped[0].where}: skipped a total or a comment, of {len(skipped)} in all")
    if "lifecycle" not in places:
        by_line, others = dict(body), (at for at in range(len(header)) if at not in places.values())
        rows = with_lifecycle(rows, (["".join(by_line[row.number][at : at + 1]) for row in rows] for at in others))
    return Log(rows, delimiter)


def has_header(text: str, columns: Columns) -> bool:
    """Whether a text is meant as a log, by the names of its columns."""
    return _find_header(text.split("\n"), columns) is not None


def _find_header(lines: list[str], columns: Columns) -> tuple[int, str] | None:
    """The index and the delimiter of the first line that names the episode and event columns."""
    filled = list(itertools.islice((index for index, line in enumerate(lines) if line.strip()), MAX_TITLE_ROWS))
    top = [lines[index] for index in filled]
    found = find_header(top, lambda index, delimiter: columns.are_in(split_line(top[index], delimiter)))
    return (filled[found[0]], found[1]) if found else None


def _header(lines: list[str], source: object, columns: Columns) -> tuple[int, str]:
    if found := _find_header(lines, columns):
        return found
    number, first = next((number, line) for number, line in enumerate(lines, 1) if line.strip())
    raise NoLogError(
        f"{source}: no header with the columns {columns.episode or 'episode'!r} and {columns.event or 'event'!r} (line "
        f"{number} is {shown(first)}); add one, or name yours with --episode_column and --event_column"
    )


def _skip_titles(
    above: list[str], delimiter: str, body: list[tuple[int, list[str]]], places: dict[str, int], source: object
) -> None:
    """Warns of title lines above the header. Raises if they are events, as after sorting a file or joining two."""
    if not (titles := {number: line for number, line in enumerate(above, 1) if line.strip(f"{DELIMITERS} ")}):
        return
    place = places["event"]
    events = {cells[place] for _, cells in body if len(cells) > max(place, places["episode"])} - {""}
    for number, line in titles.items():
        cells = [cell.strip() for cell in split_line(line, delimiter)]
        if len(cells) > max(place, places["episode"]) and cells[place] in events and not line.startswith("#"):
            cause = f"an event stands above the header on line {len(above) + 1}"
            raise InputError(f"{source}, line {number}: {cause}; move the header to the top, or delete this line")
    warn(f"{source}: skipped {len(titles)} line(s) above the header on line {len(above) + 1}")


def _split_rows(text: str, delimiter: str, source: object) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank: the line on which it starts, and its stripped cells."""
    tidy = io.StringIO(trim_after_quotes(text, delimiter))
    reader, line = csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f'{source}, line {line}: {error}; close the quote, and write a quote in text as ""') from None


def _is_remark(row: Row, first_cell: str, alone: bool) -> bool:
    """Whether a row is a comment or a total. `alone` says that no other row has its episode."""
    incomplete = row.episode == "" or (row.event == "" and (alone or not row.reward))
    if first_cell.startswith("#"):
        return incomplete or (alone and bool(_COMMENT.match(first_cell)))
    if not _TOTAL.fullmatch(first_cell):
        return False
    is_label = first_cell == row.episode and (row.event == "" or (alone and re.match(r"\d", str(row.event))))
    return incomplete or bool(is_label)


def _is_units(row: Row, alone: bool) -> bool:
    """Whether a row above all events describes the columns. A reward or a step makes it an event."""
    if any(readings_of(cell or "") for cell in (row.step, row.time, row.reward, row.episode_return)):
        return False
    names = (str(row.episode), str(row.event))
    if not any(names):  # An event row with both names blank is still recognised by its date.
        return not re.search(r"\d", row.step + row.time + row.date + row.start)
    return (alone or row.episode == "") and all(map(_UNIT.fullmatch, names))


def _sums_the_rest(rows: list[Row], alone: bool) -> bool:
    """Whether the last row is a total under any name: no event, no step, and the sum of the rewards above it."""
    if not alone or len(rows) < 2 or rows[-1].event != "" or rows[-1].step:
        return False
    paid = [readings_of(row.reward or "0") for row in rows]
    sums = {mark: sum(one.get(mark, math.nan) for one in paid[:-1]) for mark in paid[-1]}
    return any(value and math.isclose(value, sums[mark]) for mark, value in paid[-1].items())
