"""The rows of a log with one event a row, whether they came from CSV, JSON, XES or a pandas table."""

import json
import math
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from align.errors import InputError
from align.io.columns import Columns, column_key
from align.io.lifecycle import with_lifecycle
from align.io.values import event_from_json


class Row(NamedTuple):
    """A row's cells. A blank one is ""; `reward` is None where there is no such column."""

    place: str  # Such as "log.csv, line".
    number: int
    episode: str | int
    event: Hashable
    step: str = ""
    time: str = ""
    date: str = ""
    start: str = ""
    reward: str | None = None
    episode_return: str = ""
    lifecycle: str = ""

    @property
    def where(self) -> str:
        return f"{self.place} {self.number}"


class Log(NamedTuple):
    """One file's rows, and its delimiter, which hints at its decimal mark."""

    rows: list[Row]
    delimiter: str = ","


def from_records(records: Mapping[int, Mapping[str, Any]], place: str, columns: Columns) -> Log:
    """Builds a log from mappings, which are keyed by their row numbers. A missing value becomes blank."""
    if not records:
        return Log([])
    names = dict.fromkeys(name for record in records.values() for name in record)
    keys = {name: column_key(name) for name in names}
    header = list({key: name for name, key in keys.items()}.values())
    places = columns.places(header, f"{place} {next(iter(records))}")
    rows = []
    for number, record in records.items():
        values = {keys[name]: value for name, value in record.items() if value is not None}
        cells = {field: values.get(keys[header[at]], "") for field, at in places.items()}
        name, (event,) = name_of(cells.pop("episode")), events_of([cells.pop("event")], f"{place} {number}")
        rows.append(Row(place, number, name, event, **{field: str(cell).strip() for field, cell in cells.items()}))
    if "lifecycle" not in places:
        others = (name for at, name in enumerate(header) if at not in places.values())
        rows = with_lifecycle(rows, ([_text(record.get(name)) for record in records.values()] for name in others))
    return Log(rows)


def _text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


def name_of(value: Any) -> str | int:
    """An episode's name, from any JSON value."""
    if isinstance(value, float) and (value.is_integer() or not math.isfinite(value)):
        return int(value) if value.is_integer() else ""
    return value if isinstance(value, str | int) else json.dumps(value, ensure_ascii=False, default=str)


def events_of(values: Sequence[Any], where: str) -> list[Hashable]:
    try:
        return [composed(event_from_json(value)) for value in values]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: {error}; give it a name") from None


def composed(event: Hashable) -> Hashable:
    """Normalises an event's text to Unicode NFC, since macOS and Windows encode accents differently."""
    if isinstance(event, tuple):
        return tuple(map(composed, event))
    return unicodedata.normalize("NFC", event) if isinstance(event, str) else event
