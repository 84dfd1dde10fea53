"""Runs the trials that a table still lacks."""

import contextlib
import itertools
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from experiments import provenance
from experiments.rooms import tables, trials
from experiments.rooms.learners import METHODS
from experiments.rooms.tables import Job, Settings, Table
from hrl_lang import progress
from hrl_lang.envs import rooms
from hrl_lang.errors import InputError, check_choice

FIRST_TUNING_SEED = 1_000_000
SECONDS_BETWEEN_SAVES = 2
AUTHORS_FILES = {"FourRooms": "four_rooms.csv", "EightRooms": "eight_rooms.csv"}
_VARIANT = re.compile(r"(?P<task>\w+)(?P<repaired>-repaired)?(-slip(?P<slip>\d*\.?\d+))?(?P<authors>-authors)?")


def variant(name: str, data: Path | None = None) -> tuple[rooms.Rooms, rooms.Steps | None]:
    """The rooms that a name like `FourRooms-repaired-slip0.1` means; with `-authors`, also their demonstrations."""
    if not (parts := _VARIANT.fullmatch(name)):
        raise InputError(f"Cannot read {name!r}; write a task, then any of -repaired, -slip0.1 and -authors in order.")
    slip = {"slip": float(parts["slip"])} if parts["slip"] else {}
    env = rooms.make(parts["task"], repaired=bool(parts["repaired"]), **slip)
    if not parts["authors"]:
        return env, None
    if data is None:
        raise InputError(f"{name} needs the authors' demonstrations; give their folder with --data.")
    return env, rooms.read_demonstrations(env, data / AUTHORS_FILES[parts["task"]])


def complete(
    path: Path,
    columns: Sequence[str],
    jobs: Sequence[Job],
    cap: int,
    settings_of: Callable[[Job], Settings],
    data: Path | None = None,
) -> Table:
    """Adds `jobs` to the table at `path`. One that is there already is skipped, unless it hit a lower cap."""
    if cap % trials.EPISODES_PER_ROUND:
        raise InputError(f"The cap must be a multiple of {trials.EPISODES_PER_ROUND}, not {cap}.")
    variants = {name: variant(name, data) for name in {job.env for job in jobs}}
    for job in jobs:
        _check(job, variants[job.env][1])
        _check_settings(job.method, settings_of(job))
    table = tables.read(path, columns) if path.exists() else {}
    # While tuning, each row has its own settings.
    for (env, method), job in {job[:2]: job for job in jobs if job.settings is None}.items():
        is_there = any(done[:2] == (env, method) for done in table)
        provenance.claim(path, f"{method} in {env}", settings_of(job)._asdict(), is_there)
    missing = {job for job in jobs if job not in table or (table[job].capped and table[job].episodes < cap)}

    def shapes(job: Job) -> tuple[str, str, int]:
        return job.env, job.method, settings_of(job).batch

    saved = time.monotonic()
    with contextlib.ExitStack() as on_exit:
        if missing:
            on_exit.callback(tables.write, path, table, columns)
        for (name, method, _), same in itertools.groupby(sorted(missing, key=shapes), shapes):
            group = sorted(same)  # The longest trials come first, and the lanes stay full until the end.
            with progress.bar(f"{name} {method}", len(group), "trial") as bar:
                for job, result in trials.run(variants[name][0], _prepared(group, *variants[name], settings_of), cap):
                    table[job] = result
                    bar.update()
                    if time.monotonic() > saved + SECONDS_BETWEEN_SAVES:
                        tables.write(path, table, columns)
                        saved = time.monotonic()
    return table


def _check(job: Job, pool: rooms.Steps | None) -> None:
    check_choice("method", job.method, METHODS)
    most = trials.MAX_DEMONSTRATIONS if pool is None else min(len(pool.cell), trials.MAX_DEMONSTRATIONS)
    if not 1 <= job.demos <= most:
        raise InputError(f"Cannot give {job.demos} demonstrations of {job.env}; ask for 1 to {most}.")


def _check_settings(method: str, settings: Settings) -> None:
    if not (0 < settings.rate <= 1 and 0 <= settings.discount <= 1 and 0 < settings.gain < math.inf):
        raise InputError(f"Cannot use {settings}; give a rate and a discount up to 1, and a positive gain.")
    if {settings.look_ahead, settings.bootstrap} - {0, 1} or settings.batch < 1 or not 0 <= settings.share <= 1:
        raise InputError(f"Cannot use {settings}; give flags of 0 or 1, a batch of 1 or more, and a share up to 1.")
    if method == "sqil" and settings.discount == 1:
        raise InputError("SQIL is paid for ever at the goal; give it a discount below 1.")


def _prepared(
    jobs: Sequence[Job], env: rooms.Rooms, pool: rooms.Steps | None, settings_of: Callable[[Job], Settings]
) -> Iterator[tuple[Job, trials.Trial]]:
    for (_, method, count, seed), alike in itertools.groupby(jobs, lambda job: job[:4]):
        trial = trials.prepare(env, method, trials.demonstrations(env, count, seed, pool), seed)
        yield from ((job, trial.using(settings_of(job))) for job in alike)
