import csv
import subprocess
import sys
from pathlib import Path


def test_the_benchmark_runs_at_a_tiny_size(tmp_path):
    flags = ["--batch=2", "--seconds=0", "--repeats=1", "--nominiworld", f"--csv={tmp_path / 'world.csv'}"]
    subprocess.run(
        [sys.executable, "-m", "experiments.benchmarks.world", *flags], cwd=Path(__file__).parents[2], check=True
    )
    rows = csv.DictReader((tmp_path / "world.csv").read_text().splitlines())
    assert [row["case"] for row in rows] == ["objects", "pixels 64x64", "pixels 96x72"]
