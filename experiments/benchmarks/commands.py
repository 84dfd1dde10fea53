"""The time and memory that the commands take. Training is timed from outside, so any release can be."""

import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from experiments import tables
from experiments.benchmarks.timing import Results, race, seconds

_HRL_LANG, _ALIGN_RUDDER = (str(Path(sys.executable).with_name(name)) for name in ("hrl-lang", "align-rudder"))


def train_line(out: Path, preset: str, settings: Mapping[str, object]) -> list[str]:
    changes = (f"--config.{key}={value}" for key, value in settings.items())
    return [_HRL_LANG, "train", f"--out={out}", f"--preset={preset}", *changes]


def read_metrics(out: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text(encoding="utf-8").splitlines()]


def train(preset: str, settings: Mapping[str, object], tiny: bool) -> Results:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        yield from _timed(train_line(out, "debug", {}) if tiny else train_line(out, preset, settings), out, tiny)
        yield from phases(out)


def main_job(tiny: bool) -> Results:
    """The quick start's command, on ten demonstrations of the example task."""
    import hrl_lang
    from hrl_lang.examples import tea

    with tempfile.TemporaryDirectory() as folder:
        demos, out = Path(folder, "demos"), Path(folder, "run")
        hrl_lang.save_demos(demos, map(tea.demonstrate, range(10)), played_by="scripted")
        line = [_HRL_LANG, "train", f"--out={out}", f"--env={tea.__name__}:Tea", f"--demos={demos}"]
        yield from _timed(line + ["--config.low.updates=4", "--config.high.updates=0"] * tiny, out, tiny)


def _timed(line: list[str], out: Path, tiny: bool) -> Results:
    """`hrl-lang train` from the command to the report, with an empty compilation cache."""
    variables = os.environ | ({} if tiny else {"JAX_COMPILATION_CACHE_DIR": str(out.with_name("cache"))})
    started = time.perf_counter()
    with subprocess.Popen(line, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        first_line, first_line_at = process.stdout.readline(), time.perf_counter()
        sys.stderr.buffer.write(first_line + process.stdout.read())
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, line)
    yield from {"seconds": time.perf_counter() - started, "first_line_seconds": first_line_at - started}.items()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    yield from {"cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_gb": usage.ru_maxrss * 1024 / 1e9}.items()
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


def plan(tiny: bool) -> Results:
    """`align-rudder plan` on a generated log of 13,000 cases, with about twenty events each."""
    from experiments.benchmarks import generated_plans

    rng = np.random.default_rng(0)
    order = generated_plans.random_order(rng, 15)
    cases = [generated_plans.with_noise(rng, generated_plans.follow(rng, order)) for _ in range(10 if tiny else 13_000)]
    rows = [{"case": number, "activity": event} for number, events in enumerate(cases) for event in events]
    with tempfile.TemporaryDirectory() as folder:
        tables.write_rows(Path(folder, "log.csv"), rows)
        line = [_ALIGN_RUDDER, "plan", "log.csv", "--out=plan.json"]
        yield "seconds", seconds(lambda: subprocess.run(line, cwd=folder, check=True, stdout=sys.stderr))
    yield "events", len(rows)
    yield "peak_gb", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9


def answers(tiny: bool) -> Results:
    """How soon the commands say something."""

    def answer(*line: str) -> Callable[[], object]:
        return lambda: subprocess.run(line, capture_output=True, check=False)

    contenders = {
        "help": answer(_HRL_LANG, "train", "--help"),
        "mistake": answer(_HRL_LANG, "train", "--out=unused", "--config.high.updates=many"),
        "align_help": answer(_ALIGN_RUDDER, "fit", "--help"),
    }
    yield from ((f"{name}_seconds", 1 / rate) for name, rate in race(contenders, tiny).items())
