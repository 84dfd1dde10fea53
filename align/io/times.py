"""Dates and clock times as numbers that sort."""

import re
import warnings
from collections.abc import Mapping

from align.errors import InputError, shown

DAY = 24 * 3600
CURE = "name a column of numbers or of times like 2024-01-31 09:30:00 with --step_column, or none with --step_column="
_CLOCK = re.compile(r"(\d{1,3}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s*([ap])\.?m\.?)?", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(?<![\d./:-])(\d\d?)([./-]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?!\d)")
_END_OF_DAY = re.compile(r"(?<=\d[T ])24:00(?=(:00(\.0+)?)?(?![\d:.]))")  # ISO 8601's name for the next midnight.
# Hours east of UTC. The parser knows no names of zones but UTC's.
_ZONES = {"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
_ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


def clock_seconds(cell: str) -> float | None:
    """The seconds since midnight, or since the start, of a time without a date."""
    if not (clock := _CLOCK.fullmatch(cell)):
        return None
    hours = int(clock[1]) % 12 + 12 * (clock[4].lower() == "p") if clock[4] else int(clock[1])
    return 3600 * hours + 60 * int(clock[2]) + float((clock[3] or "0").replace(",", "."))


def instants(cells: Mapping[str, str]) -> list[list[int]]:
    """Returns the column's timestamps under each possible reading: two if the day and month may be swapped."""
    import pandas as pd  # Slow to import.

    texts, late = zip(*(_END_OF_DAY.subn("00:00", _respelled(cell), 1) for cell in cells.values()), strict=True)
    dates = [date for text in texts if (date := _DAY_AND_MONTH.search(text))]
    templates = [r"\3/\1", r"\1/\3"]  # Day first, then month first, each rewritten with the month first.
    if any(int(date[1]) > 12 for date in dates) or all(date[2] == "." and int(date[3]) <= 12 for date in dates):
        templates = templates[:1]
    elif any(int(date[3]) > 12 for date in dates):
        templates = templates[1:]
    readings = []
    for template in templates:
        month_first = [_month_first(text, template) for text in texts]
        with warnings.catch_warnings(action="ignore"):
            times = pd.to_datetime(month_first, format="mixed", utc=True, errors="coerce")
        for (where, cell), text, missing in zip(cells.items(), month_first, times.isna(), strict=True):
            # The parser would make dates of "now" and of a bare clock time, by today's date.
            if missing or not re.search(r"\d", text) or _CLOCK.fullmatch(text):
                raise InputError(f"{where}: cannot order by {shown(cell)}; {CURE}")
        readings.append((times + pd.to_timedelta(list(late), unit="D")).asi8.tolist())
    return readings


def _respelled(cell: str) -> str:
    cell = re.sub(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", r"\1-\2-\3 ", " ".join(cell.split()))
    return re.sub(r"\b[A-Z]{3,4}\b", lambda name: f"{_ZONES[name[0]]:+03}00" if name[0] in _ZONES else name[0], cell)


def _month_first(text: str, template: str) -> str:
    """Rewrites a date with the month first. The parser's `dayfirst` is only a hint, which it may ignore per cell."""
    if not (date := _DAY_AND_MONTH.search(text)):
        return text
    month_and_day = date.expand(template)
    if int(month_and_day.partition("/")[0]) > 12:
        return ""
    return f"{text[: date.start()]}{month_and_day}/{text[date.end(3) + 1 :].lstrip()}"
