import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from experiments import launch, tables
from experiments.estimates import Estimate
from experiments.hierarchy import arms, speech, summary
from experiments.hierarchy.results import Results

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

    def lend(arm):
        """Every arm has to be compiled, so those that differ only in a number get another's rows."""
        for table in (results / arms.SUCCESS, results / arms.CURVES):
            rows = [row | {"arm": arm} for row in tables.read_rows(table, arm="bc_rl")]
            tables.replace_rows(table, {"arm": arm}, rows, list(rows[0]))

    results = tmp_path / "results"
    tiny("figure_6")
    shutil.rmtree(tmp_path / "bc_rl")
    for arm in set(arms.ARMS) - {"bc_rl", "flat", "rl", "bc_successful"}:
        lend(arm)
    for name in ("figure_1", "figure_2", "figure_3", "figure_4", "figure_5", "figure_7", "on_task_share"):
        tiny(name)
    tiny("rivals")
    assert {path.parent.name for path in tmp_path.glob("[bfr]*/seed_0")} == {"flat", "rl", "bc_successful"}
    rows = tables.read_rows(results / "hierarchy.csv")
    assert list(rows[0]) == ["arm", "observation", "task", "seed", "success"] and len(rows) == len(arms.ARMS) * 4

    tiny("key_chain", "--arms=shaped")
    capped = {"arm": "shaped", "seed": "0", "steps": str(4 * 4 * 8 * 8), "capped": "1", "success": "0.0"}
    assert tables.read_rows(results / "key_chain.csv") == [capped]


@pytest.mark.slow
def test_one_command_redraws_every_plot_from_the_committed_tables(tmp_path):
    run("plot", f"--images={tmp_path}")
    assert {path.stem for path in tmp_path.iterdir() if is_drawn(path)} == {*TRAINED, "key_chain", "rivals"}


@pytest.mark.parametrize("folder", [launch.RESULTS, launch.RESULTS / "rivals"])
def test_the_page_shows_the_committed_tables(folder):
    page = (ROOT / "docs" / "results-hierarchy.md").read_text(encoding="utf-8")
    assert [table for table in summary.tables_of(Results(folder, "objects")) if table not in page] == []
    assert summary.tables_of(Results(folder, "objects"))


def test_an_interval_is_students():
    # The standard error is 0.1 / √3, and t with two degrees of freedom is 4.303.
    assert Estimate.of([0.4, 0.5, 0.6]) == pytest.approx((0.5, 0.2516, 0.7484), abs=1e-4)


def test_a_sentence_is_well_formed_only_if_the_setter_could_have_said_it():
    assert speech.command_of("ok pick the blue ball up") == "pick up"
    assert speech.command_of("pick the key key") == speech.MALFORMED
