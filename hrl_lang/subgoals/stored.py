"""The files of a run's plan, and the sentences that the user may rename. `docs/formats.md` describes them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import align
from align.plumbing import text
from hrl_lang import files
from hrl_lang.agents.guide import FINISH, Guide
from hrl_lang.envs.counters import Counter, Patterns
from hrl_lang.errors import InputError
from hrl_lang.language.menu import Menu, words_of

PLAN, COUNTERS, SENTENCES, PICTURES = "plan.json", "counters.json", "sentences.txt", "pictures"
_WHAT, _VERSION = "list of counters", 1
_FILLERS = ("has", "have", "is", "n", "num", "count", "got")
_PREAMBLE = f"""\
# The agent's sentences. Change what follows a number; it takes effect when the run is next opened, with no training.
# After training, {PICTURES}/1.png shows the first being done, and so on, if the environment can draw.
"""


def write(run: Path, guide: Guide, menu: Menu) -> None:
    """The counters come last, so a run that has them has all three files."""
    guide.plan.save(run / PLAN)
    lines = [
        f"\n# The event {' '.join(event.split())}\n{number}: {sentence}\n"
        for number, (event, sentence) in enumerate(zip(guide.events, menu.sentences, strict=True), 1)
    ]
    files.write_bytes(run / SENTENCES, "".join([_PREAMBLE, *lines]).encode())
    counters = [counter._asdict() for counter in guide.counters]
    fields = {"counters": counters, "units": guide.units, "needs": guide.needs, "task_return": guide.task_return}
    files.write_header(run / COUNTERS, _WHAT, _VERSION, fields)


def read_guide(run: Path) -> Guide:
    stored = files.read_header(run / COUNTERS, _WHAT, _VERSION, "repeat the run's `hrl-lang train` command")
    with files.reading(run / PLAN):
        if not isinstance(plan := align.load(run / PLAN), align.Plan):
            raise ValueError("it holds no plan")
    with files.reading(run / COUNTERS):
        counters = tuple(map(_counter, stored["counters"]))
        units, *needs = (tuple(map(float, row)) for row in (stored["units"], *stored["needs"]))
        guide = Guide(plan, counters, units, tuple(needs), float(stored["task_return"]))
        if {len(units), *map(len, needs)} != {len(counters)} or len(needs) != len(guide.step_subgoals):
            raise ValueError(f"it does not fit {PLAN}")
        return guide


def _counter(stored: dict[str, Any]) -> Counter:
    patterns = stored.get("patterns") and Patterns.of(*stored["patterns"])
    fields: dict[str, Any] = {"entries": tuple(map(int, stored["entries"])), "patterns": patterns}
    return files.checked(Counter(**stored | fields))


def read_menu(run: Path, guide: Guide) -> Menu:
    """Without the file, the sentences are those that the run began with."""
    if not (path := run / SENTENCES).exists():
        return default_menu(guide)
    sentences: dict[int, str] = {}
    for row, line in enumerate(text.decode(path.read_bytes(), path, "plain text").split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not (found := re.fullmatch(r"\s*([0-9]{1,6})\s*[:.)\s](.*)", line)) or int(found[1]) in sentences:
            raise InputError(f"{path}, line {row}: expected a new number and its sentence, as in '1: get wood'.")
        sentences[int(found[1])] = " ".join(found[2].split())
    if sorted(sentences) != (numbers := list(range(1, len(guide.events) + 1))):
        raise InputError(f"{path} has the numbers {sorted(sentences)}; give a sentence for each of {numbers}.")
    try:
        return Menu(tuple(sentences[number] for number in numbers))
    except ValueError as error:
        raise InputError(f"{path}: {error}; give each step its own.") from error


def default_menu(guide: Guide) -> Menu:
    """Short names if they differ, or else whole ones, or else numbered ones."""
    whole = [f"{'get' if one.sign > 0 else 'clear'} {_words(one.name)}" for one in guide.counters]
    short = [f"{'get' if one.sign > 0 else 'clear'} {_words(_last_part(one.name), _FILLERS)}" for one in guide.counters]
    numbered = [f"{sentence} {number}" for number, sentence in enumerate(whole, 1)]
    own = next(one for one in (short, whole, numbered) if len(set(map(words_of, one))) == len(one))
    return Menu((*own, *["finish the task"] * (FINISH in guide.events)))


def _last_part(name: str) -> str:
    """Of a path such as "inventory/wood". A place in a tuple says nothing by itself."""
    return name if (last := name.rpartition("/")[2])[:1].isdigit() else last


def _words(name: str, without: Sequence[str] = ()) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_/]", " ", name).lower().split()
    return " ".join([word for word in words if word not in without] or words)
