"""A whole run: its folder, each stage of its recipe in turn, and the final evaluation.

Every part is written once, atomically, and skipped if it is there, so the same call resumes a run.
"""

import contextlib
import functools
import json
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import filelock
import jax

from hrl_lang import files, progress, seeds
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import Params
from hrl_lang.demos import copies
from hrl_lang.errors import InputError
from hrl_lang.language.tokenizer import Tokenizer
from hrl_lang.training import checkpoints, evaluation, folder, hosts, loop, recipes
from hrl_lang.training.additions import Stages
from hrl_lang.training.folder import EVALUATION
from hrl_lang.training.monitor import Monitor
from hrl_lang.training.request import Request
from hrl_lang.training.stage import Stage

_LOCK = "run.lock"


class Job(NamedTuple):
    run: Path
    request: Request
    on_start: Callable[[Agent], object] = lambda _: None  # It gets the agent before that is trained.
    on_stop: Callable[[], object] = lambda: None  # It is called if a signal stops the run, once that is saved.


def train(*jobs: Job) -> list[Agent]:
    """Trains in each job's folder, or finishes the same run there. The jobs differ only in their seeds."""
    agents, stages = dict[Job, Agent](), dict[Job, Stages]()
    with contextlib.ExitStack() as stack:
        for job in jobs:
            if hosts.on_leader(functools.partial(_claim, job.run, job.request, stack)):
                progress.note(f"{job.run} is already finished.")
                agents[job] = folder.load(job.run, job.request.env)
        if unfinished := [job for job in jobs if job not in agents]:
            _announce(unfinished)
        end = time.monotonic() + (60 * jobs[0].request.config.minutes or math.inf)
        for job in unfinished:
            agents[job], stages[job] = recipes.prepare(job.run, job.request)
            hosts.on_leader(functools.partial(job.on_start, agents[job]))
        names = list(stages[unfinished[0]]) if unfinished else []
        for done, name in enumerate(names):
            needed = len([other for other in names[done:] if other not in jobs[0].request.config.optional_roles])
            deadline = time.monotonic() + (end - time.monotonic()) / max(1, needed)  # The stages get equal time.
            due = [job for job in unfinished if not hosts.on_leader(folder.params_path(job.run, name).exists)]
            parts = [_part_in(stages[job][name](agents[job]), job, agents[job], deadline, len(jobs)) for job in due]
            loop.train([part for part in parts if part], deadline)
            for job in unfinished:
                if hosts.on_leader(folder.params_path(job.run, name).exists):
                    agents[job] = agents[job].with_params(name, folder.read_params(job.run, name))
        for job in unfinished:
            hosts.on_leader(functools.partial(_evaluate, job.run, agents[job], job.request.fields["seed"]))
    return [agents[job] for job in jobs]


def check_same(run: Path, request: Request) -> None:
    """Raises unless `request` would resume the run in this folder."""
    if changes := request.changes_from(folder.read_header(run)):
        more = f", and {len(changes) - 1} more differ" if len(changes) > 1 else ""
        raise InputError(
            f"{run} holds a run with a different config ({changes[0]}{more}); "
            "repeat its settings to resume it, or choose another --out."
        )


def describe_devices() -> str:
    device, count, processes = jax.devices()[0], jax.device_count(), jax.process_count()
    kind = "CPU" if device.platform == "cpu" else f"{device.platform.upper()} ({device.device_kind})"
    if count == 1:
        return f"the {kind}"
    return f"{count} x {kind} in {processes} processes" if processes > 1 else f"{count} x {kind}"


def _announce(jobs: Sequence[Job]) -> None:
    request, where = jobs[0].request, ", ".join(str(job.run) for job in jobs)
    kind, preset = "hierarchical" if "low" in request.config.roles else "flat", request.fields["preset"]
    progress.note(f"Training a {kind} agent with the preset {preset!r} in {where} on {describe_devices()}.")
    for reason in filter(None, map(request.fields.get, ("success_rule", "learner_reason"))):
        progress.note(str(reason))


def _part_in(stage: Stage, job: Job, agent: Agent, deadline: float, runs: int) -> loop.Seed | None:
    """Returns the job's `loop.Seed`, or None if the stage is frozen, or is optional and would add nothing."""
    run, seed, roles = job.run, job.request.fields["seed"], agent.config.roles
    inherited = _inherited(run, agent, job.request.source, stage.name)
    monitor = Monitor(run, stage, agent, seed, names_seed=runs > 1)
    if inherited is not None and agent.config.low_source and stage.name != roles[-1]:
        hosts.on_leader(functools.partial(folder.write_weights, folder.params_path(run, stage.name), inherited))
        return None
    if hosts.on_leader(lambda: monitor.is_needless(is_late=time.monotonic() > deadline)):
        return None
    key = jax.random.fold_in(seeds.key(seed, seeds.Stream.TRAINING), [*roles, stage.name].index(stage.name))
    return loop.Seed(run, stage, monitor, key, inherited, job.on_stop)


def _inherited(run: Path, agent: Agent, source: Agent | None, name: str) -> Params | None:
    """Returns a network's initial weights. If a release has replaced them, only a checkpoint can resume the run."""
    if source is None or name not in source.params:
        return None
    if not isinstance(agent.tokenizer, Tokenizer) or agent.tokenizer.extends(source.tokenizer):
        return source.params[name]
    if checkpoints.latest_params(folder.checkpoints_path(run, name)):
        return None
    raise InputError(f"{run} began from an earlier release's shipped agent; finish it there, or choose another --out.")


def _evaluate(run: Path, agent: Agent, seed: int) -> None:
    (run / folder.REPORT).unlink(missing_ok=True)  # A signal writes a report, even if the run then goes on.
    result = evaluation.with_progress(agent, agent.config.evaluation.episodes, seed).as_dict()
    files.write_bytes(run / EVALUATION, (json.dumps(result | {"device": describe_devices()}, indent=2) + "\n").encode())


def _claim(run: Path, request: Request, stack: contextlib.ExitStack) -> bool:
    """Starts a run in an unused folder, or makes sure that the run in it is this one. True if it is finished.

    An unfinished one is locked until `stack` closes. The system frees the lock of a killed process.
    """
    if not (run / folder.HEADER).exists():
        files.check_unused(run, "run", but=_LOCK)
        run.mkdir(parents=True, exist_ok=True)
    stack.enter_context(files.in_place(run))
    if not folder.is_finished(run):
        try:
            stack.enter_context(filelock.FileLock(run / _LOCK).acquire(blocking=False))
        except filelock.Timeout:
            raise InputError(f"Another process is training in {run}; wait for it, or choose another --out.") from None
    if not (run / folder.HEADER).exists():
        if "person" in (request.fields.get("demos") or {}).get("players", ()):
            copies.note(run)
        request.header.write(run)
    check_same(run, request)
    if folder.is_finished(run):
        return True
    for name in (EVALUATION, folder.REPORT):  # They would be stale once the missing parts are trained again.
        (run / name).unlink(missing_ok=True)
    return False
