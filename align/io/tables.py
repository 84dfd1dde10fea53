"""Event logs as CSV or TSV, one event a row."""

import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from align.errors import InputError, shown, warn
from align.io.episode import Episode
from align.io.text import numbers, unguard_cell

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 50


@dataclasses.dataclass(frozen=True)
class Columns:
    """The names of a log's columns. `step` and `reward` may be absent unless they are named here."""

    episode: str = "episode"
    event: str = "event"
    step: str | None = None
    reward: str | None = None


class _Row(NamedTuple):
    line: int
    episode: str
    event: str
    step: str = ""
    reward: str = ""
    episode_return: str = ""


def split_rows(text: str, delimiter: str, source: object) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank: the line on which it starts, and its stripped cells."""
    # Strict parsing catches a quote that is never closed, but would also refuse harmless spaces after a closed one.
    tidy = re.sub(rf'(?<=[^"\s{re.escape(delimiter)}]") +(?=[{re.escape(delimiter)}\n]|$)', "", text)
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
    """Groups rows into episodes, in order of first appearance, each sorted by its steps."""
    delimiter, rows = _read_rows(text, source, columns)

    def column(field: str) -> dict[int, float]:
        cells = {row.line: cell for row in rows if (cell := getattr(row, field))}
        values = numbers({f"{source}, line {line}": cell for line, cell in cells.items()}, delimiter)
        return dict(zip(cells, values, strict=True))

    rewards, returns = column("reward"), column("episode_return")
    steps = _times(rows, source) or column("step")
    grouped: dict[str, list[_Row]] = {}
    for row in rows:
        if not row.episode:
            raise InputError(f"{source}, line {row.line}: the episode is blank; fill it in on every row")
        grouped.setdefault(row.episode, []).append(row)

    episodes = []
    for name, own in grouped.items():
        own = _in_step_order(own, steps, source) if steps else own
        for row in own:
            # An episode's last row may carry a reward alone, as the correction does in our own output.
            if not row.event and (row is not own[-1] or not (row.reward or row.episode_return or len(own) == 1)):
                raise InputError(f"{source}, line {row.line}: the event is blank; fill it in or delete the row")
        stated = {returns[row.line]: row.line for row in own if row.line in returns}
        if len(stated) > 1 or (returns and not stated):
            raise InputError(f"{source}, line {max(stated.values(), default=own[0].line)}: episode {shown(name)} has {len(stated)} returns; give it one, or name the column reward to have it summed")
        total = sum(rewards.get(row.line, 0.0) for row in own) if rewards else 1.0
        episodes.append(Episode(name, [row.event for row in own if row.event], next(iter(stated), total)))
    return episodes


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.casefold()).strip(" #")


def _read_rows(text: str, source: object, columns: Columns) -> tuple[str, list[_Row]]:
    delimiter, header_line = _find_header(text, source, columns)
    lines = text.split("\n")
    if titles := [line for line in lines[: header_line - 1] if line.strip(f"{DELIMITERS} ")]:
        warn(f"{source}: skipped {len(titles)} line(s) above the header on line {header_line}")
    body = split_rows("\n" * (header_line - 1) + "\n".join(lines[header_line - 1 :]), delimiter, source)
    header = [_key(cell) for cell in next(body)[1]]
    places = _places(header, columns, f"{source}, line {header_line}")
    needed = max(places["episode"], places["event"]) + 1
    rows = []
    for line, cells in body:
        if [_key(cell) for cell in cells[:needed]] == header[:needed]:
            warn(f"{source}, line {line}: skipped a repeat of the header")
        elif any(cells[len(header) :]) or len(cells) < needed:
            raise InputError(
                f"{source}, line {line}: {len(cells)} cell(s) under a header of {len(header)}; "
                f"quote text that holds {delimiter!r}, and delete lines that are not events"
            )
        else:
            cells += [""] * (len(header) - len(cells))
            rows.append(_Row(line, **{field: unguard_cell(cells[place]) for field, place in places.items()}))
    return delimiter, rows


def _find_header(text: str, source: object, columns: Columns) -> tuple[str, int]:
    """The delimiter and the line of the first row that names the episode and event columns."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()][:MAX_TITLE_ROWS]
    for (number, line), delimiter in itertools.product(lines, DELIMITERS):
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
        if {_key(columns.episode), _key(columns.event)} <= set(map(_key, cells)):
            return delimiter, number
    raise InputError(
        f"{source}: no header with the columns {columns.episode!r} and {columns.event!r} (line {lines[0][0]} is "
        f"{shown(lines[0][1])}); add one, or name yours with --episode_column and --event_column"
    )


def _places(header: Sequence[str], columns: Columns, where: str) -> dict[str, int]:
    names = {"episode": columns.episode, "event": columns.event, "step": columns.step, "reward": columns.reward}
    taken = {_key(name) for name in names.values() if name}
    usual = {"step": "step", "reward": "reward"} | ({} if columns.reward else {"episode_return": "return"})
    places = {}
    for field in _Row._fields[1:]:
        if name := names.get(field):
            if _key(name) not in header:
                raise InputError(f"{where}: no column {name!r} among {shown(header, 200)}; check --{field}_column")
        elif (name := usual.get(field)) is None or name not in header or name in taken:
            continue
        if header.count(_key(name)) > 1:
            raise InputError(f"{where}: two columns are named {name!r}; rename one")
        places[field] = header.index(_key(name))
    return places


def _times(rows: Sequence[_Row], source: object) -> dict[int, float]:
    """The steps as seconds, if they are ISO 8601 times."""
    stamped = [row for row in rows if row.step]
    if not stamped or not re.match(r"\d+[-/:]\d|\d+\.\d+\.\d{4}", stamped[0].step):
        return {}
    seconds = {}
    for row in stamped:
        try:
            time = datetime.fromisoformat(f"2000-01-01 {row.step}" if row.step[2:3] == ":" else row.step)
        except ValueError:
            cure = "write steps as numbers, or as times like 2024-01-31 09:30:00"
            raise InputError(f"{source}, line {row.line}: cannot order by {shown(row.step)}; {cure}") from None
        seconds[row.line] = (time - datetime(2000, 1, 1, tzinfo=time.tzinfo and UTC)).total_seconds()
    return seconds


def _in_step_order(rows: list[_Row], steps: dict[int, float], source: object) -> list[_Row]:
    for row in rows:
        if row.line not in steps and row.event:
            raise InputError(f"{source}, line {row.line}: the step is blank; fill it in on every row, or on none")
    ordered = sorted(rows, key=lambda row: steps.get(row.line, float("inf")))
    for a, b in itertools.pairwise(ordered):
        if steps.get(a.line) == steps.get(b.line):
            tie = f"{source}, lines {a.line} and {b.line}: episode {shown(a.episode)} has step {a.step} twice"
            if ordered != rows:
                raise InputError(f"{tie} and is not sorted, so its order is unclear; give each row its own step")
            warn(f"{tie}; kept the file's order")
            break
    return ordered
