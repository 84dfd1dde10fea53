"""Plays a speaker on many levels, counts its successes, and saves its episodes."""

import dataclasses
import itertools
import os
from collections.abc import Sequence
from typing import Any

from hrl_lang import api, progress, seeds
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.demos import store
from hrl_lang.demos.demonstrations import Player
from hrl_lang.demos.recorder import blank_frames
from hrl_lang.demos.writer import Writer, notes_on
from hrl_lang.envs import host_calls, success
from hrl_lang.envs.protocol import Environment
from hrl_lang.errors import InputError, check_count, check_path, check_type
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


@host_calls.own_errors()
def play(
    speaker: Speaker,
    episodes: int,
    *,
    tasks: str | Sequence[str] | None = None,
    seed: int = 0,
    run: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    name: str | None = None,
    env: Environment | str | None = None,
) -> Result:
    """Has `speaker` command the low level of `run`, or the shipped one, on `episodes` unseen levels of each task.

    Each episode, solved or not, is added to the demonstration set `out` as it ends. `name` names the speaker there
    and in the result; by default it is the speaker's `name` or `__name__`. `tasks` are by default the run's, and `env`
    is as for `hrl_lang.load`.

    A reply is cut down to its first line that is not a preamble, or to what follows a label such as "Command:". If the
    agent does not understand that, the last sentence stands and the turn counts as silent. With `out`, it plays other
    levels than `evaluate` does, because saved episodes may be trained on.
    """
    if not callable(speaker):
        raise InputError(f"The speaker must be a callable from a history to a sentence, not {type(speaker).__name__}.")
    check_type("name", name, str | None, "a string")
    episodes, seed = check_count("episodes", episodes), seeds.check(seed)
    agent, names = prepare(run, env, tasks)
    name = name or str(getattr(speaker, "name", getattr(speaker, "__name__", type(speaker).__name__)))
    players = Player("agent", name), Player("agent", f"{api.name_of(run)} under {name}")
    writer, first = None, 0
    if out is not None:
        source, like = {"players": name, "seed": seed, **notes_on(agent.world)}, blank_frames(agent.world)
        writer = Writer(check_path("out", out), source, like)
        # Repeating a command adds new episodes, and not copies.
        first = _FIRST_SAVED_LEVEL + store.prepare(writer.folder, source, like)

    by_task: dict[str, list[success.Played]] = {task: [] for task in names}
    turns, said = 0, 0
    with progress.bar(name, episodes * len(names), "level") as bar:
        # The tasks take turns, so that an interrupted set has its share of each.
        for number, task in itertools.product(range(episodes), names):
            key = rollout.level_keys(agent.world, task, seed, first + number, 1)[0]
            played, length = episode.play(speaker, agent, task, key)
            goals = played.env.briefing.goals
            demonstration = played.demonstration(goals[0].name if goals else "", *players)
            if writer:
                writer.add(demonstration)
                writer.flush()
            by_task[task].append(played.played)
            turns, said = turns + length, said + len(played.utterances)
            bar.update()
    if turns > said:
        progress.note(
            f"{turns - said} of {turns} replies had no usable sentence, so the previous order stayed in force."
        )
    successes = {task: sum(own) for task, own in success.by_task(by_task, agent.world.success).items()}
    returns = {task: float(sum(one.rewards.sum() for one in own)) / episodes for task, own in by_task.items()}
    return Result(episodes, seed, successes, name, turns, turns - said, returns=returns)


def prepare(
    run: str | os.PathLike[str] | None, env: Environment | str | None, tasks: str | Sequence[str] | None
) -> tuple[Agent, list[str]]:
    """Returns the agent and the tasks, or raises `InputError`."""
    agent = api.load(run, env)
    agent.check_follows()
    names: Any = agent.world.tasks if tasks is None else tasks if isinstance(tasks, list | tuple) else [tasks]
    if not names:
        raise InputError(f"No task was given; choose from {', '.join(agent.world.playable)}.")
    for task in names:
        agent.world.make([task])
    return agent, list(dict.fromkeys(names))
