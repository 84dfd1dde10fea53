"""Measures each item of `docs/performance.md` beside its peer, and prints CSV.

xvfb-run -a python -m experiments.benchmarks.speed [--cases=world,prefix] [--csv=FILE]
"""

import concurrent.futures
import csv
import multiprocessing
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
from absl import flags

from experiments import launch, tables
from experiments.benchmarks import alignment, training, world
from experiments.benchmarks.timing import Results
from hrl_lang.errors import check_choice

_BRIEF = {"high.updates": 100, "high.warm_up_share": 0, "evaluation.curve_points": 2, "evaluation.episodes": 128}
_CASES: dict[str, Callable[[bool], Results]] = {
    "world": world.steps,
    "prefix": alignment.prefix,
    "msa_100x200": partial(alignment.msa, 100, 200),
    "msa_5x5000": partial(alignment.msa, 5, 5_000),
    "redistribution": training.redistribution,
    "answers": training.answers,
    "quick": partial(training.command, "quick", {}),
    "cpu": partial(training.command, "cpu", {}),
}
_ON_REQUEST: dict[str, Callable[[bool], Results]] = {
    "gpu": partial(training.command, "gpu", {}),
    "fit": partial(alignment.fit, 100, 200, 20),
    "many": partial(alignment.fit, 1_000, 200, 20),
    "wide": partial(alignment.fit, 10, 2_000, 5_000),
    "long": partial(alignment.fit, 10, 18_000, 20),
    "brief": partial(training.command, "quick", _BRIEF),
    "brief_demos": partial(training.command, "quick", _BRIEF | {"demos.episodes": 81_920}),
    "brief_envs": partial(training.command, "quick", _BRIEF | {"high.envs": 320}),
    "brief_length": partial(training.command, "quick", _BRIEF | {"env.time_limit": 3_200}),
}
_COLUMNS = ("case", "device", "measure", "value")

_CHOSEN = flags.DEFINE_list("cases", list(_CASES), f"Any of these, and {', '.join(_ON_REQUEST)}.")
_CSV = flags.DEFINE_string("csv", None, "A table in which to replace the rows of those cases on this device.")
_TINY = flags.DEFINE_boolean("tiny", False, "Only show that the cases run.")


def _measure(case: str, tiny: bool) -> list[dict[str, str]]:
    results = list((_CASES | _ON_REQUEST)[case](tiny))
    device = jax.devices()[0].device_kind  # Afterwards, since a case may need the accelerator for a child.
    return [dict(zip(_COLUMNS, (case, device, name, f"{value:.4g}"), strict=True)) for name, value in results]


def main(_: list[str]) -> None:
    for case in _CHOSEN.value:
        check_choice("case", case, _CASES | _ON_REQUEST)
    writer = csv.DictWriter(sys.stdout, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    for case in _CHOSEN.value:
        # A process each, so that no case inherits compiled code or a peak of memory.
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows = pool.submit(_measure, case, _TINY.value).result()
        writer.writerows(rows)
        sys.stdout.flush()
        if _CSV.value:
            tables.replace_rows(Path(_CSV.value), {"case": case, "device": rows[0]["device"]}, rows, _COLUMNS)


if __name__ == "__main__":
    launch.run(main)
