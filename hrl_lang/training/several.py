"""Trains several seeds of one request, each with a cloning-only baseline. Each run has its own folder in `out`."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from hrl_lang import files, progress
from hrl_lang.agents.agent import Agent
from hrl_lang.errors import InputError
from hrl_lang.training import cloning, folder, run
from hrl_lang.training.request import Request

TRAINED, CLONED = folder.SEED_PREFIX, "cloning-"  # A run's folder has one of these names, and then its seed.


def check_out(out: Path) -> None:
    if (out / folder.HEADER).exists():
        raise InputError(f"{out} holds a single run; choose another --out for several seeds.")
    if not folder.seed_runs(out):
        files.check_unused(out, "runs", but=f"{TRAINED}*")


def begun(out: Path, seeds: Sequence[int]) -> Path:
    """Returns a begun run's folder, so that new seeds get its plan and its learner, or else the first seed's."""
    runs = folder.seed_runs(out)
    return runs[0] if runs else out / f"{TRAINED}{seeds[0]}"


def check(out: Path, request: Request) -> None:
    """Refuses a request whose seeds could not be compared with each other, or with those that `out` already has."""
    if request.config.minutes:
        raise InputError("minutes would give the seeds unequal budgets; limit them with --steps.")
    for path in folder.seed_runs(out):
        (job,) = jobs(out, TRAINED, request, [folder.read_header(path).fields["seed"]])
        run.check_same(path, job.request)


def jobs(out: Path, prefix: str, request: Request, seeds: Sequence[int]) -> list[run.Job]:
    requests = (dataclasses.replace(request, fields=request.fields | {"seed": seed}) for seed in seeds)
    return [run.Job(out / f"{prefix}{own.fields['seed']}", own) for own in requests]


def train_baselines(out: Path, request: Request, seeds: Sequence[int], trained: Sequence[Agent]) -> None:
    if baseline := cloning.baseline_of(request):
        progress.note("For comparison, the same seeds now learn by cloning alone.")
        pairs = zip(jobs(out, CLONED, baseline, seeds), trained, strict=True)
        train([job._replace(on_start=functools.partial(cloning.share_weights, agent, job.run)) for job, agent in pairs])


def train(jobs: Sequence[run.Job]) -> list[Agent]:
    if jobs[0].request.world.make().is_hosted:  # Nothing can be vmapped, so each seed gives its result in turn.
        return [run.train(job)[0] for job in jobs]
    return run.train(*jobs)
