"""Training, evaluating and watching from Python, without flags."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hrl_lang import progress
from hrl_lang.agents.agent import Agent, load
from hrl_lang.envs import Environment
from hrl_lang.envs.keygate.levels import NAMES
from hrl_lang.errors import InputError, check_choice, check_count
from hrl_lang.reports import episodes as recordings
from hrl_lang.reports import page
from hrl_lang.reports.episodes import Recording
from hrl_lang.training import evaluation, hosts, presets, run
from hrl_lang.training.evaluation import Evaluation

Folder = str | os.PathLike[str]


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
    folder, demos_folder = Path(out).expanduser(), None if demos is None else Path(demos).expanduser()
    preset = presets.default(init, env) if preset is None else preset
    agent = run.train(folder, preset, config, demos_folder, seed, None if init is None else os.fspath(init), env)
    if hosts.leads() and not (folder / page.FILE).exists():
        progress.note("Writing the report.")
        page.write(folder, agent)
    return agent


def evaluate(agent: Agent | None = None, episodes: int = 1000, *, seed: int = 0) -> Evaluation:
    """`hrl-lang eval`: plays `episodes` unseen levels of each task. The result has `success` and `interval`."""
    return evaluation.with_progress(_agent(agent), episodes, seed)


def play(agent: Agent | None = None, task: str | None = None, *, seed: int = 0) -> Recording:
    """`hrl-lang watch`: one unseen level, which a notebook shows as a video. By default, of the agent's last task."""
    agent = _agent(agent)
    task = agent.tasks[-1] if task is None else task
    return recordings.record(_watchable(agent, task), task, seed)


def command(
    agent: Agent | None, *sentences: str, steps: int | Sequence[int] = 24, task: str = "KeyChoiceHard", seed: int = 0
) -> Recording:
    """Has the low level follow your sentences in turn, each for its number of `steps`, in one unseen level."""
    given = steps if isinstance(steps, Iterable) else [steps] * len(sentences)
    counts = [check_count("steps", count) for count in given]
    if not sentences or len(counts) != len(sentences):
        raise InputError("Give one sentence or more, and a number of steps for all or for each.")
    return recordings.record_orders(_watchable(agent, task), list(zip(sentences, counts, strict=True)), task, seed)


def _agent(agent: Agent | None) -> Agent:
    if not isinstance(agent, Agent | None):
        raise InputError(f"The first argument must be an agent from `hrl_lang.load`, not {agent!r}.")
    return agent or load()


def _watchable(agent: Agent | None, task: str) -> Agent:
    if (agent := _agent(agent)).foreign is not None:
        raise InputError("Only the key and gate tasks can be drawn; `evaluate` plays other environments.")
    check_choice("task", task, NAMES)
    return agent
