"""Turns each demonstration into the sequence of goals that it reaches, without its slips.

In a slip, a goal loses a unit and regains it before anything else happens, as when a log is dropped and picked up.
"""

from collections.abc import Collection, Sequence

import numpy as np
from jaxtyping import Float

from hrl_lang.goals import thresholds
from hrl_lang.goals.candidates import mostly
from hrl_lang.goals.goals import TOLERANCE, Goal
from hrl_lang.goals.play import Play
from hrl_lang.goals.readings import SUCCESS

FINISH = Goal("", SUCCESS, "happens")
_FEWEST_FOR_A_HABIT = 3  # Demonstrations.

Table = Float[np.ndarray, "frames goals"]


def of(goals: Sequence[Goal], shown: Play) -> list[list[Goal]]:
    """Returns each demonstration's goals in order, each with the value that it reached.

    `FINISH` is appended to all sequences, unless every demonstration reaches a goal on its last step.
    """
    tables = [np.stack(columns, axis=1) for columns in zip(*(_levels(goal, shown) for goal in goals), strict=True)]
    changes = np.concatenate([np.diff(table, axis=0) for table in tables]).T
    units = np.array([np.median(own[own > 0]) for own in changes])
    is_flag = [len(np.unique(np.concatenate(shown.levels(goal)))) == 2 for goal in goals]

    def read(table: Table, used_up: Collection[int]) -> tuple[list[Goal], np.ndarray]:
        return _read(goals, table, units, np.array(is_flag), used_up)

    # If most demonstrations lose and regain something equally often, the task consumes it, so that is not a slip.
    slips = np.array([read(table, ())[1] for table in tables]).T
    is_usual = [
        len(own) >= _FEWEST_FOR_A_HABIT and np.median(own) > 0 and mostly(own == np.median(own)) for own in slips
    ]
    sequences = [read(table, np.flatnonzero(is_usual))[0] for table in tables]
    _add_skipped_steps(sequences, goals, tables, units)
    ends_on_a_goal = all(np.any(table[-1] > table[-2]) for table in tables)
    return sequences if ends_on_a_goal else [[*sequence, FINISH] for sequence in sequences]


def _levels(goal: Goal, shown: Play) -> list[np.ndarray]:
    """Returns the goal's levels. A threshold counts once an episode, from the start of its longest interval."""
    if not goal.is_threshold:
        return shown.levels(goal)
    return [np.float32(1) * (np.arange(len(own)) >= (thresholds.onset(own) or len(own))) for own in shown.levels(goal)]


def _add_skipped_steps(
    sequences: list[list[Goal]], goals: Sequence[Goal], tables: Sequence[Table], units: np.ndarray
) -> None:
    """Inserts the steps that an episode skips because its counter starts closer to a target that all episodes share.

    They go just before the first such step that the demonstration took itself, so all sequences keep the same order.
    """
    starts, tops = np.array([table[0] for table in tables]), np.array([table.max(axis=0) for table in tables])
    for at in np.flatnonzero(tops.std(axis=0) < (tops - starts).std(axis=0)).tolist():
        for sequence, start in zip(sequences, starts[:, at], strict=True):
            free = np.arange(starts[:, at].min() + units[at], start + TOLERANCE, units[at])
            place = next((place for place, goal in enumerate(sequence) if goal.event == goals[at].event), 0)
            sequence[place:place] = [_at(goals[at], level) for level in free]


def _read(
    goals: Sequence[Goal], table: Table, units: np.ndarray, is_flag: np.ndarray, used_up: Collection[int]
) -> tuple[list[Goal], np.ndarray]:
    """Returns one demonstration's sequence of goals, and how often each goal slipped.

    Resetting a flag is a goal of its own, unless it is a slip or happens together with a gain.
    """
    is_momentary = np.array([goal.reading.is_momentary for goal in goals])
    sequence, slips, peaks = [], np.zeros(len(goals), int), table[0] * ~is_momentary
    let_go: dict[int, Goal] = {}  # Since the last gain.
    has_served = np.zeros(len(goals), bool)  # Whether something else was gained while it was held.
    for step in np.flatnonzero(np.any(np.diff(table, axis=0) != 0, axis=1) | table[1:, is_momentary].any(axis=1)) + 1:
        before, now = table[step - 1] * ~is_momentary, table[step]
        if (gains := now > peaks + TOLERANCE).any():
            sequence += [*let_go.values(), *(_at(goals[at], now[at]) for at in np.flatnonzero(gains).tolist())]
            let_go, peaks, has_served = {}, now * ~is_momentary, ~gains
            continue
        for at in np.flatnonzero(now > before).tolist():
            slips[at] += 1
            let_go.pop(at, None)
        for at in np.flatnonzero(now < before).tolist():
            if at in used_up or before[at] - now[at] > units[at] + TOLERANCE:
                peaks[at] = now[at]
            was_held = step > 1 and table[step - 2, at] == before[at]  # For more than one step.
            if is_flag[at] and was_held and before[at] > table[0, at] and step < len(table) - 1:
                let_go[at] = _reverse(goals[at], now[at])
    return sequence + [goal for at, goal in let_go.items() if has_served[at]], slips


def _at(goal: Goal, level: float) -> Goal:
    value = float(f"{level if goal.test == 'rises to' else 0 - level:.6g}")
    return goal._replace(value=value) if goal.is_count else goal


def _reverse(goal: Goal, level: float) -> Goal:
    opposite: dict = {"rises to": "falls to", "falls to": "rises to", "is": "is not"}
    return _at(goal, level)._replace(test=opposite[goal.test])
