"""Episodes from logs with one event a row, whether the rows came from CSV or from JSON lines."""

import dataclasses
import itertools
import math
import re
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from align.errors import InputError, shown, warn
from align.io.episode import Episode
from align.io.numbers import numbers


class Row(NamedTuple):
    """A row's cells; a blank one is "", and `reward` is None where there is no such column."""

    line: int
    episode: str | int
    event: Hashable
    step: str = ""
    reward: str | None = None
    episode_return: str = ""


def column_key(name: str) -> str:
    """A column's name without the differences that people do not mean."""
    return re.sub(r"[\s_]+", " ", name.casefold()).strip(" #")


@dataclasses.dataclass(frozen=True)
class Columns:
    """The names of a log's columns. `step` and `reward` may be absent unless they are named here."""

    episode: str = "episode"
    event: str = "event"
    step: str | None = None
    reward: str | None = None

    def places(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Where each field of a `Row` stands in a header."""
        keys = [column_key(name) for name in header]
        named = {field: column_key(name) for field, name in dataclasses.asdict(self).items() if name is not None}
        usual = {"step": "step", "reward": "reward"} | ({} if self.reward else {"episode_return": "return"})
        wanted = {field: key for field, key in usual.items() if key in keys and key not in named.values()} | named
        for field, key in wanted.items():
            if key not in keys:
                raise InputError(f"{where}: no column {key!r} in {shown(header, 200)}; name it with --{field}_column")
            if keys.count(key) > 1:
                raise InputError(f"{where}: two columns are named {key!r}; rename one")
        return {field: keys.index(key) for field, key in wanted.items()}


def group_rows(rows: Sequence[Row], source: object, delimiter: str) -> list[Episode]:
    """Episodes in order of first appearance, each sorted by its steps."""

    def column(field: str) -> dict[int, float]:
        cells = {row.line: cell for row in rows if (cell := getattr(row, field))}
        values = numbers({f"{source}, line {line}": cell for line, cell in cells.items()}, delimiter)
        return dict(zip(cells, values, strict=True))

    rewards, returns, steps = column("reward"), column("episode_return"), _times(rows, source) or column("step")
    # Times in nanoseconds have more digits than a float.
    steps |= {row.line: int(row.step) for row in rows if re.fullmatch(r"[0-9]{16,30}", row.step)}
    has_rewards = any(row.reward is not None for row in rows)
    grouped: dict[str | int, list[Row]] = {}
    for row in rows:
        if row.episode == "":
            raise InputError(f"{source}, line {row.line}: the episode is blank; fill it in on every row")
        grouped.setdefault(row.episode, []).append(row)

    def episode_return(own: list[Row]) -> float:
        if returns:
            return _stated_return(own, returns, source)
        paid = [rewards.get(row.line, 0.0) for row in own]
        return total(paid, f"{source}, line {own[0].line}") if has_rewards else 1.0

    return [
        Episode(
            name,
            _events(_in_step_order(own, steps, source) if steps else own, source),
            episode_return(own),
        )
        for name, own in grouped.items()
    ]


def _events(rows: list[Row], source: object) -> list[Hashable]:
    """An episode's last row may carry a reward alone, as the correction does in our own output."""
    last = rows[-1]
    if last.event == "" and len(rows) == 1:
        warn(
            f"{source}, line {last.line}: episode {shown(last.episode)} has no events; delete the row if it is a total"
        )
    for row in rows[:-1] if last.reward or last.episode_return or len(rows) == 1 else rows:
        if row.event == "":
            raise InputError(f"{source}, line {row.line}: the event is blank; fill it in or delete the row")
    return [row.event for row in rows if row.event != ""]


def total(rewards: Sequence[float], where: str) -> float:
    try:
        return math.fsum(rewards)
    except OverflowError:
        raise InputError(f"{where}: the episode's rewards sum to infinity; scale them down") from None


def _stated_return(rows: list[Row], returns: dict[int, float], source: object) -> float:
    stated = {returns[row.line]: row.line for row in rows if row.line in returns}
    if len(stated) != 1:
        raise InputError(
            f"{source}, line {max(stated.values(), default=rows[0].line)}: episode {shown(rows[0].episode)} has "
            f"{len(stated)} returns; give it one, or sum a column with --reward_column"
        )
    return next(iter(stated))


def _times(rows: Sequence[Row], source: object) -> dict[int, float]:
    """The steps as seconds, if they are ISO 8601 times."""
    stamped = [row for row in rows if row.step]
    if not stamped or not re.match(r"\d+([-/:]\d|[- ][A-Za-z]|\.\d+\.\d{4})", stamped[0].step):
        return {}
    seconds = {}
    for row in stamped:
        try:
            text = row.step.replace("/", "-")
            time = datetime.fromisoformat(f"2000-01-01 {text}" if text[2:3] == ":" else text)
        except ValueError:
            cure = "write steps as numbers, or as times like 2024-01-31 09:30:00"
            raise InputError(f"{source}, line {row.line}: cannot order by {shown(row.step)}; {cure}") from None
        seconds[row.line] = (time - datetime(2000, 1, 1, tzinfo=time.tzinfo and UTC)).total_seconds()
    return seconds


def _in_step_order(rows: list[Row], steps: dict[int, float], source: object) -> list[Row]:
    for row in rows:
        if row.line not in steps and row.event != "":
            raise InputError(f"{source}, line {row.line}: the step is blank; fill it in on every row, or on none")
    ordered = sorted(rows, key=lambda row: steps.get(row.line, float("inf")))
    for a, b in itertools.pairwise(ordered):
        if steps.get(a.line) == steps.get(b.line):
            tie = f"{source}, lines {a.line} and {b.line}: episode {shown(a.episode)} has step {a.step} twice"
            if ordered != rows:
                raise InputError(f"{tie} and is not sorted, so its order is unclear; give each row its own step")
            warn(f"{tie}; kept the file's order")
            break
    return ordered
