"""Process logs in XES (IEEE 1849): a trace is an episode."""

import dataclasses
import io
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import iterparse

from align.errors import InputError
from align.io.columns import Columns, column_key
from align.io.episode import Episode
from align.io.grouping import episodes_of
from align.io.lifecycle import Phase, phase
from align.io.rows import from_records

NAME, CASE, TIME, LIFECYCLE = "concept:name", "case:concept:name", "time:timestamp", "lifecycle:transition"

Attributes = dict[str, str]
Trace = tuple[Attributes, list[Attributes]]  # Its own attributes, and its events'.


def read_xes(data: bytes | str, source: object, columns: Columns) -> list[Episode]:
    """Columns are the events' attributes and, as pm4py names them, the trace's with "case:" in front."""
    try:
        log, traces = _parse(data)
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{source} is not readable XES ({error}); export it again") from None
    traces = _with_defaults(log, _with_loose_events(log, traces, columns))
    records = [case | event for case, events in traces for event in events]
    if not columns.event:
        _classify(records, _classifier(log, "event", records))
    table = from_records(dict(enumerate(records, 1)), f"{source}, event", columns)
    rows = iter(table.rows)
    grouped = [[next(rows) for _ in events] for _, events in traces if events]
    episodes = iter(episodes_of(grouped, [table], listed_in_order=True))
    found = [next(episodes) if events else Episode("", []) for _, events in traces]
    names = (one.name or case[CASE] for one, (case, _) in zip(found, traces, strict=True))
    return [dataclasses.replace(one, name=name) for one, name in zip(found, names, strict=True)]


def _parse(data: bytes | str) -> tuple[Element, list[Trace]]:
    """The log's element, whose traces are emptied to save memory, and those traces."""
    traces: list[Trace] = []
    for _, element in iterparse(io.BytesIO(data) if isinstance(data, bytes) else io.StringIO(data)):
        if _tag(element) == "trace":
            case = {CASE: str(len(traces))} | _attributes(element, "case:")
            traces.append((case, list(map(_attributes, _children(element, "event")))))
            element.clear()
    return element, traces


def _with_loose_events(log: Element, traces: list[Trace], columns: Columns) -> list[Trace]:
    """Adds each event outside any trace to the trace that it names. Events that name none form one episode."""
    loose = list(map(_attributes, _children(log, "event")))
    keys = {column_key(key): key for event in loose for key in event}
    named = [keys[key] for key in columns.keys("episode") if key in keys][:1]
    naming = named if columns.episode else _classifier(log, "trace", loose) or named
    by_name, unnamed = {case[CASE]: events for case, events in traces}, str(len(traces))
    for event in loose:
        name = "+".join(event[key] for key in naming if key in event) or unnamed
        if name not in by_name:
            traces.append(({CASE: name}, by_name.setdefault(name, [])))
        by_name[name].append(event)
    return traces


def _with_defaults(log: Element, traces: list[Trace]) -> list[Trace]:
    defaults: Attributes = {}
    for element in _children(log, "global"):
        defaults |= _attributes(element, "case:" if element.get("scope") == "trace" else "")
    defaults.pop(TIME, None)  # A placeholder such as 1970, which would move the event to the front.
    return [(defaults | case, events) for case, events in traces]


def _classifier(log: Element, scope: str, records: Sequence[Attributes]) -> list[str]:
    """Returns the keys of the first classifier that the records have and that is not only of `org:` attributes."""
    known = {key for record in records for key in record}
    for element in _children(log, "classifier"):
        text = element.get("keys", "")
        keys = [text] if text in known else [key.strip("'") for key in re.findall(r"'[^']*'|\S+", text)]
        keys = [key for key in keys if key in known]
        if element.get("scope", "event") == scope and not all(key.startswith("org:") for key in keys):
            return keys
    return []


def _classify(records: Sequence[Attributes], keys: Sequence[str]) -> None:
    """Names each event by its values of `keys`. Transitions that are not starts, ends and so on are part of a name."""
    phases = {phase(record[LIFECYCLE]) for record in records if record.get(LIFECYCLE, "unknown").lower() != "unknown"}
    if Phase.OTHER not in phases:
        keys = [key for key in keys if key != LIFECYCLE]
    for record in records if keys else ():
        record[NAME] = "+".join(record[key] for key in keys if record.get(key))
        if LIFECYCLE in keys:
            record[LIFECYCLE] = ""


def _attributes(element: Element, prefix: str = "") -> Attributes:
    filled = (child.attrib for child in element if {"key", "value"} <= set(child.attrib))
    return {prefix + attribute["key"]: attribute["value"] for attribute in filled}


def _children(element: Element, tag: str) -> list[Element]:
    return [child for child in element if _tag(child) == tag]


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
