"""Keeps each evaluation of a run, and gathers them into CSV."""

import json
from collections.abc import Sequence
from pathlib import Path

from experiments.diamond.evaluation import Results
from experiments.tables import write_rows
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
    write_rows(out / "diamond.csv", summaries, ["method", "seed", "episodes", "diamonds"])
    rows = [
        summary | {"subgoal": number, "event": event, "reached": count}
        for summary in summaries
        for number, (event, count) in enumerate(summary["reached"], 1)
    ]
    write_rows(out / "diamond_subgoals.csv", rows, ["method", "seed", "subgoal", "event", "episodes", "reached"])
