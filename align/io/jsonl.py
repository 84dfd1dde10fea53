"""Event logs as JSON, with one episode or one event an object."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from align.errors import InputError, shown, warn
from align.events.plain import spelling
from align.io.columns import Columns, NoLogError, column_key
from align.io.episode import Episode
from align.io.grouping import total
from align.io.numbers import numbers
from align.io.rows import Log, events_of, from_records, name_of

_BETWEEN_VALUES = re.compile(r"[\s,]*")
_EXAMPLE = 'an object like {"episode": 1, "events": ["a", "b"], "return": 1}'

Record = Mapping[str, Any]


def read_jsonl(text: str, source: object, columns: Columns) -> Log | list[Episode]:
    """Reads objects that stand one a line, indented, or in one array; or one object of columns."""
    values, place = list(_values(text, source)), f"{source}, line"
    if len(records := dict(values)) < len(values):
        records, place = dict(enumerate((value for _, value in values), 1)), f"{source}, object"
    for index, (number, record) in enumerate(records.items()):
        if not isinstance(record, dict):
            raise (InputError if index else NoLogError)(f"{place} {number}: expected {_EXAMPLE}")
    if not records:
        return []
    number, first = next(iter(records.items()))
    if len(records) == 1 and (rows := _from_columns(first, columns)):
        return from_records(rows, f"{source}, row", columns)
    if (
        isinstance(_find(first, ["events"]), list)
        and _find(first, columns.keys("event") if columns.event else []) is None
    ):
        return _episodes(records, place, columns, ["events"])
    if not set(map(column_key, first)).intersection(columns.keys("event")):
        raise NoLogError(f"{place} {number}: expected {_EXAMPLE}, or name the key of the events with --event_column")
    if _lists_whole_episodes(list(records.values()), columns):
        return _episodes(records, place, columns, columns.keys("event"))
    return from_records(records, place, columns)


def _find(record: Record, keys: list[str], default: Any = None) -> Any:
    fields = {column_key(name): value for name, value in record.items()}
    return next((fields[key] for key in keys if key in fields), default)


def _from_columns(record: Record, columns: Columns) -> dict[int, Record]:
    """The rows of an object with a list for each column, or a mapping as pandas writes it; or none."""
    table = {name: dict(enumerate(one)) if isinstance(one, list) else one for name, one in record.items()}
    names, events = (_find(table, columns.keys(field)) for field in ("episode", "event"))
    if not all(isinstance(one, dict) for one in (names, events, *table.values())) or names.keys() != events.keys():
        return {}
    return {number: {name: one.get(key) for name, one in table.items()} for number, key in enumerate(names, 1)}


def _lists_whole_episodes(records: list[Record], columns: Columns) -> bool:
    """Returns whether each record's list of events is a whole episode.

    A list is a single event, a tuple, only in a log whose objects have steps or share their episodes.
    """
    if not all(isinstance(_find(record, columns.keys("event")), list) for record in records):
        return False
    names = {spelling(name_of(_find(record, columns.keys("episode"), at))) for at, record in enumerate(records)}
    return len(names) == len(records) and _find(records[0], columns.keys("step")) is None


def _episodes(records: Mapping[int, Record], place: str, columns: Columns, event_keys: list[str]) -> list[Episode]:
    if columns.step:
        raise InputError(f"{place} {min(records)}: --step_column has no effect for whole episodes; leave it out")
    episodes: list[Episode] = []
    first_seen: dict[str, int] = {}
    repeats, without_return = [], []
    for number, record in records.items():
        where = f"{place} {number}"
        if not isinstance(events := _find(record, event_keys), list):
            raise InputError(f"{where}: expected {_EXAMPLE}")
        if "" in events:
            raise InputError(f"{where}: an event is blank; name it, since our output uses a blank for the correction")
        for flag, key in ("episode", columns.episode), ("reward", columns.reward):
            if key and key != "episode" and column_key(key) not in map(column_key, record):
                raise InputError(f"{where}: no key {key!r} in {shown(list(record), 200)}; name it with --{flag}_column")
        name = name_of(_find(record, columns.keys("episode"), len(episodes)))
        if first_seen.setdefault(spelling(name), number) != number:
            repeats.append(f"{where}: episode {shown(name)} has the name of an earlier one")
        if (paid := _find(record, columns.keys("episode_return") + columns.keys("reward"), ...)) is ...:
            without_return.append(where)
            paid = 1
        rewards = paid if isinstance(paid, list) else [paid]
        episode_return = total([value for reward in rewards for value in numbers({where: str(reward)}, ",")], where)
        episodes.append(Episode(name, events_of(events, where), episode_return))
    if 0 < len(without_return) < len(episodes):
        raise InputError(f"{without_return[0]}: the episode has no return, though others do; give one to all or none")
    if repeats:
        warn(f"{repeats[0]}, as do {len(repeats)} in all; each object is an episode of its own")
    return episodes


def _values(text: str, source: object) -> Iterator[tuple[int, Any]]:
    """The file's top-level values, or the items of its one array, each with the line on which it starts."""
    if array := re.fullmatch(r"(\s*)\[(\s*(?:\{.*)?)\]\s*", text, re.DOTALL):
        text = array[1] + array[2]
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (position := _BETWEEN_VALUES.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, position), position
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too long or too deeply nested")
            kind = InputError if end or re.search(r'"events?"\s*:', text) else NoLogError
            raise kind(f"{source}, line {line}: not JSON ({cause}); write one JSON object on each line") from None
        yield line, record
