"""What the commands do, as functions."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import align
from hrl_lang import files, progress
from hrl_lang import seeds as random_seeds
from hrl_lang.agents.agent import Agent
from hrl_lang.demos.importing import player_of
from hrl_lang.envs import Environment, host_calls
from hrl_lang.errors import InputError, check_count, check_path, check_type
from hrl_lang.goals import find, labels, moments, plan_file
from hrl_lang.goals.survey import Survey
from hrl_lang.reports import episodes as recordings
from hrl_lang.reports import labels as label_files
from hrl_lang.reports import page, spread
from hrl_lang.reports import plan as plans
from hrl_lang.reports.episodes import Recording
from hrl_lang.reports.labels import Labelled
from hrl_lang.reports.plan import Findings
from hrl_lang.reports.spread import Spread
from hrl_lang.training import evaluation, hosts, request, reuse, run, several
from hrl_lang.training import folder as run_folder
from hrl_lang.training.evaluation import Evaluation

Folder = str | os.PathLike[str]


def load(run: Folder | None = None, env: Environment | str | None = None) -> Agent:
    """Opens the agent in a run's folder or, by default, the one that is shipped in the package.

    A run on your own environment needs `env` again, since a stored file never chooses what code is run. A run that
    was stopped opens at its latest checkpoint.
    """
    return run_folder.load(reuse.path_of("shipped" if run is None else str(check_path("run", run))), env)


@host_calls.own_errors()
def train(
    out: Folder,
    preset: str | None = None,
    *,
    config: Mapping[str, Any] | None = None,
    demos: Folder | None = None,
    seed: int = 0,
    init: Folder | None = None,
    env: Environment | str | None = None,
    plan: Folder | None = None,
    steps: int | None = None,
) -> Agent:
    """`hrl-lang train`: trains in the folder `out`, or resumes there, writes the report, and gives the agent.

    `config` changes settings by their dotted names, as in `{"high.updates": 500}`. `plan` is a file that
    `hrl_lang.plan` wrote. `steps` is the most steps of the environment to learn from.
    """
    path, source = check_path("out", out), _source(init)
    asked = request.settle(path, preset, config, _path("demos", demos), seed, source, env, _path("plan", plan), steps)
    (agent,) = run.train(_reporting(run.Job(path, asked)))
    _report(path, agent)
    return agent


@host_calls.own_errors()
def train_seeds(
    out: Folder,
    seeds: Iterable[int],
    preset: str | None = None,
    *,
    config: Mapping[str, Any] | None = None,
    demos: Folder | None = None,
    init: Folder | None = None,
    env: Environment | str | None = None,
    plan: Folder | None = None,
    steps: int | None = None,
) -> Spread:
    """`hrl-lang train --seeds`: trains each of `seeds` in `out/seed-N`, and by cloning alone in `out/cloning-N`.

    In a JAX environment the seeds are vmapped. `out/report.html` shows their spread. The other arguments are as for
    `train`.
    """
    path, chosen = check_path("out", out), random_seeds.check_several(seeds)
    several.check_out(path)
    inputs = _path("demos", demos), chosen[0], _source(init), env, _path("plan", plan), steps
    asked = request.settle(several.begun(path, chosen), preset, config, *inputs)
    several.check(path, asked)
    first, *others = (_reporting(job) for job in several.jobs(path, several.TRAINED, asked, chosen))
    jobs = [first, *(job._replace(on_start=lambda _: None) for job in others)]  # All have the same plan.
    agents = several.train(jobs)
    for job, agent in zip(jobs, agents, strict=True):
        _report(job.run, agent)
    several.train_baselines(path, asked, chosen, agents)
    result = Spread.read(path, chosen, agents)
    if hosts.leads():
        spread.write(path, result)
    return result


@host_calls.own_errors()
def plan(
    demos: Folder,
    env: Environment | str | None = None,
    out: Folder | None = None,
    *,
    plan: Folder | None = None,
    names: Mapping[str, Any] | None = None,
    on_found: Callable[[Findings], object] = lambda _: None,
) -> Findings:
    """`hrl-lang plan`: finds the plan in wordless demonstrations, or reads the file `plan`, and gives its evidence.

    With `out`, it writes the plan there for you to edit, and a picture beside it. `on_found` is called before that.
    Without an `env`, `names` may name the entries of a vector, as for `from_gymnasium`.
    """
    path, survey = _path("out", out), Survey.of(check_path("demos", demos), env, names)
    env, won = survey.env, survey.successes
    found = find.find(won, env)[0] if plan is None else plan_file.read(check_path("plan", plan), env)
    on_found(findings := Findings(labels.Labels.of(found, won, env)))
    found = found if plan is None else labels.measured(found, won, env)  # It refuses a step that is never reached.
    if path:
        plan_file.write_new(path, found)
        start = recordings.first_state(env, random_seeds.key(0, random_seeds.Stream.RANDOM_PLAY))
        can_draw = survey.world and env.can_replay and env.render_video(start) is not None
        figure = plans.evidence(findings.labels, env, moments.by_exploring(found, won, env) if can_draw else {})
        align.plots.save(figure, picture := path.with_name(f"{path.stem}-evidence.png"))
        progress.note(f"Wrote {path}, which you can edit and give to `train --plan`, and {picture}.")
    return findings


@host_calls.own_errors()
def label(
    demos: Folder,
    out: Folder,
    *,
    plan: Folder | None = None,
    env: Environment | str | None = None,
    names: Mapping[str, Any] | None = None,
) -> Labelled:
    """`hrl-lang label`: gives each frame its sub-task and its progress, and marks the episodes that go astray.

    `out` ends in .csv or .parquet, or is a new folder for a LeRobot set. A page of timelines goes beside it.
    The other arguments are as for `plan`.

    The plan is found in the first 200 successes. A LeRobot set of version 3 is copied with its videos. Other sources
    lose their pictures, and run at 30 frames a second unless they say otherwise.
    """
    label_files.check_out(path := check_path("out", out), source := check_path("demos", demos))
    survey = Survey.of(source, env, names)
    if plan is None:
        return label_files.write(survey, find.find(survey.successes, survey.env)[0], path)
    given = plan_file.read(check_path("plan", plan), survey.env)
    return label_files.write(survey, labels.measured(given, survey.successes, survey.env), path)


@host_calls.own_errors()
def evaluate(agent: Agent | None = None, episodes: int = 1000, *, seed: int = 0) -> Evaluation:
    """`hrl-lang eval`: plays `episodes` unseen levels of each task. The result has `success`, `interval`, `returns`."""
    return evaluation.with_progress(_agent(agent), episodes, seed)


@host_calls.own_errors()
def play(agent: Agent | None = None, task: str | None = None, *, seed: int = 0) -> Recording:
    """`hrl-lang watch`: one unseen level, which a notebook shows as a video. By default, of the agent's last task."""
    agent = _agent(agent)
    return recordings.record(agent, agent.world.tasks[-1] if task is None else task, seed)


@host_calls.own_errors()
def command(
    agent: Agent | None,
    *sentences: str,
    steps: int | Sequence[int] | None = None,
    task: str | None = None,
    seed: int = 0,
) -> Recording:
    """Has the low level follow your sentences in turn, each for its number of `steps`, in one unseen level.

    By default, an agent with a plan follows each sentence until it is done, and any other agent for 24 steps.
    The task is by default the world's second, or its only one.
    """
    given: Iterable[int | None] = steps if isinstance(steps, Iterable) else [steps] * len(sentences)
    counts = [None if count is None else check_count("steps", count) for count in given]
    if not sentences or len(counts) != len(sentences):
        raise InputError("Give one sentence or more, and a number of steps for all or for each.")
    agent = _agent(agent)
    task = agent.world.playable[:2][-1] if task is None else task
    return recordings.record_orders(agent, list(zip(sentences, counts, strict=True)), task, seed)


def record(env: Any, folder: Folder, *, played_by: str, name: str = "", consent: str = "", success: Any = None) -> Any:
    """Wraps a Gymnasium environment, and adds each episode to the demonstration set in `folder` as it ends.

    The wrapper's `say(sentence)` records what the next actions are for. `success` is as for `from_gymnasium`, and the
    other arguments are as for `save_demos`.

    If the disk refuses an episode, it is kept, and `reset` raises until it has been saved.
    """
    from hrl_lang.demos.gymnasium import RecordDemonstrations  # Gymnasium is an optional extra.

    return RecordDemonstrations(env, check_path("folder", folder), player_of(played_by, name, consent), success)


def name_of(run: Folder | None) -> str:
    """Returns the run's name for recordings. They get shared, so it is the folder's name and not its path."""
    return "shipped" if run is None else Path(run).expanduser().resolve().name


def _reporting(job: run.Job) -> run.Job:
    """Returns the job with callbacks that show its plan at the start, and write its report if it is stopped."""
    fields = job.request.fields
    return job._replace(
        on_start=functools.partial(plans.announce, job.run, fields["init"]),
        on_stop=functools.partial(_report_stopped, job.run, job.request.env, fields["seed"]),
    )


def _report(path: Path, agent: Agent) -> None:
    if hosts.leads() and page.is_due(path):
        progress.note("Writing the report.")
        with files.in_place(path):
            page.write(path, agent, run_folder.read_evaluation(path))


def _report_stopped(path: Path, env: Environment | None, seed: int) -> None:
    """Writes the report of the latest checkpoint, with a short evaluation if the agent can play yet."""
    try:
        agent = run_folder.load(path, env)
    except InputError:  # No network has a checkpoint yet.
        return
    can_play = agent.speaks or "low" not in agent.params
    result = evaluation.with_progress(agent, agent.config.evaluation.curve_episodes, seed) if can_play else None
    page.write(path, agent, result)
    progress.note(f"The report so far: {path / run_folder.REPORT}")


def _source(init: Folder | None) -> str | None:
    return None if init is None else str(check_path("init", init))


def _path(name: str, given: Folder | None) -> Path | None:
    return None if given is None else check_path(name, given)


def _agent(agent: Agent | None) -> Agent:
    check_type("The first argument", agent, Agent | None, "an agent from `hrl_lang.load`")
    return agent or load()
