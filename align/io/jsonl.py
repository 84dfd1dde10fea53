"""Event logs as JSON lines, one episode or one event a line."""

import json
import re
from collections.abc import Hashable, Iterator
from typing import Any

from align.errors import InputError, shown, warn
from align.io.episode import Episode
from align.io.numbers import numbers
from align.io.rows import Columns, Row, column_key, group_rows, total
from align.io.values import event_from_json

_BETWEEN_VALUES = re.compile(r"[\s,]*")
_ABSENT = object()


def read_jsonl(text: str, source: object, columns: Columns) -> list[Episode]:
    """Reads objects that stand one a line, indented, or in one array."""
    records = list(_records(text, source))
    keys = set(map(column_key, records[0][1])) if records and isinstance(records[0][1], dict) else set()
    if "events" in keys or column_key(columns.event) not in keys:
        return _episodes(records, source, columns)
    if len(dict(records)) < len(records):
        raise InputError(f"{source}: several events stand on one line; write one JSON object a line")
    return group_rows([_row(line, record, source, columns) for line, record in records], source, ",")


def _row(line: int, record: Any, source: object, columns: Columns) -> Row:
    where = f"{source}, line {line}"
    record = record if isinstance(record, dict) else {}
    values = ["" if value is None else value for value in record.values()]
    cells = {field: values[place] for field, place in columns.places(list(record), where).items()}
    name, (event,) = _name(cells.pop("episode")), _events([cells.pop("event")], where)
    return Row(line, name, event, **{field: str(cell) for field, cell in cells.items()})


def _name(value: Any) -> str | int:
    return value if isinstance(value, str | int) else json.dumps(value, ensure_ascii=False)


def _events(values: list[Any], where: str) -> list[Hashable]:
    try:
        return list(map(event_from_json, values))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: {error}; give it a name") from None


def _episodes(records: list[tuple[int, Any]], source: object, columns: Columns) -> list[Episode]:
    episodes: list[Episode] = []
    first_seen: dict[object, int] = {}
    without_return = []
    return_keys = [column_key(columns.reward)] if columns.reward else ["return", "reward", "rewards"]
    for line, record in records:
        where = f"{source}, line {line}"
        fields = {column_key(key): value for key, value in record.items()} if isinstance(record, dict) else {}
        if not isinstance(fields.get("events"), list):
            raise InputError(f'{where}: expected an object like {{"episode": 1, "events": ["a", "b"], "return": 1}}')
        if "" in fields["events"]:
            raise InputError(f"{where}: an event is blank, which in our output marks the correction; give it a name")
        for flag, key in ("episode", columns.episode), ("reward", columns.reward):
            if key and key != "episode" and column_key(key) not in fields:
                raise InputError(f"{where}: no key {key!r} in {shown(list(fields), 200)}; name it with --{flag}_column")
        name = _name(fields.get(column_key(columns.episode), len(episodes)))
        if name in first_seen:
            warn(f"{where}: episode {shown(name)} is also on line {first_seen[name]}; kept both, as two episodes")
        first_seen.setdefault(name, line)
        if (paid := next((fields[key] for key in return_keys if key in fields), _ABSENT)) is _ABSENT:
            without_return.append(line)
            paid = 1
        rewards = paid if isinstance(paid, list) else [paid]
        episode_return = total([value for reward in rewards for value in numbers({where: str(reward)}, ",")], where)
        episodes.append(Episode(name, _events(fields["events"], where), episode_return))
    if 0 < len(without_return) < len(episodes):
        warn(f"{source}: {len(without_return)} episode(s), first on line {without_return[0]}, have no return; used 1")
    return episodes


def _records(text: str, source: object) -> Iterator[tuple[int, Any]]:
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
            raise InputError(f"{source}, line {line}: not JSON ({cause}); write one JSON object a line") from None
        yield line, record
