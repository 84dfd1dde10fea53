"""Events as plain Python values, whatever container they came in."""

import json
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from align.errors import InputError, shown


def as_events(sequence: Any) -> list[Hashable]:
    """A list of plain Python events, from any sequence or array. The rows of a 2-D array become tuples."""
    if hasattr(sequence, "tolist"):
        sequence = sequence.tolist()
        if isinstance(sequence, list) and sequence and isinstance(sequence[0], list):
            sequence = map(tuple, sequence)
    if not isinstance(sequence, Iterable) and hasattr(sequence, "events"):
        raise InputError(f"expected a sequence of events, not a whole {type(sequence).__name__}; pass its .events")
    if not isinstance(sequence, Iterable) or isinstance(sequence, Mapping | set | frozenset):
        raise InputError(f"an episode must be a sequence of events, not {shown(sequence)}; wrap its events in a list")
    return [_plain(event) for event in sequence]


def as_episodes(demos: Any, what: str = "demonstrations") -> list[list[Hashable]]:
    """One or more lists of plain events."""
    if isinstance(demos, str | bytes | Mapping) or not isinstance(demos, Iterable):
        raise InputError(f"expected a list of event sequences, not a {type(demos).__name__}; align.read reads files")
    if not (episodes := [as_events(demo) for demo in demos]):
        raise InputError(f"there are no {what}; give at least one sequence of events")
    return episodes


def _plain(event: Any) -> Hashable:
    if type(event) in (str, int):
        return event
    if type(event) is tuple:
        return tuple(map(_plain, event))
    if getattr(event, "ndim", None) == 0:
        event = event.item()
    if not isinstance(event, Hashable):
        raise InputError(f"the event {shown(event)} is not hashable; use strings, integers or tuples of them")
    if event != event:
        raise InputError("an event is NaN, which equals nothing; drop missing events or give them a name")
    return event


def in_order(events: Iterable[Any]) -> tuple[Hashable, ...]:
    """Distinct events in an order that does not depend on where they came from."""
    distinct = list(dict.fromkeys(events))
    try:
        return tuple(sorted(distinct))
    except TypeError:
        return tuple(sorted(distinct, key=repr))


def text_of(event: Hashable) -> str:
    """An event as it stands in a table or a picture."""
    return json.dumps(event, ensure_ascii=False, default=str) if isinstance(event, tuple) else str(event)
