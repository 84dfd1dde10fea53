"""Finds the events that undo a step."""

import collections
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from align.events.plain import in_order
from align.plans.steps import MAY_LACK
from align.plans.variants import Variants

EXPLAINED = 0.9
FEW_STRAYS = 3  # Among more kinds of stray event, one of them precedes a redone step by chance,
CONVINCING = 3  # so this many repairs are needed.


def from_recurrence(demos: Variants) -> dict[Hashable, Hashable]:
    """An event undoes a step if the step is done once more for each time that the event interrupts it."""
    total = demos.episodes
    usual = in_order(event for event, count in demos.support.items() if total - count <= MAY_LACK * total)
    least = 1 if len(demos.support) - len(usual) <= FEW_STRAYS else CONVINCING
    found: dict[Hashable, Hashable] = {}
    for step, counts in zip(usual, demos.counts(usual).T, strict=True):
        if counts.max() < 2:
            continue
        between: dict[Hashable, np.ndarray] = collections.defaultdict(lambda: np.zeros(len(demos.weights), np.int32))
        for row in np.flatnonzero(counts > 1):
            times = demos.times[row][step]
            for event in demos.sequences[row][times[0] : times[-1]]:
                if event != step:
                    between[event][row] += 1
        frequent = (event for event in between if demos.weights @ between[event] >= least)
        fitting = [event for event in frequent if _explains(demos, event, step, between[event], counts)]
        if len(fitting) == 1 and step not in found and fitting[0] not in found.values():
            found.setdefault(fitting[0], step)
    return found


def _explains(demos: Variants, event: Hashable, step: Hashable, between: np.ndarray, counts: np.ndarray) -> bool:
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


def from_names(steps: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """Changes are named like "+key" or "+planks -log". The opposite one undoes a step, unless it is a step too."""
    found: dict[Hashable, Hashable] = {}
    for step in (needed := list(steps)):
        if isinstance(step, str) and re.match(r"[+-]\D", step):
            parts = re.split(r" (?=[+-])", step)
            gains, losses = ([part[1:] for part in parts if part[0] == sign] for sign in "+-")
            found[" ".join([*(f"+{name}" for name in losses), *(f"-{name}" for name in gains)])] = step
    return {event: step for event, step in found.items() if event not in needed}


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
