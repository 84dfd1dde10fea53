import csv
import shutil
from pathlib import Path

import pytest
from PIL import Image

from experiments.launch import RESULTS
from experiments.rooms import jobs, summary, tables, treasure
from experiments.rooms.tables import Job, Result, Settings
from hrl_lang.errors import InputError

ROOT = Path(__file__).parents[2]
SETTINGS = Settings(0.4, 0.95, 3.0)


@pytest.fixture
def rooms(launch):
    return lambda name, **flags: launch(f"rooms.{name}", *(f"--{flag}={value}" for flag, value in flags.items()))


def is_drawn(path):
    with Image.open(path) as picture:
        return len(picture.convert("RGB").getcolors(10**6)) > 100


@pytest.mark.slow
def test_tuning_feeds_the_sweep(rooms, tmp_path):
    tuning, out, case = tmp_path / "tuning.csv", tmp_path / "rooms.csv", {"methods": "bc_q", "demos": 2, "cap": 600}
    grid = {"rates": "0.001,0.4", "discounts": 0.95, "gains": 3, "trials": 1, "finalists": 1, "final_trials": 1}
    assert "rate=0.4" in rooms("tune", envs="FourRooms", out=tuning, **case, **grid)
    assert {job.seed - jobs.FIRST_TUNING_SEED for job in tables.read(tuning, tables.TUNING_COLUMNS)} == {0, 1}
    rooms("sweep", envs="FourRooms-repaired", trials=2, tuning=tuning, out=out, **case)
    header, *rows = csv.reader(out.read_text().splitlines())
    assert header == ["env", "method", "demos", "seed", "episodes", "capped"]
    assert [(row[0], row[3], row[5]) for row in rows] == [("FourRooms-repaired", seed, "0") for seed in "01"]
    with pytest.raises(SystemExit, match="sqil is not tuned"):
        rooms("sweep", methods="sqil", tuning=tuning, out=out)


@pytest.mark.slow
def test_the_picture_of_the_steps_is_drawn(rooms, tmp_path):
    rooms("picture", env="EightRooms", demos=2, out=tmp_path / "steps.png")
    assert is_drawn(tmp_path / "steps.png")


@pytest.mark.slow
def test_the_treasure_task_runs(rooms, tmp_path):
    rooms("treasure", episodes=2000, seeds=1, updates=1000, out=tmp_path / "out.csv", picture=tmp_path / "out.png")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["method"] for row in rows] == ["align_rudder", "rudder"] and is_drawn(tmp_path / "out.png")
    assert float(rows[1]["correlation"]) > 0.7


def test_the_exact_chances_of_treasure():
    chances = treasure.chances(["door", "key", *["floor 0"] * 36, "door", "treasure"])
    assert chances[1] < chances[0] < chances[2]
    assert chances[-3:].tolist() == pytest.approx([1 / 15**2, 1 / 15, 1])


def test_the_figure_is_redrawn_from_the_committed_table_and_the_docs_agree(rooms, tmp_path):
    printed = rooms("plot", out=tmp_path / "rooms.png")
    assert is_drawn(tmp_path / "rooms.png")
    assert printed.partition("\n\n")[0] in (ROOT / "docs/results.md").read_text(encoding="utf-8")


def test_a_sweep_skips_finished_trials_and_repeats_those_under_a_lower_cap(tmp_path, monkeypatch):
    def run(env, trials, cap):
        for job, _ in trials:
            if job.seed == 4:
                raise KeyboardInterrupt
            yield job, Result(30, False)

    path, wanted = tmp_path / "rooms.csv", [Job("FourRooms", "bc_q", 2, seed) for seed in range(5)]
    before = [Result(10, False), Result(100, True), Result(20, True)]
    tables.write(path, dict(zip(wanted, before, strict=False)))
    monkeypatch.setattr(jobs.trials, "run", run)
    with pytest.raises(KeyboardInterrupt):
        jobs.complete(path, tables.COLUMNS, wanted, 100, lambda job: SETTINGS)
    assert list(tables.read(path).values()) == [*before[:2], (30, False), (30, False)]


def test_the_committed_rows_serve_their_own_settings_and_no_others(rooms, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs.trials, "run", lambda *_: pytest.fail("It runs a trial."))
    for path in RESULTS.glob("rooms.csv*"):
        shutil.copy(path, tmp_path)
    with pytest.raises(SystemExit, match=r"bc_q in FourRooms with rate=.*, not 0\.123"):
        rooms("sweep", methods="bc_q", settings="0.123,0.9,1", out=tmp_path / "rooms.csv")
    rooms("sweep", out=tmp_path / "rooms.csv")


@pytest.mark.parametrize(
    ("job", "settings", "cap", "message"),
    [
        (("FourRooms-slippy", "bc_q", 2), SETTINGS, 10, "Cannot read"),
        (("FourRooms-authors", "bc_q", 2), SETTINGS, 10, "--data"),
        (("FourRooms", "dqfb", 2), SETTINGS, 10, "did you mean 'dqfd'"),
        (("FourRooms", "bc_q", 0), SETTINGS, 10, "1 to 100"),
        (("FourRooms", "bc_q", 2), SETTINGS, 15, "multiple of 10"),
        (("FourRooms", "bc_q", 2), Settings(2, 1, 1), 10, "up to 1"),
        (("FourRooms", "sqil", 2), Settings(1, 1, 1), 10, "below 1"),
        (("FourRooms", "bc_q", 2), SETTINGS, 10, "does not have the columns"),
    ],
)
def test_mistakes_are_named_and_leave_the_file_alone(tmp_path, job, settings, cap, message):
    (path := tmp_path / "other.csv").write_text("a,b\n")
    with pytest.raises(InputError, match=message):
        jobs.complete(path, tables.COLUMNS, [Job(*job, seed=0)], cap, lambda job: settings)
    assert path.read_text() == "a,b\n"


def test_capped_trials_count_in_the_mean_and_tie_in_the_rank_test():
    results = {"align_rudder": [(10, 0), (20, 0), (900, 0)], "bc_q": [(40, 0), (100, 1), (100, 1)]}
    table = {
        Job("FourRooms", method, 2, seed): Result(*result)
        for method, own in results.items()
        for seed, result in enumerate(own)
    }
    ours, theirs = summary.summarize(table)
    assert (theirs.trials, theirs.capped, theirs.mean, theirs.low, theirs.high) == (3, 2, 80, 40, 100)
    assert theirs.behind == pytest.approx((2 + 2.5 + 2.5) / 9) and ours.p_value is None
    assert "≥ 80" in summary.overview([theirs])


def test_the_reported_seeds_were_not_tuned_on():
    tuning = tables.read(RESULTS / "rooms_tuning.csv", tables.TUNING_COLUMNS)
    assert {job.seed for job in tuning}.isdisjoint(job.seed for job in tables.read(RESULTS / "rooms.csv"))
