"""Trials as rows of a CSV file, which is also what an interrupted sweep resumes from."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.tables import write_rows
from hrl_lang import files
from hrl_lang.errors import InputError

COLUMNS = ("env", "method", "demos", "seed", "episodes", "capped")


class Settings(NamedTuple):
    """What is tuned."""

    rate: float
    discount: float
    gain: float  # Multiplies the reward that a learner trains on, and so sets how optimistic its initial values are.
    look_ahead: int = 0  # 1 if, after an episode, each value also moves towards the sum of the next 20 rewards,
    bootstrap: int = 0  # and 1 if that sum includes the value of the cell reached.
    batch: int = 1  # The batch size of a learner with a replay buffer.
    share: float = 1.0  # For a redistributing learner, the share of its reward from the model; the rest is the task's.

    @classmethod
    def parse(cls, texts: Iterable[str]) -> "Settings":
        return cls(*(kind(float(text)) for kind, text in zip(cls.__annotations__.values(), texts, strict=False)))


TUNING_COLUMNS = ("env", "method", "demos", "seed", *Settings._fields, "episodes", "capped")


class Job(NamedTuple):
    env: str
    method: str
    demos: int
    seed: int
    settings: Settings | None = None  # Recorded only while tuning.


class Result(NamedTuple):
    episodes: int  # The cap, if `capped`.
    capped: bool


Table = dict[Job, Result]


def read(path: Path, columns: Sequence[str] = COLUMNS) -> Table:
    with files.reading(path), path.open(newline="") as file:
        rows = csv.DictReader(file)
        if tuple(rows.fieldnames or ()) != tuple(columns):
            raise InputError(f"{path} does not have the columns {', '.join(columns)}; name another file.")
        return dict(map(_parse, rows))


def _parse(row: Mapping[str, str]) -> tuple[Job, Result]:
    settings = Settings.parse(row[name] for name in Settings._fields) if "rate" in row else None
    job = Job(row["env"], row["method"], int(row["demos"]), int(row["seed"]), settings)
    return job, Result(int(row["episodes"]), bool(int(row["capped"])))


def write(path: Path, table: Table, columns: Sequence[str] = COLUMNS) -> None:
    rows = []
    for job, (episodes, capped) in sorted(table.items()):
        settings = job.settings._asdict() if job.settings else {}
        rows.append(job._asdict() | settings | {"episodes": episodes, "capped": int(capped)})
    write_rows(path, rows, columns)


def ranked(tuning: Table) -> dict[tuple[str, str], list[Settings]]:
    """Each task's and method's settings, best first: the most tried, and of those the fewest episodes on average."""
    episodes: dict[tuple[str, str], dict] = defaultdict(lambda: defaultdict(list))
    for job, result in sorted(tuning.items()):
        episodes[job.env, job.method][job.settings].append(result.episodes)
    return {
        case: sorted(tried, key=lambda settings: (-len(tried[settings]), np.mean(tried[settings])))
        for case, tried in episodes.items()
    }
