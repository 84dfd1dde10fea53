"""The worlds that ship with the library, by name. Their code is imported only when it is asked for."""

import dataclasses
import pkgutil
from collections.abc import Sequence
from typing import Any

from hrl_lang.errors import InputError, check_choice

# Stored with runs: raise it when a change to a world's physics, levels or observations would mislead trained weights.
VERSION = 1
TASKS = ("KeyChoice", "KeyChoiceHard", "KeyGateChoice", "KeyGateChoiceHard")


@dataclasses.dataclass(frozen=True)
class Entry:
    """A world's tasks, and the import paths of its parts."""

    tasks: tuple[str, ...]
    make: str  # A function from one or more tasks, and options, to an `Environment`.
    scripts: str = ""  # Its scripted players: a `demos.scripts.Scripts`.
    listener: str = ""  # Tells the orders that its low levels know from other text: a `language.own_words.OwnWords`.
    frames: str = ""  # A compact format for its demonstrations: a `demos.frames.Frames`.
    options: str = ""  # A module that does not load JAX, with the record `Options`, and `PRESETS` that change `BASE`.
    recipe: str = ""  # A module with `open_world(settings)` and `Additions`, a `training.additions.Additions`.


WORLDS = {
    "keygate": Entry(
        (*TASKS, "KeyChain"),
        make="hrl_lang.worlds.keygate.tasks:make",
        scripts="hrl_lang.worlds.keygate.players.scripts:KeyGateScripts",
        listener="hrl_lang.worlds.keygate.players.hearing:KeyGateListener",
        frames="hrl_lang.worlds.keygate.players.poses:Poses",
        options="hrl_lang.worlds.keygate.options",
        recipe="hrl_lang.worlds.keygate.recipe",
    ),
    "rooms": Entry(("FourRooms", "EightRooms"), make="hrl_lang.envs.rooms.env:make"),
}
DEFAULT = WORLDS["keygate"]  # Where an agent is trained without --env.
ALL_TASKS = tuple(task for entry in WORLDS.values() for task in entry.tasks)


def entry_for(task: str | Sequence[str]) -> Entry:
    names = list(task) if isinstance(task, Sequence) and not isinstance(task, str) else [task]
    if not names:
        raise InputError(f"No task was given; choose from {', '.join(ALL_TASKS)}.")
    check_choice("task", names[0], ALL_TASKS)
    return next(entry for entry in WORLDS.values() if names[0] in entry.tasks)


def make(task: str | Sequence[str], *arguments: Any, **options: Any) -> Any:
    """Builds an environment by name.

    One or several of `TASKS` take `observation`, `height`, `width` and `time_limit`, and "KeyChain" also takes
    `stages`. One of `rooms.TASKS` takes `repaired` and `slip`.
    """
    return pkgutil.resolve_name(entry_for(task).make)(task, *arguments, **options)
