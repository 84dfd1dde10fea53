import subprocess
import sys
from pathlib import Path

import pytest

from experiments import tables


@pytest.mark.slow
def test_every_kind_of_case_runs_at_a_tiny_size(tmp_path):
    cases = ["answers", "fit", "msa_5x5000", "prefix", "quick", "redistribution", "world"]
    flags = ["--tiny", f"--cases={','.join(cases)}", f"--csv={tmp_path / 'speed.csv'}"]
    subprocess.run(
        [sys.executable, "-m", "experiments.benchmarks.speed", *flags], cwd=Path(__file__).parents[2], check=True
    )
    rows = tables.read_rows(tmp_path / "speed.csv")
    assert sorted({row["case"] for row in rows if float(row["value"]) > 0}) == cases
