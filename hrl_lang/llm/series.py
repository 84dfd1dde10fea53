"""Plays a speaker on many levels, counts its successes, and saves its episodes."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from hrl_lang import envs, progress, seeds
from hrl_lang.agents.agent import load
from hrl_lang.demos import store
from hrl_lang.errors import InputError, check_choice, check_count
from hrl_lang.language.tokenizer import MAX_TOKENS
from hrl_lang.llm import episode
from hrl_lang.llm.history import Speaker
from hrl_lang.training import evaluation

# Saved episodes may be trained on, so their levels lie far beyond any that an evaluation counts.
_FIRST_SAVED_LEVEL = 2**30


@dataclasses.dataclass(frozen=True)
class Result(evaluation.Evaluation):
    """`success`, `interval` and `successes` are by task. The turns are counted over all episodes."""

    speaker: str
    turns: int
    silent_turns: int


def play(
    speaker: Speaker,
    episodes: int,
    *,
    tasks: str | Sequence[str] = envs.TASKS,
    seed: int = 0,
    run: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    name: str | None = None,
) -> Result:
    """Has `speaker` command the low level of `run`, or the shipped one, on `episodes` unseen levels of each task.

    Each episode, solved or not, is added to the demonstration set `out` as it ends. `name` names the speaker there
    and in the result; by default it is the speaker's `name` or `__name__`.
    """
    if not callable(speaker):
        raise InputError(f"The speaker must be a callable from a history to a sentence, not {type(speaker).__name__}.")
    successes = dict.fromkeys([tasks] if isinstance(tasks, str) else tasks, 0)
    check(episodes, list(successes), seed)
    agent = load(run)
    agent.hierarchy(envs.TASKS[0])  # Refuses a flat agent before anything is written.
    name = name or str(getattr(speaker, "name", getattr(speaker, "__name__", type(speaker).__name__)))
    low_level = "shipped" if run is None else Path(run).expanduser().resolve().name
    players = store.Player("agent", name), store.Player("agent", f"{low_level} under {name}")
    folder, source = None if out is None else Path(out).expanduser(), {"players": name, "seed": seed}
    first = 0 if folder is None else _FIRST_SAVED_LEVEL + _open_set(folder, source)

    turns, said = 0, []
    with progress.bar(name, episodes * len(successes), "level") as bar:
        # The tasks take turns, so that an interrupted set has its share of each.
        for number, task in ((number, task) for number in range(episodes) for task in successes):
            played = episode.play(speaker, agent, task, evaluation.level_keys(seed, task, first + number, 1)[0])
            if folder is not None:
                steps = len(played.frames.seconds) - 1
                record = store.Episode(task, "apple", steps, played.success, *players, played.utterances)
                store.append(folder, store.Demonstrations([record], played.frames), source)
            successes[task] += played.success
            turns += played.turns
            said += [utterance.text for utterance in played.utterances]
            bar.update()
    if turns > len(said):
        progress.note(f"Warning: {turns - len(said)} of {turns} replies held no sentence; the one before stood.")
    if too_long := agent.tokenizer.count_too_long(said):
        progress.note(f"Warning: {too_long} of {len(said)} sentences were cut at {MAX_TOKENS} tokens.")
    return Result(episodes, seed, successes, name, turns, turns - len(said))


def check(episodes: int, tasks: Sequence[str], seed: int) -> None:
    check_count("episodes", episodes)
    if not tasks:
        raise InputError(f"No task was given; choose from {', '.join(envs.TASKS)}.")
    for task in tasks:
        check_choice("task", task, envs.TASKS)
    seeds.check(seed)


def _open_set(folder: Path, source: dict[str, object]) -> int:
    """How many levels to skip, so that repeating a command adds new episodes and not copies."""
    store.prepare(folder, source)
    try:
        return len(store.shard_paths(folder))
    except InputError:  # It is empty.
        return 0
