"""What `label` writes: a table or a LeRobot set, and a page with each episode's timeline."""

import contextlib
import csv
import dataclasses
import io
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from align.plumbing.cells import guard_cell
from align.plumbing.extras import needs_extra
from hrl_lang import files, progress
from hrl_lang.demos.sources import Numbered, Source
from hrl_lang.errors import InputError
from hrl_lang.goals import timelines
from hrl_lang.goals.labels import Labels
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.survey import Survey
from hrl_lang.reports import page

COLUMNS = "episode", "step", "subtask", "progress"
_MOST_PRINTED = 10
# It takes an episode, and the sentence and the progress of each of its actions.
Writer = Callable[[Numbered, np.ndarray, np.ndarray], object]


class Row(NamedTuple):
    number: int
    stretches: list[tuple[int, int]]  # For each run of frames with one label: the plan's step and the run's length.
    marks: list[str]


@dataclasses.dataclass(frozen=True, repr=False)
class Labelled:
    """What `hrl_lang.label` gives. Print it, or read `steps`, `marks` and `page`."""

    steps: list[str]
    rows: list[Row]
    page: Path

    @property
    def marks(self) -> dict[int, list[str]]:
        """The marks of each episode that has any, by the episode's number in its file."""
        return {row.number: row.marks for row in self.rows if row.marks}

    def __repr__(self) -> str:
        lines = [f"  episode {number} {progress.printable(', '.join(own))}" for number, own in self.marks.items()]
        more = [f"  and {len(lines) - _MOST_PRINTED:,} more"] if len(lines) > _MOST_PRINTED else []
        title = f"Labelled {len(self.rows):,} episodes with {len(self.steps)} sub-tasks, and marked {len(lines):,}."
        return "\n".join([title, *lines[:_MOST_PRINTED], *more, f"Timelines: {self.page}"])


def check_out(out: Path, demos: Path) -> None:
    if out.resolve().is_relative_to(demos.resolve()):
        raise InputError(f"{out} lies inside {demos}, which is never changed; give another --out.")
    if out.suffix and out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out must end in .csv or .parquet, or name a new folder for a LeRobot set, unlike {out}.")
    if not out.suffix:
        files.check_unused(out, "LeRobot set")


def write(survey: Survey, plan: Plan, out: Path) -> Labelled:
    limits, rows = timelines.patience(Labels.of(plan, survey.successes, survey.env)), []
    with _writing(out, survey.source) as add:
        for batch, demos in survey.batches():
            for one, line in zip(batch, timelines.of(plan, demos, survey.env, limits), strict=True):
                add(one, np.array(plan.sentences, object)[line.steps], line.progress.round(4))
                stretches = [(step, len(list(own))) for step, own in itertools.groupby(line.steps.tolist())]
                rows.append(Row(one.number, stretches, line.marks))
    result = Labelled(list(plan.sentences), rows, out.with_name(f"{out.stem}-timelines.html"))
    longest = max(sum(length for _, length in row.stretches) for row in rows)
    text = page.template("labels").render(name=survey.source.path.resolve().name, result=result, longest=longest or 1)
    files.write_bytes(result.page, text.encode())
    return result


def _writing(out: Path, source: Source) -> contextlib.AbstractContextManager[Writer]:
    if out.suffix:
        return _csv(out) if out.suffix.lower() == ".csv" else _parquet(out)
    from hrl_lang.demos.robots import lerobot_writer  # Its library is an optional extra.

    return lerobot_writer.writing(out, source)


@contextlib.contextmanager
def _csv(path: Path) -> Iterator[Writer]:
    with files.atomic_write(path) as file:
        writer = csv.writer(text := io.TextIOWrapper(file, "utf-8", newline=""), lineterminator="\n")
        writer.writerow(COLUMNS)

        def add(one: Numbered, sentences: np.ndarray, shares: np.ndarray) -> None:
            cells = {sentence: guard_cell(sentence) for sentence in set(sentences)}
            writer.writerows(
                zip(itertools.repeat(one.number), itertools.count(), map(cells.get, sentences), shares.tolist())
            )

        try:
            yield add
        finally:
            text.detach()


@contextlib.contextmanager
def _parquet(path: Path) -> Iterator[Writer]:
    with needs_extra("robots"):
        import pyarrow as pa
        import pyarrow.parquet as pq

    schema = pa.schema(zip(COLUMNS, [pa.int64(), pa.int64(), pa.string(), pa.float64()], strict=True))
    with files.atomic_write(path) as file, pq.ParquetWriter(file, schema) as writer:
        yield lambda one, sentences, shares: writer.write_table(
            pa.table([np.full(len(shares), one.number), np.arange(len(shares)), sentences, shares], schema=schema)
        )
