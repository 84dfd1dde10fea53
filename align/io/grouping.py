"""Episodes from the rows of one or several logs."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence

from align.errors import InputError, shown
from align.events.plain import spelling
from align.io.episode import Episode
from align.io.lifecycle import Lifecycles
from align.io.numbers import numbers, readings_of
from align.io.ordering import in_order, order_cell
from align.io.rows import Log, Row

Parts = list[list[Row]]  # The rows under one name in each file that has it.


def group(logs: Sequence[Log]) -> list[list[Episode]]:
    """The episodes that begin in each log, in order of first appearance. One may go on in a later log."""
    alike: dict[tuple[bool, bool], list[Log]] = {}
    for log in logs:
        first = next(filter(None, map(order_cell, log.rows)), "")
        alike.setdefault((bool(first), bool(readings_of(first))), []).append(log)
    origin = {row: index for index, log in enumerate(logs) for row in log.rows}
    begun: list[list[Episode]] = [[] for _ in logs]
    for some in alike.values():
        joined = _joined(some)
        for rows, episode in zip(joined, episodes_of(joined, some), strict=True):
            begun[origin[rows[0]]].append(episode)
    return begun


def episodes_of(grouped: Sequence[list[Row]], logs: Sequence[Log], listed_in_order: bool = False) -> list[Episode]:
    """An episode for each list of rows, all of which come from `logs`."""
    rewards, returns = _column(logs, "reward"), _column(logs, "episode_return")
    stating = {row.place for row in returns}
    lifecycles = Lifecycles(row for log in logs for row in log.rows)

    def episode_return(own: list[Row]) -> float:
        if any(row.place in stating for row in own):
            return _stated_return(own, returns)
        paid = [rewards.get(row, 0.0) for row in own if row.reward is not None]
        return total(paid, own[0].where) if paid else 1.0

    ordered = in_order([list(filter(lifecycles.matters, own)) for own in grouped], logs[0].delimiter, listed_in_order)
    pairs = zip(grouped, map(lifecycles.events, ordered), strict=True)
    return [Episode(own[0].episode, _events(rows), episode_return(own)) for own, rows in pairs]


def total(rewards: Sequence[float], where: str) -> float:
    try:
        return math.fsum(rewards)
    except OverflowError:
        raise InputError(f"{where}: the episode's rewards sum to infinity; scale them down") from None


def _joined(logs: Sequence[Log]) -> list[list[Row]]:
    """Each episode's rows. A name in several files is one episode, unless each file numbers its own."""
    listed: list[tuple[str, list[Row]]] = []
    parts: dict[str, Parts] = {}
    for log in logs:
        own: dict[str, list[Row]] = {}
        for row in log.rows:
            if row.episode == "":
                raise InputError(f"{row.where}: the episode is blank; fill it in on every row")
            own.setdefault(spelling(row.episode), []).append(row)
        listed += own.items()
        for key, rows in own.items():
            parts.setdefault(key, []).append(rows)
    shared = [one for one in parts.values() if one[1:]]
    if shared and _continue_across_files(shared, {log.rows[0] for log in logs if log.rows}):
        return [list(itertools.chain(*one)) for one in parts.values()]
    return [rows for _, rows in listed]


def _continue_across_files(shared: Sequence[Parts], first_rows: set[Row]) -> bool:
    """Returns whether episodes continue across files, that is, their steps (or else their events) do not restart."""
    pairs = [pair for parts in shared for pair in itertools.pairwise(parts)]
    numbered = all(readings_of(rows[0].step) for pair in pairs for rows in pair)
    if numbered:
        restarts = [len({min(_steps(rows)) for rows in pair}) == 1 for pair in pairs]
    else:
        restarts = [a[0].event == b[0].event for a, b in pairs]
    if all(restarts):
        return False
    for (a, b), restart in zip(pairs, restarts, strict=True):
        if restart or (not order_cell(a[0]) and {a[0], b[0]} <= first_rows):
            raise InputError(
                f"{a[0].where} and {b[0].where}: {shown(a[0].episode)} may be one episode or two; "
                "join the files if it is one, or give each episode a name of its own"
            )
    return True


def _steps(rows: Sequence[Row]) -> list[float]:
    return [value for row in rows for value in readings_of(row.step).values()]


def _column(logs: Sequence[Log], field: str) -> dict[Row, float]:
    values: dict[Row, float] = {}
    for log in logs:
        filled = [row for row in log.rows if getattr(row, field)]
        values |= zip(filled, numbers({row.where: getattr(row, field) for row in filled}, log.delimiter), strict=True)
    return values


def _events(rows: list[Row]) -> list[Hashable]:
    """Returns the rows' events. The last row may hold only a reward, as the correction does in our own output."""
    for row in rows[:-1] if rows and (rows[-1].reward or rows[-1].episode_return) else rows:
        if row.event == "":
            raise InputError(f"{row.where}: the event is blank; fill it in or delete the row")
    return [row.event for row in rows if row.event != ""]


def _stated_return(rows: list[Row], returns: Mapping[Row, float]) -> float:
    stated = {returns[row]: row for row in rows if row in returns}
    if len(stated) != 1:
        raise InputError(
            f"{[rows[0], *stated.values()][-1].where}: episode {shown(rows[0].episode)} has {len(stated)} returns; "
            "give it one, or sum a column with --reward_column"
        )
    return next(iter(stated))
