"""Runs a benchmark in a process of its own, so that it inherits no compiled code and no peak of memory."""

import concurrent.futures
import contextlib
import csv
import io
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax

from experiments import tables
from hrl_lang.errors import InputError

Case = tuple[Any, ...]  # "module:function" in this package, and the arguments before `tiny`.
COLUMNS = ("case", "device", "version", "measure", "value")
CURRENT = "current"


def print_header() -> None:
    print(",".join(COLUMNS), flush=True)


def run(name: str, case: Case, tiny: bool, table: str | None, version: str = CURRENT) -> dict[str, float]:
    """Prints the rows, and puts them in `table` in place of that case's. `version` may be a commit."""
    with _library_of(version), concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        device, results = pool.submit(_measure, case, tiny).result()
    owner = {"case": name, "device": device, "version": version}
    rows = [owner | {"measure": measure, "value": f"{value:.4g}"} for measure, value in results.items()]
    csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n").writerows(rows)
    sys.stdout.flush()
    if table:
        tables.replace_rows(Path(table), owner, rows, COLUMNS)
    return results


def _measure(case: Case, tiny: bool) -> tuple[str, dict[str, float]]:
    results = dict(pkgutil.resolve_name(f"{__package__}.{case[0]}")(*case[1:], tiny))
    return jax.devices()[0].device_kind, results  # Afterwards, since a case may need the accelerator for a child.


@contextlib.contextmanager
def _library_of(version: str) -> Iterator[None]:
    """New processes import that commit's packages, and measure them with today's benchmarks."""
    if version == CURRENT:
        yield
        return
    command = ["git", "archive", "--format=zip", "--end-of-options", version, "align", "hrl_lang"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=False)
    if archive.returncode:
        raise InputError(f"git has no commit {version!r} here; give another --baseline, in a full clone.")
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder)
        with mock.patch.object(sys, "path", [folder, *sys.path]), mock.patch.dict(os.environ, PYTHONPATH=folder):
            yield
