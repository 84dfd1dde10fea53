import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from experiments import launch, tables
from experiments.hierarchy import speech, summary
from experiments.hierarchy.results import Estimate, Results

ROOT = Path(__file__).parents[2]
TRAINED = ["figure_2", "figure_3", "figure_5", "figure_6", "figure_7", "on_task_share"]


def run(name, *flags):
    done = subprocess.run(
        [sys.executable, "-m", f"experiments.hierarchy.{name}", *flags], cwd=ROOT, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


def is_drawn(path):
    with Image.open(path) as picture:
        return len(picture.convert("RGB").getcolors(10**6)) > 100


@pytest.mark.slow
def test_every_launcher_runs_and_they_share_their_runs(tmp_path):
    def tiny(name, *flags):
        run(name, "--preset=debug", "--seeds=0", f"--out={tmp_path}", *flags)
        assert is_drawn(tmp_path / "images" / f"{name}.png")

    tiny("figure_2")
    shutil.rmtree(tmp_path / "bc_rl")
    for name in ("figure_1", "figure_4", *TRAINED[1:]):
        tiny(name)
    assert not (tmp_path / "bc_rl").exists()
    rows = tables.read_rows(tmp_path / "results" / "hierarchy.csv")
    assert list(rows[0]) == ["arm", "observation", "task", "seed", "success"] and len(rows) == 12 * 4

    tiny("key_chain", "--arms=redistributed_2,shaped,late")
    rows = tables.read_rows(tmp_path / "results" / "key_chain.csv")
    assert [tuple(row.values()) for row in rows] == [
        (reward, demos, "0", str(4 * 4 * 8 * 8), "1")
        for reward, demos in [("late", "0"), ("redistributed", "2"), ("shaped", "0")]
    ]


def test_one_command_redraws_every_plot_from_the_committed_tables(tmp_path):
    run("plot", f"--images={tmp_path}")
    published = {f"{name}.png" for name in (*TRAINED, "key_chain") if (launch.IMAGES / f"{name}.png").exists()}
    assert published and {path.name for path in tmp_path.iterdir() if is_drawn(path)} == published


def test_the_page_shows_the_committed_tables():
    page = (ROOT / "docs" / "results-hierarchy.md").read_text(encoding="utf-8")
    assert [table for table in summary.tables_of(Results(launch.RESULTS, "objects")) if table not in page] == []


def test_an_interval_is_students():
    # The standard error is 0.1 / √3, and t with two degrees of freedom is 4.303.
    assert Estimate.of([0.4, 0.5, 0.6]) == pytest.approx((0.5, 0.2516, 0.7484), abs=1e-4)


def test_a_sentence_is_well_formed_only_if_the_setter_could_have_said_it():
    assert speech.command_of("ok pick the blue ball up") == "pick up"
    assert speech.command_of("pick the key key") == speech.MALFORMED
