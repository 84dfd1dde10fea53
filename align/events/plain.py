"""Events as plain Python values, whatever container they came in."""

import json
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from align.errors import InputError, shown


def as_events(sequence: Any) -> list[Hashable]:
    """A list of plain Python events, from any sequence or array. The rows of a 2-D array become tuples."""
    if hasattr(sequence, "tolist"):
        sequence = sequence.tolist()
        if isinstance(sequence, list) and sequence and isinstance(sequence[0], list):
            sequence = map(tuple, sequence)
    if not isinstance(sequence, Iterable) and hasattr(sequence, "events"):
        raise InputError(f"expected a sequence of events, not a whole {type(sequence).__name__}; pass its .events")
    if (
        not isinstance(sequence, Iterable)
        or isinstance(sequence, Mapping | set | frozenset)
        or hasattr(sequence, "columns")
    ):
        raise InputError(f"an episode must be a sequence of events, not {shown(sequence)}; wrap its events in a list")
    return [_plain(event) for event in sequence]


def as_list(sequences: Any, what: str) -> list[Any]:
    """The items of any ordered collection of episodes."""
    is_table = hasattr(sequences, "columns")  # It would give the names of its columns.
    if is_table or isinstance(sequences, str | bytes | Mapping) or not _is_iterable(sequences):
        found = type(sequences).__name__
        raise InputError(f"{what} must be a list of event sequences, not a {found}; align.read reads files and tables")
    return list(sequences)


def as_episodes(demos: Any, what: str = "demonstrations", letters: bool = False) -> list[list[Hashable]]:
    """One or more lists of plain events. A string is a sequence of events only where `letters` are expected."""
    if not (given := as_list(demos, what)):
        raise InputError(f"there are no {what}; give at least one sequence of events")
    for text in (one for one in given if isinstance(one, str | bytes) and not letters):
        raise InputError(
            f"{shown(text)} would be read letter by letter; give a list of lists, such as [[{shown(text)}, ...]], "
            "or list(text) for its letters"
        )
    return [as_events(demo) for demo in given]


def check_array(what: str, values: Any) -> np.ndarray:
    """`values` as an array of floats."""
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be an array of numbers, not {shown(values)}") from None


def _is_iterable(value: Any) -> bool:
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def _plain(event: Any) -> Hashable:
    if type(event) in (str, int):
        return event
    if type(event) is tuple:
        return tuple(map(_plain, event))
    if getattr(event, "ndim", None) == 0:
        event = event.item()
    if not isinstance(event, Hashable):
        raise InputError(f"the event {shown(event)} is not hashable; use strings, integers or tuples of them")
    if type(event).__name__ == "NAType" or event != event:  # The first is pandas' missing value.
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


def spelling(event: Hashable) -> str:
    """Returns a text for comparing events across files. 7, "7" and "7.0" match, as do both encodings of an accent."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFC", text_of(event)))
