"""What the commands do, as functions."""

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hrl_lang import progress
from hrl_lang.agents.agent import Agent
from hrl_lang.demos import importing
from hrl_lang.envs import Environment
from hrl_lang.errors import InputError, check_count, check_path, check_type
from hrl_lang.reports import episodes as recordings
from hrl_lang.reports import page, plan
from hrl_lang.reports.episodes import Recording
from hrl_lang.training import evaluation, hosts, reuse
from hrl_lang.training import folder as run_folder
from hrl_lang.training.evaluation import Evaluation

Folder = str | os.PathLike[str]


def load(run: Folder | None = None, env: Environment | str | None = None) -> Agent:
    """Opens the agent in a run's folder or, by default, the one that is shipped in the package.

    A run on your own environment needs `env` again, since a stored file never chooses what code is run. A run that
    was stopped opens at its latest checkpoint.
    """
    return run_folder.load(reuse.path_of("shipped" if run is None else str(check_path("run", run))), env)


def train(
    out: Folder,
    preset: str | None = None,
    *,
    config: Mapping[str, Any] | None = None,
    demos: Folder | None = None,
    seed: int = 0,
    init: Folder | None = None,
    env: Environment | str | None = None,
) -> Agent:
    """`hrl-lang train`: trains in the folder `out`, or resumes there, writes the report, and gives the agent.

    `config` changes settings by their dotted names, as in `{"high.updates": 500}`.
    """
    from hrl_lang.training import run  # Orbax is slow to import, and only training needs it.

    path, demos_path = check_path("out", out), None if demos is None else check_path("demos", demos)
    source = None if init is None else str(check_path("init", init))
    agent = run.train(path, preset, config, demos_path, seed, source, env, functools.partial(plan.announce, path))
    if hosts.leads() and page.is_due(path):
        progress.note("Writing the report.")
        page.write(path, agent)
    return agent


def evaluate(agent: Agent | None = None, episodes: int = 1000, *, seed: int = 0) -> Evaluation:
    """`hrl-lang eval`: plays `episodes` unseen levels of each task. The result has `success`, `interval`, `returns`."""
    return evaluation.with_progress(_agent(agent), episodes, seed)


def play(agent: Agent | None = None, task: str | None = None, *, seed: int = 0) -> Recording:
    """`hrl-lang watch`: one unseen level, which a notebook shows as a video. By default, of the agent's last task."""
    agent = _agent(agent)
    return recordings.record(agent, agent.world.tasks[-1] if task is None else task, seed)


def command(
    agent: Agent | None, *sentences: str, steps: int | Sequence[int] = 24, task: str | None = None, seed: int = 0
) -> Recording:
    """Has the low level follow your sentences in turn, each for its number of `steps`, in one unseen level.

    The task is by default the world's second, which is "KeyChoiceHard", or its only one.
    """
    given = steps if isinstance(steps, Iterable) else [steps] * len(sentences)
    counts = [check_count("steps", count) for count in given]
    if not sentences or len(counts) != len(sentences):
        raise InputError("Give one sentence or more, and a number of steps for all or for each.")
    agent = _agent(agent)
    task = agent.world.playable[:2][-1] if task is None else task
    return recordings.record_orders(agent, list(zip(sentences, counts, strict=True)), task, seed)


def record(env: Any, folder: Folder, *, played_by: str, name: str = "", consent: str = "") -> Any:
    """Wraps a Gymnasium environment, and adds each episode to the demonstration set in `folder` as it ends.

    The wrapper's `say(sentence)` records what the next actions are for. The other arguments are as for `save_demos`.
    """
    from hrl_lang.demos.gymnasium import RecordDemonstrations  # Gymnasium is an optional extra.

    return RecordDemonstrations(env, check_path("folder", folder), importing.player_of(played_by, name, consent))


def name_of(run: Folder | None) -> str:
    """For recordings, which are shared, and so get a folder's name and not its path."""
    return "shipped" if run is None else Path(run).expanduser().resolve().name


def _agent(agent: Agent | None) -> Agent:
    check_type("The first argument", agent, Agent | None, "an agent from `hrl_lang.load`")
    return agent or load()
