"""Puts each episode's rows in the order of their steps or times."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from align.errors import InputError, shown, warn
from align.io import times
from align.io.numbers import numbers, readings_of
from align.io.rows import Row

Episodes = Sequence[list[Row]]
Keys = Mapping[Row, Any]  # What each row is sorted by. A row with a blank cell is left out.

# Other numbers in a column of times may be durations.
MIN_UNIX_TIME, SPREADSHEET_DAYS = 1e8, (25_569, 73_051)  # The days are those of 1970 to 2099.


def order_cell(row: Row) -> str:
    """Returns the text by which a row is sorted. A clock time is joined to the date in another column."""
    if row.date and times.clock_seconds(row.time) is not None:
        return f"{row.date} {row.time}"
    return row.step or row.time or row.date or row.start


def in_order(episodes: Episodes, delimiter: str, listed_in_order: bool = False) -> list[list[Row]]:
    """Sorts each episode. With `listed_in_order`, the format itself says that ties keep their places."""
    rows = [row for own in episodes for row in own if order_cell(row)]
    if not any(row.step or re.search(r"\d", order_cell(row)) for row in rows):
        return list(episodes)
    keys = _keys(episodes, rows, delimiter)
    if not any(row.step for row in rows) and _all_rise(episodes, keys):
        return _warn_of_ties(list(episodes), keys)
    for row in itertools.chain(*episodes):
        if row not in keys and row.event != "":
            raise InputError(f"{row.where}: the step is blank; fill it in on every row, or on none")
    if not listed_in_order and not _all_rise(episodes, keys) and _all_rise([own[::-1] for own in episodes], keys):
        episodes = [own[::-1] for own in episodes]  # The file lists the newest first, so its ties are reversed too.
    ordered = [sorted(own, key=lambda row: (row not in keys, keys.get(row, 0))) for own in episodes]
    for before, after in zip(episodes, ordered, strict=True):
        if not listed_in_order and not _all_rise([before], keys) and (tie := _first_tie(after, keys)):
            raise InputError(f"{tie} and is not sorted, so its order is unclear; give each row its own step")
    return _warn_of_ties(ordered, keys)


def _keys(episodes: Episodes, rows: Sequence[Row], delimiter: str) -> Keys:
    cells = {row.where: order_cell(row) for row in rows}
    rows = list({row.where: row for row in rows}.values())
    if readings_of(order_cell(rows[0])):
        return _numeric_keys(episodes, rows, numbers(cells, delimiter))
    if None not in (seconds := list(map(times.clock_seconds, cells.values()))):
        return _clock_keys(episodes, dict(zip(rows, seconds, strict=True)))
    readings: list[Keys] = [dict(zip(rows, values, strict=True)) for values in times.instants(cells)]
    if len(readings) == 1 and all(row.start and times.clock_seconds(row.start) is None for row in rows):
        starts = times.instants({row.where: row.start for row in rows})[0]  # Start times break ties between end times.
        return {row: (readings[0][row], start) for row, start in zip(rows, starts, strict=True)}
    return readings[0] if len(readings) == 1 else _settle_day_and_month(episodes, readings)


def _numeric_keys(episodes: Episodes, rows: Sequence[Row], values: Sequence[float]) -> Keys:
    # Times in nanoseconds have more digits than a float.
    exact = (int(cell) if re.fullmatch(r"[0-9]{16,30}", cell := order_cell(row)) else None for row in rows)
    keys = {row: whole or value for row, whole, value in zip(rows, exact, values, strict=True)}
    are_dates = min(values) >= MIN_UNIX_TIME or SPREADSHEET_DAYS[0] <= min(values) <= max(values) < SPREADSHEET_DAYS[1]
    if not rows[0].step and not are_dates and not _is_sorted(episodes, keys):
        cause = "the time column is unsorted and may hold durations"
        raise InputError(f"{rows[0].where}: {cause}; sort by it with --step_column=NAME, or not with --step_column=")
    return keys


def _clock_keys(episodes: Episodes, seconds: Keys) -> Keys:
    """Returns sort keys for clock times. A fall of over half a day is a midnight, whichever way the file is sorted."""
    if max(seconds.values()) >= times.DAY:  # Elapsed times.
        return seconds
    stamped = [[row for row in own if row in seconds] for own in episodes]
    for direction in 1, -1:
        unwrapped = [_unwrapped([seconds[row] for row in own[::direction]]) for own in stamped]
        if all(len(clock) == len(own) for clock, own in zip(unwrapped, stamped, strict=True)):
            rows = (row for own in stamped for row in own[::direction])
            return dict(zip(rows, itertools.chain(*unwrapped), strict=True))
    for own in filter(None, stamped):
        clock = sorted(seconds[row] for row in own)
        if any(b - a > times.DAY - (clock[-1] - clock[0]) for a, b in itertools.pairwise(clock)):
            cause = f"episode {shown(own[0].episode)} is not sorted, and its clock times may cross midnight"
            raise InputError(f"{own[0].where}: {cause}; add the dates")
    return seconds


def _unwrapped(clock: list[float]) -> list[float]:
    """Returns the times in rising order by adding a day at each midnight, or an empty list if that is implausible."""
    if clock == sorted(clock):
        return clock
    gaps = [(b - a) % times.DAY for a, b in itertools.pairwise(clock)]
    return list(itertools.accumulate(gaps, initial=clock[0])) if max(gaps) < times.DAY / 2 else []


def _settle_day_and_month(episodes: Episodes, readings: Sequence[Keys]) -> Keys:
    """Chooses between the day-first and the month-first reading of the dates.

    Either is used if both give the same order. Otherwise, the file must be sorted under exactly one of them.
    """
    for own in episodes:
        day_first, month_first = (sorted(filter(keys.__contains__, own), key=keys.__getitem__) for keys in readings)
        for row in (a for a, b in zip(day_first, month_first, strict=True) if a != b):
            if len(plausible := [keys for keys in readings if _is_sorted(episodes, keys)]) == 1:
                return plausible[0]
            cause = f"cannot order by {shown(order_cell(row))}, whose day may be its month"
            raise InputError(f"{row.where}: {cause}; {times.CURE}")
    return readings[0]


def _all_rise(episodes: Episodes, keys: Keys) -> bool:
    return all(a <= b for own in episodes for a, b in itertools.pairwise(keys[row] for row in own if row in keys))


def _is_sorted(episodes: Episodes, keys: Keys) -> bool:
    return _all_rise(episodes, keys) or _all_rise([own[::-1] for own in episodes], keys)


def _first_tie(rows: Sequence[Row], keys: Keys) -> str | None:
    for a, b in itertools.pairwise(rows):
        if keys.get(a, math.nan) == keys.get(b) and a.event != b.event and "" not in (a.event, b.event):
            both = f"{a.place}s {a.number} and {b.number}" if a.place == b.place else f"{a.where} and {b.where}"
            return f"{both}: episode {shown(a.episode)} has step {order_cell(a)} twice"
    return None


def _warn_of_ties(episodes: list[list[Row]], keys: Keys) -> list[list[Row]]:
    if ties := [tie for own in episodes if (tie := _first_tie(own, keys))]:
        more = f", and {len(ties) - 1} more episode(s) have ties" if ties[1:] else ""
        warn(f"{ties[0]}{more}; ties follow the order of the file")
    return episodes
