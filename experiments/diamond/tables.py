"""Keeps each evaluation of a run, and gathers them into CSV."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from experiments.diamond.evaluation import Results
from hrl_lang import files

_SUFFIX = ".evaluation.json"


def has(folder: Path, method: str) -> bool:
    return (folder / (method + _SUFFIX)).exists()


def save(folder: Path, method: str, seed: int, subgoals: Sequence[str], results: Results, training_steps: int) -> None:
    summary = {
        "method": method,
        "seed": seed,
        "episodes": len(results.diamond),
        "diamonds": int(results.diamond.sum()),
        "reached": list(zip(subgoals, results.reached.sum(0).tolist(), strict=True)),
        "mean_length": float(results.steps.mean()),
        "training_steps": training_steps,
    }
    files.write_bytes(folder / (method + _SUFFIX), json.dumps(summary).encode())


def write(out: Path) -> None:
    """Writes `diamond.csv` and `diamond_subgoals.csv`, with every seed in `out`."""
    summaries = []
    for path in sorted(out.glob(f"seed_*/*{_SUFFIX}")):
        with files.reading(path):
            summaries.append(json.loads(path.read_bytes()))
    _write_csv(out / "diamond.csv", ["method", "seed", "episodes", "diamonds"], summaries)
    rows = (
        summary | {"subgoal": number, "event": event, "reached": count}
        for summary in summaries
        for number, (event, count) in enumerate(summary["reached"], 1)
    )
    _write_csv(out / "diamond_subgoals.csv", ["method", "seed", "subgoal", "event", "episodes", "reached"], rows)


def _write_csv(path: Path, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    files.write_bytes(path, text.getvalue().encode())
