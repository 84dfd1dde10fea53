"""Proposes goals in continuous worlds: thresholds on distances between points, on heights and on values.

A threshold lies at 80% of the distance that all demonstrations cover, and is undone only below 60%. It must hold in one
interval, and must not duplicate another: the hand approaches the target only because the object does.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Float

from hrl_lang.envs import names
from hrl_lang.goals import candidates, readings
from hrl_lang.goals.candidates import mostly
from hrl_lang.goals.goals import MARGINS_ON_THE_WAY, Goal, Test
from hrl_lang.goals.play import Play
from hrl_lang.goals.readings import Reading

_ON = 0.8  # A goal turns on at this share of the distance that the demonstrations cover.
_SHORTEST, _SHORTEST_LIFT = 0.1, 0.15  # The quantile of those distances that is used. A low target needs little lift.
_CLEAR = 0.5  # An object has left its resting place at this share of the full lift.
_LEAST_WAY = 0.15  # The least such distance, as a share of the reading's usual range in an episode.
_MEETS = 0.75  # Two points meet if their distance falls to this share. It never reaches 0 for a tool's own point.
_STEADY = 0.7  # Of the time that a goal holds, at least this share must lie in one interval.
_AT_ONCE = 0.06  # A share of an episode. An earlier goal takes no effort, and two goals this close are one event.
_APART = 0.12  # A share of an episode. Unnamed entries that cross their thresholds closer in time show the same event.
_OPENING = 0.15  # The share of an episode's movement in which only the body moves.
_MOST_NAMELESS = 4

Series = Sequence[Float[np.ndarray, " _frames"]]


def proposed(shown: Play) -> list[Goal]:
    """Returns goals that the demonstrations pass once, from the named parts or else from unnamed entries."""
    points = names.points(shown.env)
    goals: list[Goal | None] = []
    for (name, span), (other, to) in itertools.combinations(points.items(), 2):
        if span.size == to.size:
            goals.append(_meeting(shown, name, span, other, to))
    for name, span in points.items():
        goals.append(_arrival(shown, name, span))
        if span.size == 3:
            height = readings.height(name, span)
            rises = [own[_rise(own)] for own in _series(shown, height)]
            lift = _passing(height, "is above", rises, _SHORTEST_LIFT)
            goals.append(lift and _scaled(lift, _CLEAR))
    for reading in candidates.numbers(shown):
        is_vague = points and (reading.is_nameless or names.is_derived(reading.name))
        if len(np.unique(reading.read(shown.sources))) > 2 and not is_vague:
            goals += [_passing(reading, test, _series(shown, reading)) for test in ("is above", "is below")]
    return [goal for goal in goals if goal and _is_steady(goal, shown)]


def chosen(goals: Sequence[Goal], shown: Play) -> list[Goal]:
    """Returns the few of `goals` that a person would list as the steps of the task."""
    points = names.points(shown.env)
    body = _body(shown, points)
    meetings = [goal for goal in goals if len(goal.reading.of) == 2]
    kept = [goal for goal in meetings if not _is_carried_along(goal, meetings, shown)]
    delivered = {goal.reading.of[0] for goal in kept} | body if len(points) > 1 else set()
    values = [goal for goal in goals if not goal.reading.of]
    for goal in goals:
        if len(goal.reading.of) == 1 and goal.reading.of[0] not in (delivered if goal.reading.place else body):
            kept.append(goal)
    kept += [goal for goal in values if not goal.reading.is_nameless]
    kept = [goal for goal in kept if _time(goal, shown) > _AT_ONCE]
    # An object that is carried somewhere only has to leave its resting place, and is lowered on the way.
    brought = {goal.reading.of[:1] for goal in kept if goal.reading.to}
    kept = [_scaled(goal, 1 / _CLEAR) if _is_lift(goal) and goal.reading.of not in brought else goal for goal in kept]
    kept += [back for goal in kept if goal.reading.of not in brought and (back := _way_back(goal, shown))]
    kept = [goal for goal in kept if not (goal.reading.place and _is_redundant(goal, kept, shown))]
    return kept or _spread([goal for goal in values if goal.reading.is_nameless], shown)


def onset(level: np.ndarray) -> int | None:
    """Returns the start of the longest interval in which the goal holds, ignoring one at the episode's start."""
    stretches = [(stop - start, start) for start, stop in _stretches(level) if start]
    return max(stretches)[1] if stretches else None


def _meeting(shown: Play, name: str, span: names.Span, other: str, to: names.Span) -> Goal | None:
    """Returns the goal that two points meet, if they do. The point that moves to the other is named first."""
    if (found := _closing(readings.distance(name, span, other, to), shown)) is None:
        return None
    times = _onsets(found, shown)
    moves_first = _travel(shown, span, times) >= _travel(shown, to, times)
    return found if moves_first else _closing(readings.distance(other, to, name, span), shown)


def _arrival(shown: Play, name: str, span: names.Span) -> Goal | None:
    """Returns the goal that a point reaches a fixed place, if it ends near that place in all demonstrations."""
    ends = span.read(shown.sources["observation", span.part])[shown.starts[1:] - 1]
    place = tuple(float(f"{value:.3g}") for value in np.median(ends, axis=0))
    label, entries = f"distance from {name} to its place", (span.start, span.stop, 1)
    return _closing(Reading(label, "observation", span.part, entries, of=(name,), place=place), shown)


def _closing(distance: Reading, shown: Play) -> Goal | None:
    series = [own[_rise(-own)] for own in _series(shown, distance)]
    meets = np.max([own[-1] for own in series]) < _MEETS * np.median([own[0] for own in series])
    goal = _passing(distance, "is below", series) if meets else None
    # In random levels, two points may often begin as close as they later come, and then their meeting is no step.
    return goal if goal and mostly([level[0] < 1 for level in shown.levels(goal)]) else None


def _rise(values: np.ndarray) -> slice:
    """Returns the interval over which the values rise most, since an object may first fall into place."""
    top = int(np.argmax(values - np.minimum.accumulate(values)))
    return slice(int(np.argmin(values[: top + 1])), top + 1)


def _passing(reading: Reading, test: Test, series: Series, shortest: float = _SHORTEST) -> Goal | None:
    """Returns a threshold between the episodes' start and the furthest that most get, or None if they barely move."""
    sign = 1 if test == "is above" else -1
    start = np.quantile([sign * own[0] for own in series], 0.9, method="higher")
    way = np.quantile([np.max(sign * own) for own in series], shortest, method="lower") - start
    if way <= _LEAST_WAY * np.median([np.ptp(own) for own in series]) or way <= 1e-3 * max(1e-3, abs(start)):
        return None
    exact = float(sign * (start + _ON * way))
    value, margin = (float(f"{number:.3g}") for number in (exact, _ON * way / MARGINS_ON_THE_WAY))
    return Goal("", reading, test, value if abs(value) < 50 * way else exact, margin)


def _way_back(goal: Goal, shown: Play) -> Goal | None:
    """Returns the reverse goal, if the demonstrations put down what they lifted or close what they opened."""
    if goal.reading.to or goal.reading.place:
        return None
    sign = 1 if goal.test == "is above" else -1
    after = [own[np.argmax(sign * own) :] for own in _series(shown, goal.reading)]
    back = _passing(goal.reading, "is below" if sign > 0 else "is above", after)
    return back if back and back.margin > 0.5 * goal.margin else None


def _is_lift(goal: Goal) -> bool:
    return bool(goal.reading.of) and goal.test == "is above"


def _scaled(lift: Goal, factor: float) -> Goal:
    """Returns the goal with `factor` times the distance from the start to its threshold."""
    value = lift.value + (factor - 1) * MARGINS_ON_THE_WAY * lift.margin
    return lift._replace(value=round(value, 2 - math.floor(math.log10(lift.margin))), margin=factor * lift.margin)


def _is_redundant(arrival: Goal, goals: Sequence[Goal], shown: Play) -> bool:
    """Returns whether the object is lowered into its place, or another goal is reached at the same time."""
    return any(
        (goal.reading.of == arrival.reading.of and goal.test == "is below")
        or abs(_time(goal, shown) - _time(arrival, shown)) < _AT_ONCE
        for goal in goals
        if not goal.reading.place
    )


def _is_steady(goal: Goal, shown: Play) -> bool:
    """Returns whether the goal holds mostly in one interval. One that flickers is a side effect of the movement."""
    lengths = [[stop - start for start, stop in _stretches(level) if start] or [0] for level in shown.levels(goal)]
    return mostly([max(own) > 0 and max(own) >= _STEADY * sum(own) for own in lengths])


def _is_carried_along(goal: Goal, meetings: Sequence[Goal], shown: Play) -> bool:
    """Whether it only repeats another meeting, as the hand nears the target when it brings the object there."""
    times, pairs = _onsets(goal, shown), [set(one.reading.of) for one in meetings]
    for link in meetings:
        carrier, held = link.reading.of
        if carrier in goal.reading.of and {*goal.reading.of, held} - {carrier} in pairs:
            holds = [level[time] for level, time in zip(shown.levels(link), times, strict=True)]
            if mostly(holds) and _time(link, shown) < _time(goal, shown):
                return True
    return False


def _spread(goals: Sequence[Goal], shown: Play) -> list[Goal]:
    """Returns a few goals on unnamed entries that are reached at different times, preferring those that last."""
    kept = dict[Goal, float]()
    for goal in sorted(goals, key=lambda goal: -np.mean([level[-1] for level in shown.levels(goal)])):
        time = _time(goal, shown)
        if len(kept) < _MOST_NAMELESS and all(abs(time - other) > _APART for other in (0, *kept.values())):
            kept[goal] = time
    return list(kept)


def _series(shown: Play, reading: Reading) -> Series:
    return shown.split(reading.read(shown.sources))


def _onsets(goal: Goal, shown: Play) -> np.ndarray:
    return np.array([onset(level) or len(level) - 1 for level in shown.levels(goal)])


def _time(goal: Goal, shown: Play) -> float:
    """Returns the median time at which the goal turns on, as a share of the episode."""
    return float(np.median(_onsets(goal, shown) / np.diff(shown.starts)))


def _stretches(level: np.ndarray) -> Iterator[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(level > 0, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def _travel(play: Play, span: names.Span, until: np.ndarray) -> float:
    """How far a point usually goes in its last stretch before the times `until`."""
    paths = play.split(span.read(play.sources["observation", span.part]))
    paths = [path[time * 3 // 4 : time + 1] for path, time in zip(paths, until, strict=True)]
    return float(np.median([np.linalg.norm(np.diff(path, axis=0), axis=1).sum() for path in paths]))


def _body(shown: Play, points: Mapping[str, names.Span]) -> set[str]:
    """Returns the points of the agent's body, which move from the start. Objects rest until they are touched."""
    paths = [shown.split(span.read(shown.sources["observation", span.part])) for span in points.values()]
    speeds = []
    for episode in zip(*paths, strict=True):
        own = np.stack([np.linalg.norm(np.diff(path, axis=0), axis=1) for path in episode], axis=1)
        movement = np.cumsum(own.sum(axis=1))
        speeds.append(own[: 1 + np.searchsorted(movement, _OPENING * movement[-1])].sum(axis=0))
    usual = np.median(speeds, axis=0) if speeds else np.zeros(0)
    return {name for name, speed in zip(points, usual, strict=True) if speed > 0.5 * usual.max()}
