"""Results as text: rewards and checks as CSV or JSON lines, and alignments as FASTA, Clustal or JSON lines."""

import csv
import json
import string
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TextIO

from align.errors import InputError, warn
from align.events.plain import in_order, text_of
from align.plans.plan import Plan
from align.plans.route import Check
from align.plumbing.cells import guard_cell

CODES = string.ascii_uppercase + string.digits
LINE_WIDTH = 60
MISREAD = set("\r\t;")  # The csv module does not quote these, though some readers start a new row or cell at them.

Rows = Sequence[Sequence[Hashable | None]]


class Payment(NamedTuple):
    """A row of `redistribute`. The correction has no event."""

    episode: str | int
    step: int
    event: Hashable | None
    reward: float


def write_rewards(payments: Iterable[Payment], layout: str, out: TextIO) -> None:
    if layout == "jsonl":
        out.writelines(json.dumps(payment._asdict(), ensure_ascii=False) + "\n" for payment in payments)
        return
    plain = csv.writer(out, lineterminator="\n")
    quoted = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    plain.writerow(Payment._fields)
    for episode, step, event, reward in payments:
        name, text = guard_cell(str(episode)), "" if event is None else guard_cell(text_of(event))
        writer = quoted if MISREAD & set(name + text) else plain
        writer.writerow([name, step, text, reward])


def write_checks(plan: Plan, checks: Iterable[tuple[str | int, Check]], layout: str, out: TextIO) -> None:
    """A row for each episode. In CSV the steps of a cell have " | " between them."""
    writer = csv.writer(out, lineterminator="\n")
    quoted = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    columns = ["episode", "score", "missing", "out_of_order"]
    if layout == "csv":
        writer.writerow(columns)
    for name, check in checks:
        steps = plan.strategies[check.strategy].steps
        faults = [[steps[place] for place in places] for places in (check.missing, check.out_of_order)]
        if layout == "jsonl":
            row = dict(zip(columns, [name, check.score, *faults], strict=True))
            out.write(json.dumps(row, ensure_ascii=False) + "\n")
            continue
        cells = [guard_cell(text) for text in (str(name), *(" | ".join(map(text_of, events)) for events in faults))]
        (quoted if MISREAD & set("".join(cells)) else writer).writerow([cells[0], round(check.score, 4), *cells[1:]])


def write_alignment(names: Sequence[str | int], rows: Rows, layout: str, out: TextIO) -> None:
    if layout == "jsonl":
        for name, row in zip(names, rows, strict=True):
            out.write(json.dumps({"episode": name, "aligned": row}, ensure_ascii=False) + "\n")
        return
    titles, lines = [" ".join(str(name).splitlines()) for name in names], _as_letters(rows)
    if layout == "fasta":
        out.writelines(f">{title}\n{line}\n" for title, line in zip(titles, lines, strict=True))
        return
    titles = ["_".join(title.split()) or "_" for title in titles]
    conserved = "".join("*" if len(set(column)) == 1 else " " for column in zip(*lines, strict=True))
    margin = max(map(len, titles)) + 4
    out.write("CLUSTAL multiple sequence alignment by align-rudder\n\n")
    for start in range(0, len(conserved), LINE_WIDTH):
        out.write("\n")
        for title, line in zip([*titles, ""], [*lines, conserved], strict=True):
            out.write(f"{title:{margin}}{line[start : start + LINE_WIDTH]}\n")


def _as_letters(rows: Rows) -> list[str]:
    """Returns the rows as strings. Events that are not letters get a letter each, and a warning lists the mapping."""
    events = in_order(event for row in rows for event in row if event is not None)
    letters = {event: text_of(event) for event in events}
    if not all(len(letter) == 1 and (letter.isalnum() or letter in "*_") for letter in letters.values()):
        if len(events) > len(CODES):
            raise InputError(f"{len(events)} named events are too many to write as letters; use --format=jsonl")
        letters = dict(zip(events, CODES, strict=False))
        warn("events are written as letters: " + ", ".join(f"{letters[event]}={event!r}" for event in events))
    return ["".join(letters.get(event, "-") for event in row) for row in rows]
