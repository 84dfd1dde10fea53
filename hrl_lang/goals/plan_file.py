"""A plan as one small file that a user can edit, and a run's own copy of it. `docs/formats.md` describes both."""

import dataclasses
import difflib
import functools
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

import jax
import json5
from pydantic import ConfigDict, Field, TypeAdapter
from pydantic.dataclasses import dataclass

from align.plumbing import text
from align.plumbing.documents import Format
from hrl_lang import files
from hrl_lang.config import validated
from hrl_lang.envs import Environment
from hrl_lang.errors import InputError
from hrl_lang.goals import readings
from hrl_lang.goals.find import MOST_STEPS
from hrl_lang.goals.goals import Goal, Test
from hrl_lang.goals.plan import Plan, Wordings
from hrl_lang.goals.readings import Reading
from hrl_lang.language.menu import Menu, words_of

STEPS, SENTENCES = "steps.json", "sentences.txt"
FORMAT = Format("hrl-lang plan", 1, "a plan", "make one with `hrl-lang plan`")
_HELP = (
    "Rename a step in 'say', list other wordings in 'also', delete or add a line, or take a number out of 'after'. "
    "'when' is a name, then 'rises to N', 'falls to N', 'is N', 'is not N', 'is above N', 'is below N' or 'happens'."
)
_TESTS = "|".join(sorted(set(get_args(Test)) - {"happens"}, key=len, reverse=True))
_WHEN = re.compile(rf"\s*(.+?)\s+(?:({_TESTS})\s+([-+]?\d*\.?\d+(?:e[-+]?\d+)?)|(happens))\s*", re.S)
_PREAMBLE = """\
# The agent's sentences, numbered as in the printed plan. Change what follows a number; it takes effect when the run is
# next opened, with no training. Below a sentence, each line 'also: TEXT' adds another way to order it.
"""


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class _Step:
    number: float  # So that 2.5 can go between 2 and 3.
    say: str
    when: str
    after: tuple[float, ...] = ()
    routes: tuple[int, ...] = ()  # Empty means all routes.
    also: tuple[str, ...] = ()
    margin: Annotated[float, Field(ge=0)] = 0.0


def when(goal: Goal) -> str:
    return f"{goal.reading.name} {goal.test}" + ("" if goal.test == "happens" else f" {goal.value:.9g}")


def write_new(path: Path, plan: Plan) -> None:
    """Never replaces another file, which may hold a user's edits."""
    if path.exists() and path.read_bytes() != _content(plan):
        raise InputError(f"{path} already holds something else; delete it, or choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_bytes(path, _content(plan))


def _content(plan: Plan) -> bytes:
    """A step is one line, with the number that it is printed with."""
    lines = []
    for at, goal in enumerate(plan.goals):
        step: dict[str, Any] = {"number": at + 1, "say": goal.sentence, "when": when(goal)}
        step |= {"also": also} if (also := _also(plan, at)) else {}
        step |= {"margin": goal.margin} if goal.margin else {}
        step["after"] = [i + 1 for i, j in plan.edges if j == at]
        routes = [number for number, steps in enumerate(plan.routes, 1) if at in steps]
        lines.append(_json(step if len(routes) == len(plan.routes) else step | {"routes": routes}))
    fields = {
        "format": _json(FORMAT.name),
        "version": _json(FORMAT.version),
        "help": _json(_HELP),
        "steps": "[\n    " + ",\n    ".join(lines) + "\n  ]",
        "readings": _json([_fields(reading) for reading in {goal.reading: None for goal in plan.goals}]),
        "measured": _json({"edges": plan.edges, "needs": plan.needs, "return": plan.task_return}),
    }
    body = ",\n".join(f'  "{name}": {value}' for name, value in fields.items())
    return f"{{\n{body}\n}}\n".encode()


def read(path: Path, env: Environment) -> Plan:
    """Returns the plan as the user edited it. The needs of its steps are not measured yet."""
    if not path.is_file():
        raise InputError(f"There is no plan at {path}; {FORMAT.cure}.")
    try:  # JSON5 forgives the comma that deleting the last line leaves.
        document = FORMAT.checked(json5.loads(text.decode(path.read_bytes(), path, "plain text")), path)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path}, line {str(error).removeprefix('<string>:')}; correct it there.") from None
    with files.reading(path):
        stored = TypeAdapter(list[Reading]).validate_python(document.get("readings", []))
        found_edges = [(int(i) + 1, int(j) + 1) for i, j in document.get("measured", {}).get("edges", ()) if i < j]
    try:
        steps = [_step(line, one) for line, one in enumerate(validated(list, document.get("steps"), "steps"), 1)]
        plan = _plan(steps, {**readings.by_name(env), **{reading.name: reading for reading in stored}}, found_edges)
    except ValueError as error:
        raise InputError(f"{path}: {str(error).rstrip('.')}.") from error
    return fitting(plan, env, path)


def fitting(plan: Plan, env: Environment, path: Path) -> Plan:
    """Refuses a plan that reads what `env` lacks."""
    wanted, seen = [goal.reading for goal in plan.goals], env.observation_spec
    frames = {reading.patterns.frame for reading in wanted if reading.patterns}
    known = jax.eval_shape(lambda seen: readings.sources(env, seen, seen, False), seen)
    lacking = [frame for frame in frames if ("observation", frame) not in known]
    for one in wanted:
        if not one.patterns and getattr(known.get((one.source, one.part)), "size", 0) <= range(*one.entries)[-1]:
            lacking.append(one.name)
        if one.to and getattr(known.get(("observation", one.to[0])), "size", 0) < one.to[1] + len(range(*one.entries)):
            lacking.append(one.name)
    if lacking:
        raise InputError(
            f"The plan in {path} reads {lacking[0]!r}, which this environment lacks; give a plan of this environment."
        )
    return plan


def write_for_run(run: Path, plan: Plan) -> None:
    """Writes a run's two plan files. `STEPS` is written last, so a run that has it has both."""
    lines = [
        f"\n# When {' '.join(when(goal).split())}\n{number}: {goal.sentence}\n"
        + "".join(f"also: {wording}\n" for wording in _also(plan, number - 1))
        for number, goal in enumerate(plan.goals, 1)
    ]
    files.write_bytes(run / SENTENCES, "".join([_PREAMBLE, *lines]).encode())
    files.write_bytes(run / STEPS, _content(plan))


def read_of_run(run: Path, env: Environment) -> Plan:
    """Without `SENTENCES`, the sentences are those that the run began with."""
    plan = read(run / STEPS, env)
    with files.reading(run / STEPS):
        stored = FORMAT.read(run / STEPS)["measured"]
        needs = tuple((route, i, j) for route, i, j in stored["needs"])
        if not all(plan.before[need] for need in needs):
            raise ValueError("its dependencies do not fit its steps")
        plan = dataclasses.replace(plan, needs=needs, task_return=float(stored["return"]))
    if not (run / SENTENCES).exists():
        return plan
    sentences, wordings = read_sentences(run / SENTENCES, len(plan.goals))
    return dataclasses.replace(plan.renamed(sentences), wordings=wordings)


def read_sentences(path: Path, count: int) -> tuple[list[str], Wordings]:
    sentences, wordings = dict[int, str](), list[tuple[int, str]]()
    for row, line in enumerate(text.decode(path.read_bytes(), path, "plain text").split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if sentences and (also := re.fullmatch(r"\s*also\s*:(.*)", line, re.I)):
            wordings.append(([*sentences][-1] - 1, " ".join(also[1].split())))
            continue
        if not (found := re.fullmatch(r"\s*([0-9]{1,6})\s*[:.)\s](.*)", line)) or int(found[1]) in sentences:
            raise InputError(f"{path}, line {row}: expected a new number and its sentence, as in '1: get wood'.")
        sentences[int(found[1])] = " ".join(found[2].split())
    if sorted(sentences) != (numbers := list(range(1, count + 1))):
        raise InputError(f"{path} has the numbers {sorted(sentences)}; give a sentence for each of {numbers}.")
    try:
        _check_distinct(in_order := [sentences[number] for number in numbers], wordings)
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from error
    return in_order, tuple(wordings)


def _check_distinct(sentences: Sequence[str], wordings: Sequence[tuple[int, str]]) -> None:
    distinct = {(step, words_of(text)): text for step, text in (*wordings, *enumerate(sentences))}
    try:
        Menu(tuple(distinct.values()))
    except ValueError as error:
        raise ValueError(f"{error}; give each step its own") from error


def _also(plan: Plan, step: int) -> list[str]:
    return [wording for at, wording in plan.wordings if at == step]


def _step(line: int, stored: object) -> _Step:
    try:
        return validated(_Step, stored)
    except InputError as error:
        raise ValueError(f"in entry {line} of the steps, {error}") from error


def _plan(steps: list[_Step], known: dict[str, Reading], found_edges: Sequence[tuple[int, int]]) -> Plan:
    """`found_edges` are the pairs of step numbers that the file was written with, before any edits."""
    numbers = [step.number for step in steps]

    @functools.cache
    def in_place_of(number: float) -> set[float]:
        """A deleted step stands for the steps that it waited for."""
        return {number} if number in numbers else set().union(*(in_place_of(i) for i, j in found_edges if j == number))

    if not 0 < len(steps) <= MOST_STEPS:
        raise ValueError(f"it has {len(steps)} steps; give from 1 to {MOST_STEPS}")
    edges = set()
    for at, step in enumerate(steps):
        if step.number in numbers[:at]:
            raise ValueError(f"two steps have the number {step.number:g}; give each its own, such as 2.5 for a new one")
        for number in step.after:
            if number in numbers[at:] or (number not in numbers and number > step.number):
                raise ValueError(f"step {step.number:g} is after {number:g}, which is not above it; move one of them")
            edges |= {(i, at) for i in range(at) if numbers[i] in in_place_of(number)}
    labels = sorted({route for step in steps for route in step.routes}) or [1]
    routes = [[at for at, step in enumerate(steps) if label in step.routes or not step.routes] for label in labels]
    goals = tuple(_goal(step, known) for step in steps)
    wordings = [(at, " ".join(text.split())) for at, step in enumerate(steps) for text in step.also]
    _check_distinct([goal.sentence for goal in goals], wordings)
    return Plan(goals, tuple(sorted(edges)), tuple(map(tuple, routes)), wordings=tuple(wordings))


def _goal(step: _Step, known: dict[str, Reading]) -> Goal:
    if not (found := _WHEN.fullmatch(step.when)):
        raise ValueError(f"step {step.number:g} has the test {step.when!r}; write one such as 'wood rises to 2'")
    name, test, value = found[1], found[2] or found[4], float(found[3] or 1)
    if name not in known:
        some = ", ".join(map(repr, difflib.get_close_matches(name, known, n=5, cutoff=0)))
        raise ValueError(f"step {step.number:g} reads {name!r}, which this environment lacks; the nearest are {some}")
    if known[name].is_momentary != (test == "happens"):
        raise ValueError(
            f"step {step.number:g}: use 'happens' for success and for declared sub-goals, and for nothing else"
        )
    goal = Goal(" ".join(step.say.split()), known[name], test, value)  # type: ignore[arg-type]
    return goal._replace(margin=step.margin) if goal.is_threshold else goal


def _fields(reading: Reading) -> dict[str, Any]:
    """Returns the reading's fields, except those that have their default values."""
    defaults = Reading._field_defaults
    return {name: value for name, value in reading._asdict().items() if name not in defaults or value != defaults[name]}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
