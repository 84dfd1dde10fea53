"""Finds the events that undo a step."""

import collections
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from align.plans import steps
from align.plans.route import Route
from align.plans.variants import Variants

EXPLAINED = 0.9
FEW_STRAYS = 3  # With more kinds of stray event than this, one may precede a repeated step by chance.
CONVINCING = 3  # In that case, the step must be repeated after the event at least this many times.

Interruptions = dict[int, int]  # By variant, how often an event comes between a step's first and last occurrence.


def from_recurrence(demos: Variants) -> dict[Hashable, Hashable]:
    """An event undoes a step if the step is done once more for each time that the event interrupts it."""
    usual = steps.usual(demos)
    least = 1 if len(demos.support) - len(usual) <= FEW_STRAYS else CONVINCING
    found: dict[Hashable, Hashable] = {}
    for step, counts in zip(usual, demos.counts(usual).T, strict=True):
        if counts.max() < 2:
            continue
        between: dict[Hashable, Interruptions] = collections.defaultdict(dict)
        for row in np.flatnonzero(counts > 1).tolist():
            times = demos.times[row][step]
            for event, count in collections.Counter(demos.sequences[row][times[0] : times[-1]]).items():
                between[event][row] = count
        between.pop(step)
        exactly = np.bincount(counts, demos.weights)
        likely = (event for event, rows in between.items() if _may_explain(rows, counts, demos.weights, exactly, least))
        fitting = [event for event in likely if _explains(demos, event, step, between[event], counts)]
        if len(fitting) == 1 and step not in found and fitting[0] not in found.values():
            found.setdefault(fitting[0], step)
    return found


def _may_explain(rows: Interruptions, counts: np.ndarray, weights: np.ndarray, exactly: np.ndarray, least: int) -> bool:
    """Tests a necessary condition of `_explains` on only the event's episodes, as a log may have many rare events.

    `exactly[n]` episodes have the step `n` times.
    """
    if sum(weights[row] * times for row, times in rows.items()) < least:
        return False
    net = exactly.copy()
    for row, times in rows.items():
        net[counts[row]] -= weights[row]
        net[max(counts[row] - times, 0)] += weights[row]
    usual = net.argmax()
    explained = sum(weights[row] for row, times in rows.items() if counts[row] - times == usual)
    return bool(explained and explained >= EXPLAINED * exactly[usual + 1 :].sum())


def _explains(demos: Variants, event: Hashable, step: Hashable, rows: Interruptions, counts: np.ndarray) -> bool:
    between = np.zeros_like(counts)
    between[list(rows)] = list(rows.values())
    net = counts - between
    usual = np.bincount(np.maximum(net, 0), demos.weights).argmax()
    telling = demos.weights * ((between > 0) | (counts > usual))
    if usual < 1 or len(set(between.tolist())) < 2 or telling @ (net == usual) < EXPLAINED * telling.sum():
        return False
    # A stray event or another step also happens where there is nothing to undo, or with no repair after it.
    too_soon = np.array([event in times and times[event][0] < times.get(step, [0])[0] for times in demos.times])
    unrepaired = demos.counts([event])[:, 0] - between
    repaired = demos.weights @ between
    return bool(demos.weights @ too_soon <= (1 - EXPLAINED) * repaired and demos.weights @ unrepaired < repaired)


def from_names(events: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """Changes are named like "+key" or "+planks -log". The opposite one undoes a step, unless it is a step too."""
    found: dict[Hashable, Hashable] = {}
    for step in (needed := list(events)):
        if isinstance(step, str) and re.match(r"[+-]\D", step):
            parts = re.split(r" (?=[+-])", step)
            gains, losses = ([part[1:] for part in parts if part[0] == sign] for sign in "+-")
            found[" ".join([*(f"+{name}" for name in losses), *(f"-{name}" for name in gains)])] = step
    return {event: step for event, step in found.items() if event not in needed}


def refuted(undoes: Mapping[Hashable, Hashable], routes: Sequence[Route], demos: Variants) -> set[Hashable]:
    """Returns the supposed undoing events after which some episode succeeded without repeating the step."""

    def lacks(events: Sequence[Hashable], undoing: Mapping[Hashable, Hashable]) -> int:
        return min(len(route.check(events, undoing).missing) for route in routes)

    return {
        event
        for event, step in undoes.items()
        if any(event in own and lacks(own, {event: step}) > lacks(own, {}) for own in demos.sequences)
    }


def late(undoes: Mapping[Hashable, Hashable], routes: Sequence[Route], demos: Variants) -> tuple[Hashable, ...]:
    """Returns the events that undo a step even after the next step, as a failed test undoes the repair that it tested.

    Some demonstration must have such an event that late, and each one that does must then repeat the step.
    """

    def is_late(event: Hashable) -> bool:
        is_shown = False
        for own in (own for own in demos.sequences if event in own):
            checks = ((route, route.check(own, undoes)) for route in routes)
            route, check = max(checks, key=lambda pair: pair[1].score / len(pair[0].steps))
            if route.check(own, undoes, [event]).missing != check.missing:
                return False
            is_shown |= route.standing(own, undoes, [event]) != route.standing(own, undoes)
        return is_shown

    return tuple(filter(is_late, undoes))


def cancelled(events: Sequence[Hashable], undoes: Mapping[Hashable, Hashable]) -> list[Hashable]:
    """The episode without its undoing events, and without the steps that were undone and then done again."""
    last = {event: time for time, event in enumerate(events)}
    standing: dict[Hashable, list[int]] = collections.defaultdict(list)
    for time, event in enumerate(events):
        if event not in undoes:
            standing[event].append(time)
        elif standing[undoes[event]] and last[undoes[event]] > time:
            standing[undoes[event]].pop()
    return [events[time] for time in sorted(time for times in standing.values() for time in times)]
