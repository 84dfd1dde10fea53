"""The time and memory that the commands take. It imports nothing of theirs, so it can time any release."""

import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from experiments.benchmarks.timing import Results, race, seconds

_HRL_LANG = str(Path(sys.executable).with_name("hrl-lang"))


def train_line(out: Path, preset: str, settings: Mapping[str, object]) -> list[str]:
    changes = (f"--config.{key}={value}" for key, value in settings.items())
    return [_HRL_LANG, "train", f"--out={out}", f"--preset={preset}", *changes]


def read_metrics(out: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text(encoding="utf-8").splitlines()]


def train(preset: str, settings: Mapping[str, object], tiny: bool) -> Results:
    """`hrl-lang train` from start to end, with an empty compilation cache."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        variables = os.environ | ({} if tiny else {"JAX_COMPILATION_CACHE_DIR": f"{folder}/cache"})
        line = train_line(out, "debug", {}) if tiny else train_line(out, preset, settings)
        yield "seconds", seconds(lambda: subprocess.run(line, env=variables, check=True, stdout=sys.stderr))
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        yield "cpu_seconds", usage.ru_utime + usage.ru_stime
        yield "peak_gb", usage.ru_maxrss * 1024 / 1e9
        yield from phases(out)
        yield from json.loads((out / "evaluation.json").read_bytes())["success"].items()


def phases(out: Path) -> Results:
    """Where an unbroken run's time went, from its metrics and from when its files were written."""
    written = {path.name: path.stat().st_mtime for path in out.iterdir()}
    trained = max(time for name, time in written.items() if name.endswith(".npz"))
    yield "demonstrations_seconds", written["tokenizer.model"] - written["run.lock"]
    rows, compiling, rest = read_metrics(out), 0.0, trained - written["tokenizer.model"]
    for (role, with_rl), group in itertools.groupby(rows, lambda row: (row["stage"], "policy_loss" in row)):
        per_call = next(row["update"] for row in rows if row["stage"] == role)
        calls = [per_call / row["updates_per_second"] for row in group]
        usual = statistics.median(calls[1:] or calls)  # The first also compiles.
        yield f"{role}_{'rl' if with_rl else 'cloning'}_seconds", usual + sum(calls[1:])
        compiling, rest = compiling + calls[0] - usual, rest - sum(calls)
    yield "compiling_updates_seconds", compiling
    yield "set_up_and_curves_seconds", rest
    yield "evaluation_seconds", written["evaluation.json"] - trained
    yield "report_seconds", written["report.html"] - written["evaluation.json"]


def answers(tiny: bool) -> Results:
    """How soon the commands say something."""

    def answer(*line: str) -> Callable[[], object]:
        return lambda: subprocess.run(line, capture_output=True, check=False)

    contenders = {
        "help": answer(_HRL_LANG, "train", "--help"),
        "mistake": answer(_HRL_LANG, "train", "--out=unused", "--config.high.updates=many"),
        "align_help": answer(str(Path(_HRL_LANG).with_name("align-rudder")), "fit", "--help"),
    }
    yield from ((f"{name}_seconds", 1 / rate) for name, rate in race(contenders, tiny).items())
