"""Logs in which an activity has a row for each transition, such as its start and its end, and is one event."""

import collections
import enum
import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from align.io.columns import column_key

if TYPE_CHECKING:
    from align.io.rows import Row


class Phase(enum.IntEnum):
    """The phase of an activity. The highest phase that the log has for it, from `SCHEDULED` up, is its event."""

    WITHDRAWN = enum.auto()  # Before it started.
    ABORTED = enum.auto()
    PASSING = enum.auto()
    SCHEDULED = enum.auto()
    STARTED = enum.auto()
    OTHER = enum.auto()
    ENDED = enum.auto()


_NAMES = {
    Phase.WITHDRAWN: "withdraw withdrawn autoskip manualskip skip skipped",
    Phase.ABORTED: "ateabort piabort abort aborted abortactivity abortcase cancel cancelled canceled",
    Phase.PASSING: "assign reassign suspend suspended resume resumed pause paused",
    Phase.SCHEDULED: "schedule scheduled",
    Phase.STARTED: "start started begin began begun",
    Phase.ENDED: "complete completed end ended finish finished done stop stopped",
}
_PHASES = {name: phase for phase, names in _NAMES.items() for name in names.split()}
_CANCELLING = {Phase.SCHEDULED: (Phase.WITHDRAWN, Phase.ABORTED), Phase.STARTED: (Phase.ABORTED,)}


@functools.lru_cache(1024)
def phase(transition: str) -> Phase:
    return _PHASES.get(column_key(transition), Phase.OTHER)


def is_lifecycle(rows: Sequence["Row"], cells: Sequence[str]) -> bool:
    """Whether, by a column's cells, most activities that start also end or abort in the same episode."""
    if Phase.STARTED not in map(phase, set(cells)):
        return False
    found: dict[Phase, set[Hashable]] = collections.defaultdict(set)
    for row, cell in zip(rows, cells, strict=True):
        found[phase(cell)].add((row.episode, row.event))
    started = found[Phase.STARTED]
    return len(started & (found[Phase.ENDED] | found[Phase.ABORTED])) > len(started) / 2


def with_lifecycle(rows: list["Row"], columns: Iterable[Sequence[str]]) -> list["Row"]:
    """Returns the rows with their `lifecycle` taken from the first of `columns` that looks like one, if any."""
    cells = next((cells for cells in columns if is_lifecycle(rows, cells)), None)
    return [row._replace(lifecycle=cell) for row, cell in zip(rows, cells, strict=True)] if cells else rows


class Lifecycles:
    """Which rows of a log are events."""

    def __init__(self, rows: Iterable["Row"]) -> None:
        self._counted: dict[Hashable, Phase] = collections.defaultdict(lambda: Phase.SCHEDULED)
        for row in rows:
            if row.lifecycle:
                self._counted[row.event] = max(self._counted[row.event], phase(row.lifecycle))

    def matters(self, row: "Row") -> bool:
        """Returns whether the row is an event or cancels one."""
        return not row.lifecycle or phase(row.lifecycle) == self._counted[row.event] or self._cancels(row)

    def events(self, rows: Sequence["Row"]) -> list["Row"]:
        """Takes an episode's rows that pass `matters`, in order, and returns those of activities not cancelled."""
        kept: dict[int, Row] = {}
        places: dict[Hashable, list[int]] = collections.defaultdict(list)
        for place, row in enumerate(rows):
            if not self._cancels(row):
                kept[place] = row
                places[row.event].append(place)
            elif places[row.event]:
                del kept[places[row.event].pop()]
        return list(kept.values())

    def _cancels(self, row: "Row") -> bool:
        return bool(row.lifecycle) and phase(row.lifecycle) in _CANCELLING.get(self._counted[row.event], ())
