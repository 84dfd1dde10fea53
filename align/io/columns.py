"""Finds a log's columns, by the names that the user gave or by their usual ones."""

import dataclasses
import re
import unicodedata
from collections.abc import Sequence

from align.errors import InputError, shown
from align.plumbing.checks import check_type

# The usual column names for each field of a `Row`, best first: from XES and pm4py, ours, Disco's, and other common
# ones.
USUAL_NAMES = {
    "episode": "case:concept:name, episode, case id, episode id, case, trace id, trace",
    "event": "concept:name, event, activity, activity name, event name",
    "step": "step, time step, step number, step index",
    "time": "time:timestamp, timestamp, complete timestamp, end timestamp, complete time, end time, date time, "
    "event timestamp, event time, time, ts, created at, occurred at, logged at, completed at",
    "date": "date, event date, end date",
    "start": "start timestamp, start time, started at, start date",
    "reward": "reward, rewards",
    "episode_return": "return, returns, episode return, case:return, case:reward",
    "lifecycle": "lifecycle:transition, lifecycle transition, lifecycle",
}


class NoLogError(InputError):
    """A file holds something other than episodes, such as a recording's metadata."""


def column_key(name: str) -> str:
    """Normalises a column's name, so that case, spaces, underscores and hyphens do not matter."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold()).strip("#")


_USUAL_KEYS = {field: list(map(column_key, names.split(","))) for field, names in USUAL_NAMES.items()}


@dataclasses.dataclass(frozen=True)
class Columns:
    """The names that the user gave. None finds a column by its usual names, and a `step` of "" keeps file order."""

    episode: str | None = None
    event: str | None = None
    step: str | None = None
    reward: str | None = None

    def __post_init__(self) -> None:
        for field, name in vars(self).items():
            check_type(f"{field}_column", name, str | None, "a column's name")

    @property
    def named(self) -> dict[str, str]:
        return {field: name for field, name in vars(self).items() if name}

    def keys(self, field: str) -> list[str]:
        """Returns the normalised column names that a field may have, best first."""
        if field in self.named:
            return [column_key(self.named[field])]
        if field in ("step", "time", "date", "start") and self.step is not None:
            return []
        if field == "episode_return" and self.reward:
            return []
        taken = set(map(column_key, self.named.values()))
        return [key for key in _USUAL_KEYS[field] if key not in taken]

    def are_in(self, header: Sequence[str]) -> bool:
        """Whether a row names the two columns that every log has."""
        keys = set(map(column_key, header))
        return all(keys.intersection(self.keys(field)) for field in ("episode", "event"))

    def places(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Returns the index in the header of each field of a `Row`."""
        keys, places = [column_key(name) for name in header], {}
        for field in USUAL_NAMES:
            if field == "step" and self.step is None and "time:timestamp" in keys:
                continue  # In a process log, that is a user's own attribute.
            if (key := next((key for key in self.keys(field) if key in keys), None)) is None:
                if field in ("episode", "event", *self.named):
                    missing = f"no column {self.named.get(field, field)!r} in {shown(header, 200)}"
                    raise InputError(f"{where}: {missing}; name it with --{field}_column")
            elif field not in ("time", "date", "start") or "step" not in places:
                if keys.count(key) > 1:
                    raise InputError(f"{where}: two columns are named {header[keys.index(key)]!r}; rename one")
                places[field] = keys.index(key)
        return places
