"""A sentence for each step of a plan, from the name of what it reads."""

import collections
import re
from collections.abc import Sequence

from hrl_lang.goals.goals import Goal
from hrl_lang.language.menu import words_of

_FILLERS = ("has", "have", "is", "n", "num", "count", "got", "holding", "carrying")
_STATE = re.compile(r"^(at|in|near|on) | (open|on|off|up|down|ready|shut)$|[^e]ed$")  # A state, not an item.
_OF_A_POINT = "pos", "qpos", "pose", "position", "robot0", "extra", "xyz", "xy", "angle", "opening", "width"
_IN_FULL = {"eef": "hand", "ee": "hand", "tcp": "hand", "obj": "object"}
_GRIPPER, _HINGED = re.compile(r"(gripper|claw|fingers?)$"), re.compile(r"(door|drawer|window|lid|gate)$")
_TURNED = re.compile(r"(latch|knob|valve|dial|lever|wheel)$")


def for_steps(goals: Sequence[Goal], of_events: Sequence[str] | None = None) -> list[str]:
    """Returns a sentence for each step. A repeated event gets a suffix such as "a 2nd time".

    Unless `of_events` gives a sentence for each event, the first of these forms that is unambiguous is used: short
    names, full names, numbered names.
    """
    events = {goal.event: goal for goal in goals}
    short, whole = ([_sentence(goal, goals, brief) for goal in events.values()] for brief in (True, False))
    numbered = [f"{sentence} {number}" for number, sentence in enumerate(whole, 1)]
    chosen = of_events or next(one for one in (short, whole, numbered) if len(set(map(words_of, one))) == len(one))
    by_event, times, sentences = dict(zip(events, chosen, strict=True)), collections.Counter[object](), []
    for goal in goals:
        sentence = by_event[goal.event]
        if goal.test == "falls to" and goal.value and not of_events:  # Only reaching zero clears a counter.
            sentence = re.sub(r"^clear (.+)", rf"reduce \1 to {goal.value:g}", sentence)
        times[goal.event, sentence] += 1
        sentences.append(sentence + _which_time(times[goal.event, sentence]))
    return sentences


def _sentence(goal: Goal, goals: Sequence[Goal], brief: bool) -> str:
    if goal.reading.is_momentary:
        return goal.reading.name if goal.reading.source == "subgoal" else "finish the task"
    name = _words(_last_part(goal.reading.name), _FILLERS) if brief else _words(goal.reading.name)
    name = f"entry {name}" if name.replace(" ", "").isdecimal() else name  # An index into a tuple.
    first = next(other for other in goals if other.reading == goal.reading)
    if goal.is_threshold:
        return _for_threshold(goal, name, goal.test == first.test)
    if goal.test == "falls to":
        return f"{'clear' if first.test == goal.test else 'undo' if _STATE.search(name) else 'drop'} {name}"
    if goal.test == "rises to":
        return f"get {name}"
    return f"set {name} to {goal.value:g}" if goal.test == "is" else f"change {name} from {goal.value:g}"


def _for_threshold(goal: Goal, name: str, is_first: bool) -> str:
    points, rises = [_words(point, _OF_A_POINT) for point in goal.reading.of], goal.test == "is above"
    points = [_IN_FULL.get(point, point) for point in points]
    if len(points) == 2:
        return f"bring the {points[0]} to the {points[1]}"
    if points:
        return (
            f"bring the {points[0]} to its place"
            if goal.reading.place
            else f"{'lift' if rises else 'lower'} the {points[0]}"
        )
    name = _words(name, _OF_A_POINT)
    if _GRIPPER.search(name):  # Simulators disagree on which way is open, but a task begins by grasping.
        return f"{'close' if is_first else 'open'} the {name}"
    if _HINGED.search(name):  # Its joint is at 0 when it is shut.
        return f"{'open' if rises == (goal.value > 0) else 'close'} the {name}"
    if _TURNED.search(name):
        return f"turn the {name}" + ("" if is_first else " back")
    return f"{'increase' if rises else 'decrease'} {name if goal.reading.is_nameless else f'the {name}'}"


def _which_time(count: int) -> str:
    ending = "th" if count % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(count % 10, "th")
    return f" a {count}{ending} time" if count > 1 else ""


def _last_part(name: str) -> str:
    """Returns the last part of a path such as "inventory/wood", or the whole path if that part is an index."""
    return name if (last := name.rpartition("/")[2])[:1].isdigit() else last


def _words(name: str, without: Sequence[str] = ()) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_/]", " ", name).lower().split()
    return " ".join([word for word in words if word not in without] or words)
