import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[3]
TINY = ["--demos=2", "--steps=4000", "--episodes=70", "--worlds=70", "--width=32", "--cloning_updates=50", "--envs=8"]


def launch(name, *flags):
    # Nearly all the time goes into compiling Craftax.
    env = os.environ | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    command = [sys.executable, "-m", f"experiments.diamond.{name}", *flags]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_plot_is_redrawn_from_the_shipped_table(tmp_path):
    done = launch("plot", "--csv=experiments/results/diamond_subgoals.csv", f"--out={tmp_path / 'plot.png'}")
    assert done.returncode == 0, done.stderr
    assert Image.open(tmp_path / "plot.png").format == "PNG"


@pytest.mark.slow
def test_the_experiment_runs_and_resumes_at_a_tiny_size(tmp_path):
    flags = [*TINY, f"--out={tmp_path}"]
    done = launch("run", *flags)
    assert done.returncode == 0, done.stderr
    table, reached = read(tmp_path / "diamond.csv"), read(tmp_path / "diamond_subgoals.csv")
    assert list(table[0]) == ["method", "seed", "episodes", "diamonds"]
    assert [row["method"] for row in table] == ["align_rudder", "cloned_subtasks", "cloning", "cloning_rl"]
    assert {row["episodes"] for row in table} == {"70"}
    assert (reached[0]["event"], reached[-1]["event"]) == ("+wood", "+diamond")
    assert all(35 < int(row["reached"]) <= 70 for row in reached if row["subgoal"] == "1")
    assert Image.open(tmp_path / "seed_0/diamond.gif").n_frames > 1

    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("seed_0/*") if path.is_file()}
    (tmp_path / "diamond.csv").unlink()
    assert launch("run", *flags).returncode == 0
    assert read(tmp_path / "diamond.csv") == table
    assert written == {path: path.stat().st_mtime_ns for path in written}

    refused = launch("run", *flags, "--width=16")
    assert refused.returncode == 1
    assert "was started with --width=32" in refused.stderr
