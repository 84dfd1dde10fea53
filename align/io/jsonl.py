"""Event logs as JSON lines, one episode a line."""

import json
import re
from collections.abc import Hashable, Iterator
from typing import Any

from align.errors import InputError, shown, warn
from align.io.episode import Episode
from align.io.text import numbers

_BETWEEN_VALUES = re.compile(r"[\s,]*")


def event_from_json(value: Any) -> Hashable:
    """Strings and integers are themselves, and lists are tuples."""
    if isinstance(value, list):
        return tuple(map(event_from_json, value))
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, str | int):
        raise InputError(f"the event {shown(value)} is not a string, an integer or a list of them; give it a name")
    return value


def read_jsonl(text: str, source: object) -> list[Episode]:
    """Reads objects with `events` and optionally `episode` and `return`: one a line, indented, or in one array."""
    episodes: list[Episode] = []
    first_seen: dict[object, int] = {}
    without_return = []
    for line, record in _records(text, source):
        where = f"{source}, line {line}"
        fields = {key.strip().casefold(): value for key, value in record.items()} if isinstance(record, dict) else {}
        if not isinstance(fields.get("events"), list):
            raise InputError(f'{where}: expected an object like {{"episode": 1, "events": ["a", "b"], "return": 1}}')
        name = fields.get("episode", len(episodes))
        name = name if isinstance(name, str | int) else json.dumps(name, ensure_ascii=False)
        if name in first_seen:
            warn(f"{where}: episode {shown(name)} is also on line {first_seen[name]}; kept both, as two episodes")
        first_seen.setdefault(name, line)
        if "return" not in fields:
            without_return.append(line)
        (episode_return,) = numbers({f"{where}, return": str(fields.get("return", 1))}, ",")
        try:
            episodes.append(Episode(name, list(map(event_from_json, fields["events"])), episode_return))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    if 0 < len(without_return) < len(episodes):
        warn(f"{source}: {len(without_return)} episode(s), first on line {without_return[0]}, have no return; used 1")
    return episodes


def _records(text: str, source: object) -> Iterator[tuple[int, Any]]:
    """The file's top-level values, or the items of its one array, each with the line on which it starts."""
    if array := re.fullmatch(r"(\s*)\[(.*)\]\s*", text, re.DOTALL):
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
