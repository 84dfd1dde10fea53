"""Process logs in XES (IEEE 1849): a trace is an episode."""

import dataclasses
import io
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import iterparse

from align.errors import InputError
from align.io.columns import Columns
from align.io.episode import Episode
from align.io.grouping import episodes_of
from align.io.rows import from_records

Attributes = dict[str, str]


def read_xes(data: bytes, source: object, columns: Columns) -> list[Episode]:
    """Columns are the events' attributes and, as pm4py names them, the trace's with "case:" in front."""
    try:
        traces = list(_traces(data))
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{source} is not readable XES ({error}); export it again") from None
    records = dict(enumerate((case | event for case, events in traces for event in events), 1))
    log = from_records(records, f"{source}, event", columns)
    rows = iter(log.rows)
    grouped = [[next(rows) for _ in events] for _, events in traces if events]
    episodes = iter(episodes_of(grouped, [log], listed_in_order=True))
    found = [next(episodes) if events else Episode("", []) for _, events in traces]
    names = (one.name or case["case:concept:name"] for one, (case, _) in zip(found, traces, strict=True))
    return [dataclasses.replace(one, name=name) for one, name in zip(found, names, strict=True)]


def _traces(data: bytes) -> Iterator[tuple[Attributes, list[Attributes]]]:
    traces = (element for _, element in iterparse(io.BytesIO(data)) if _tag(element) == "trace")
    for number, trace in enumerate(traces):
        case = {f"case:{key}": value for key, value in ({"concept:name": str(number)} | _attributes(trace)).items()}
        yield case, [_attributes(child) for child in trace if _tag(child) == "event"]
        trace.clear()


def _attributes(element: Element) -> Attributes:
    return {child.attrib["key"]: child.attrib["value"] for child in element if {"key", "value"} <= set(child.attrib)}


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
