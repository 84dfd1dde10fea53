"""The one filter that keeps or drops a proposed goal, whatever it was read from."""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float

from hrl_lang.goals.candidates import mostly
from hrl_lang.goals.goals import Goal
from hrl_lang.goals.play import Play

_RARE = 1 / 3  # The largest share of random episodes that may get as far as the demonstrations, and as soon.
_BUSY_AT_RANDOM, _BUSY_IN_DEMOS = 0.1, 0.35  # A reading that changes on more steps is a position or a clock.
_SHORT = 16  # In demonstrations of at most this many steps, every reading changes on a large share of the steps.
_MOST_FRACTIONS = 32  # A reading that takes more values than this, not all whole, is continuous.
_EVEN = 0.01  # The largest difference between the ticks of a clock, as a share of one tick.
_LEAST_WORTH, _PHASES = 0.3, 10

Levels = Sequence[Float[np.ndarray, " _frames"]]


def is_reached(goal: Goal, shown: Play) -> bool:
    """Returns whether most demonstrations reach the goal, or at least two reach it before their last step.

    Two are enough because the goal may belong to only one route.
    """
    rises = [np.diff(level) > 0 for level in shown.levels(goal)]
    if goal.reading.source == "picture":  # A change in the last frame alone adds nothing to the success flag.
        return mostly([own[:-1].any() for own in rises])
    return mostly([own.any() for own in rises]) or sum(bool(own[:-1].any()) for own in rises) >= 2


def is_plausible(goal: Goal, shown: Play) -> bool:
    """Returns whether the goal is false at the start and its reading changes in discrete steps.

    A reading that counts down must reach 0, which excludes health.
    """
    levels, values = shown.levels(goal), np.unique(goal.reading.read(shown.sources))
    if not mostly([level[: level.argmax() + 1].min() >= level[0] for level in levels]):
        return False
    if goal.test == "falls to" and not mostly([level.max() == 0 for level in levels if level.max() > level[0]]):
        return False
    is_continuous = len(values) > _MOST_FRACTIONS and np.any(values != np.round(values))
    is_busy = shown.steps > _SHORT * len(levels) and np.mean(_changes(goal, shown) != 0) > _BUSY_IN_DEMOS
    return len(values) == 2 or not (is_continuous or is_busy)


def is_whole(goal: Goal, shown: Play) -> bool:
    """Returns whether the reading is a flag or an integer counter.

    Without random play, no other reading can be distinguished from a movement.
    """
    values = np.unique(goal.reading.read(shown.sources))
    return len(values) == 2 or bool(np.all(values == np.round(values)))


def is_clock(goal: Goal, play: Play) -> bool:
    """Returns whether the reading changes by the same amount on every step, until it runs out."""
    changes = _changes(goal, play)
    values = goal.reading.read(play.sources)[1:][~play.is_first[1:]]
    running = changes[(values > values.min()) & (values < values.max())]
    return len(running) > 0 and bool(np.ptp(running) < _EVEN * abs(running.mean()))


def is_earned(goal: Goal, shown: Play, random: Play) -> bool:
    """Returns whether the goal is unlikely to be reached by chance.

    Either random play rarely gets as far in the same time, or the reading follows progress in the demonstrations far
    better than it follows time in random play.
    """
    levels = [level for level in shown.levels(goal) if level.max() > level[0]]
    at_random, changes = random.levels(goal), _changes(goal, random)
    is_calm = np.mean(changes != 0) <= _BUSY_AT_RANDOM
    if not is_calm and changes.min() < 0 < changes.max() and len(np.unique(goal.reading.read(shown.sources))) > 2:
        return False  # The reading moves up and down under random actions.
    top = np.quantile([level.max() for level in levels], 0.5, method="lower")
    soon = int(np.median([np.argmax(level >= top) for level in levels if level.max() >= top]))
    as_far = [level[0] < top <= level[: soon + 1].max() for level in at_random]
    longest = max(map(len, at_random))
    by_progress = _explained(levels, [np.arange(len(level)) / (len(level) - 1) for level in levels])
    by_time = _explained(at_random, [np.arange(len(level)) / longest for level in at_random])
    if is_calm and np.mean(as_far) <= _RARE:
        # Among many unnamed entries, some are always rare by chance.
        return by_progress >= _LEAST_WORTH or not goal.reading.is_nameless
    return by_progress - by_time >= _LEAST_WORTH


def distinct(goals: Iterable[Goal], shown: Play) -> list[Goal]:
    """Returns the goals without duplicates. Among plain numbers a gain is preferred, and otherwise the earlier goal."""
    kept: list[Goal] = []
    rises, changes = np.zeros((2, shown.starts[-1]), bool)
    for goal in sorted(goals, key=lambda goal: (_is_vague(goal), goal.test == "falls to" and not _is_vague(goal))):
        steps = np.diff(goal.level(shown.sources), prepend=0) * ~shown.is_first
        known = changes if _is_vague(goal) else rises
        if goal.reading.source == "picture":  # It may show a change one step before or after a number does.
            known = np.convolve(known, np.ones(3), "same") > 0
        if not mostly(known[steps > 0]):
            kept.append(goal)
            rises, changes = rises | (steps > 0), changes | (steps != 0)
    return kept


def _is_vague(goal: Goal) -> bool:
    """Returns whether the goal is read from a grid or a frame, where one event changes many readings."""
    return goal.reading.source == "picture" or goal.reading.counted is not None


def _changes(goal: Goal, play: Play) -> Float[np.ndarray, " steps"]:
    return np.diff(goal.reading.read(play.sources))[~play.is_first[1:]]


def _explained(levels: Levels, times: Levels) -> float:
    """The share of the levels' variance that the time, from 0 to 1, accounts for."""
    level, phase = np.concatenate(levels), (np.concatenate(times) * _PHASES).astype(int)
    means = np.bincount(phase, level) / np.maximum(np.bincount(phase), 1)
    return float(means[phase].var() / level.var()) if level.var() else 0.0
