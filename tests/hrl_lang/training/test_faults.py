import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

from hrl_lang.cli.main import main
from hrl_lang.demos.batching import Corpus
from hrl_lang.training import hosts, loop, metrics
from hrl_lang.training.checkpoints import Checkpoints
from hrl_lang.training.folder import read_evaluation
from hrl_lang.training.monitor import Monitor

pytestmark = pytest.mark.usefixtures("no_report")


def assert_same(folder, unbroken):
    for name in ("low.npz", "high.npz"):
        np.testing.assert_equal(dict(np.load(folder / name)), dict(np.load(unbroken / name)))
    rows = [[row | {"updates_per_second": 0} for row in metrics.read(one)] for one in (folder, unbroken)]
    assert rows[0] == rows[1]
    assert read_evaluation(folder) == read_evaluation(unbroken)


def saved(folder, role="high"):
    return sorted(int(path.name) for path in (folder / "checkpoints" / role).glob("*") if path.name.isdecimal())


def at_update(monkeypatch, wanted, act):
    record = Monitor.record

    def record_and_act(self, update, row, params):
        if update == wanted and "policy_loss" in row:
            act()
        return record(self, update, row, params)

    monkeypatch.setattr(Monitor, "record", record_and_act)


@pytest.fixture(autouse=True)
def hears_ctrl_c():
    """A shell's background job starts out ignoring it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def unfinished(unbroken, tmp_path):
    """The high level has its checkpoints, at updates 100 and 200, but not its final weights."""
    folder = shutil.copytree(unbroken, tmp_path / "run")
    for name in ("high.npz", "evaluation.json"):
        (folder / name).unlink()
    return folder


@pytest.fixture
def halfway(unfinished):
    """The high level has its checkpoint at update 100."""
    shutil.rmtree(unfinished / "checkpoints" / "high" / "200")
    return unfinished


@pytest.mark.parametrize("saves", [0, 1], ids=["before any checkpoint", "in the low level"])
def test_an_interrupted_run_resumes_to_the_very_same_result(corridor, unbroken, tmp_path, monkeypatch, saves):
    save, done = Checkpoints.save, []

    def save_until_interrupted(self, state):
        if len(done) == saves:
            raise KeyboardInterrupt
        done.append(save(self, state))

    monkeypatch.setattr(Checkpoints, "save", save_until_interrupted)
    assert main(corridor(tmp_path)) == 130
    monkeypatch.setattr(Checkpoints, "save", lambda self, state: done.append(save(self, state)))
    assert main(corridor(tmp_path)) == 0 and len(done) == 4
    assert_same(tmp_path, unbroken)


def test_ctrl_c_saves_first_and_leaves_a_report(corridor, unbroken, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        at_update(patch, 125, lambda: signal.raise_signal(signal.SIGINT))
        assert main(corridor(tmp_path)) == 130
    assert saved(tmp_path) == [100, 125] and "Corridor" in (tmp_path / "report.html").read_text()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert main(corridor(tmp_path)) == 0
    assert_same(tmp_path, unbroken)


def test_sigterm_saves_first_and_then_reaches_the_programs_own_handler(corridor, halfway, monkeypatch):
    seen = []
    previous = signal.signal(signal.SIGTERM, lambda *_: seen.append(saved(halfway)))
    try:
        at_update(monkeypatch, 125, lambda: signal.raise_signal(signal.SIGTERM))
        assert main(corridor(halfway)) == 0
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert seen == [[100, 125]]
    assert not (halfway / "report.html").exists()  # That of update 125 must not pass for the last.


def test_a_second_ctrl_c_does_not_wait(corridor, halfway, monkeypatch):
    at_update(monkeypatch, 125, lambda: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
    assert main(corridor(halfway)) == 130
    assert saved(halfway) == [100]


def test_a_long_stretch_between_curve_points_is_saved_too(corridor, halfway, monkeypatch):
    monkeypatch.setattr(loop, "_MAX_SECONDS_UNSAVED", 0)
    assert main(corridor(halfway)) == 0
    assert saved(halfway) == [175, 200]


def flip_bytes(checkpoint):
    largest = max((path for path in checkpoint.rglob("d/*")), key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    for place in range(100, len(content), 997):
        content[place] ^= 1
    largest.write_bytes(content)


def truncate(checkpoint):
    for path in checkpoint.rglob("d/*"):
        os.truncate(path, path.stat().st_size // 2)


def empty(checkpoint):
    shutil.rmtree(checkpoint)
    checkpoint.mkdir()


def garble_metadata(checkpoint):
    for path in checkpoint.rglob("*METADATA"):
        path.write_text("{")


@pytest.mark.parametrize("damage", [flip_bytes, truncate, empty, garble_metadata])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(corridor, unbroken, unfinished, capsys, monkeypatch, damage):
    damage(unfinished / "checkpoints" / "high" / "200")
    at_update(monkeypatch, 100, lambda: pytest.fail("It went further back than it had to."))
    assert main(corridor(unfinished)) == 0
    assert "high/200 is damaged" in capsys.readouterr().err
    assert len(list(unfinished.glob("checkpoints/damaged-*/200"))) == 1
    assert_same(unfinished, unbroken)


def test_running_out_of_device_memory_is_not_taken_for_damage(corridor, unfinished, monkeypatch):
    def exhausted(*_, **__):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes.")

    monkeypatch.setattr(ocp.Checkpointer, "restore", exhausted)
    with pytest.raises(jax.errors.JaxRuntimeError):
        main(corridor(unfinished))
    assert saved(unfinished) == [100, 200]


def reusing(source, arguments):
    kept = [flag for flag in arguments if not flag.startswith(("--config.low", "--config.vocabulary"))]
    return [*kept, f"--config.low.source={source}"]


def test_a_reused_low_level_stays_frozen_while_the_high_level_learns(corridor, unbroken, tmp_path):
    assert main([*reusing(unbroken, corridor(tmp_path)), "--seed=5"]) == 0
    np.testing.assert_equal(dict(np.load(tmp_path / "low.npz")), dict(np.load(unbroken / "low.npz")))
    # What the optimizer saw: had the low level been among it, its motor head would be here.
    optimized = (tmp_path / "checkpoints" / "high" / "200" / "_METADATA").read_text()
    assert "speech" in optimized and "motor" not in optimized
    assert (tmp_path / "tokenizer.model").read_bytes() == (unbroken / "tokenizer.model").read_bytes()
    assert {row["stage"] for row in metrics.read(tmp_path)} == {"high"}
    assert np.load(tmp_path / "high.npz")["params/speech/bias"].any()  # It starts at zero.


def test_a_run_resumes_after_its_low_levels_source_has_moved_or_gone(corridor, unbroken, tmp_path, capsys):
    def train(source):
        (tmp_path / "run" / "evaluation.json").unlink(missing_ok=True)
        return main(reusing(source, corridor(tmp_path / "run")))

    source = shutil.copytree(unbroken, tmp_path / "source")
    assert train(source) == train(f"{source}/") == 0
    assert train(source.rename(tmp_path / "moved")) == train(source) == 0
    weights = dict(np.load(tmp_path / "moved" / "low.npz"))
    np.savez(tmp_path / "moved" / "low.npz", **{name: 2 * weight for name, weight in weights.items()})
    assert train(tmp_path / "moved") == 2 and "the weights that it starts from" in capsys.readouterr().err


@pytest.mark.parametrize("given", [("127.0.0.1:1234", 2, 0), (None, None, None)], ids=["by flags", "by Slurm"])
def test_the_coordinator_listens_only_at_the_address_given(given, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "")  # What `join` adds would give every later program a new key in the cache.
    monkeypatch.setenv("JAX_COORDINATOR_PORT", "1234")
    for name, value in {"JOB_ID": 1, "STEP_NODELIST": "127.0.0.1", "NTASKS": 2, "PROCID": 0, "LOCALID": 0}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setattr(jax.distributed, "initialize", initialize := mock.Mock())
    hosts.join(*given)
    assert initialize.call_args.kwargs["coordinator_bind_address"] == "127.0.0.1:1234"


@pytest.mark.parametrize("before", [(Monitor, "watching"), (Monitor, "record"), (Checkpoints, "save")])
def test_a_run_that_is_renamed_stops_and_leaves_one_folder(before, corridor, tmp_path, monkeypatch, capsys):
    def rename_first(*arguments):
        (tmp_path / "old").rename(tmp_path / "new")
        return method(*arguments)

    method = getattr(*before)
    monkeypatch.setattr(*before, rename_first)
    assert main(corridor(tmp_path / "old")) == 2
    assert "was moved" in capsys.readouterr().err and [path.name for path in tmp_path.iterdir()] == ["new"]


FILL_THE_DISK = """
import resource
from hrl_lang.cli.main import run
from hrl_lang.training.checkpoints import Checkpoints

save = Checkpoints.save

def save_without_room(self, state):
    if state.actors is not None and state.update == 200:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    save(self, state)

Checkpoints.save = save_without_room
run()
"""


@pytest.mark.slow
def test_a_full_disk_stops_with_one_line_and_keeps_the_checkpoints(corridor, unbroken, halfway):
    # A process of its own, since pytest would keep Orbax's logs and stray exceptions from standard error.
    command = [sys.executable, "-c", FILL_THE_DISK, *corridor(halfway)]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.endswith(f"checkpoints/high: {os.strerror(errno.EFBIG)}; make room, and repeat the command.\n")
    assert "Traceback" not in done.stderr
    assert saved(halfway) == [100]
    assert main(corridor(halfway)) == 0
    assert_same(halfway, unbroken)


def test_a_nan_loss_stops_before_it_is_saved(corridor, tmp_path, capsys, monkeypatch):
    read = Corpus.read

    def poisoned(self, updates, *arguments):
        batches = read(self, updates, *arguments)
        if updates.start == 175:
            batches.observation.observation[:] = np.nan
        return batches

    monkeypatch.setattr(Corpus, "read", poisoned)
    assert main(corridor(tmp_path)) == 2
    assert "The loss became NaN by update 200" in capsys.readouterr().err
    assert saved(tmp_path, "low") == [100] and not (tmp_path / "low.npz").exists()


@pytest.mark.slow
def test_a_run_of_format_1_still_opens_and_resumes(corridor, tmp_path, monkeypatch):
    monkeypatch.undo()  # This one is to write its report.
    folder = shutil.copytree(Path(__file__).parents[2] / "released" / "v1" / "corridor_run", tmp_path / "run")
    arguments = [*corridor(folder), "--config.redistribution.demos=2", "--config.redistribution.agreement=0.5"]
    arguments += ["--config.high.unroll=8"]
    assert main(arguments) == 0
    assert "go up" in (folder / "report.html").read_text()

    before = metrics.read(folder)
    for name in ("high.npz", "evaluation.json"):
        (folder / name).unlink()
    assert main(arguments) == 0
    after = metrics.read(folder)
    assert after[:12] == before[:12]  # Its checkpoint is from update 100.
    assert after[12]["cloning_loss"] == pytest.approx(before[12]["cloning_loss"], rel=0.05)


def at_any_moment(process, folder, rng):
    """Some time after a row of metrics, or before the first."""
    rows = rng.randint(0, 15)
    while process.poll() is None and not ((folder / "run.json").exists() and len(metrics.read(folder)) >= rows):
        time.sleep(0.01)
    time.sleep(rng.uniform(0, 1))


def in_a_save(process, folder, rng):
    stale = set(folder.glob("checkpoints/*/*tmp*"))
    while process.poll() is None and not set(folder.glob("checkpoints/*/*tmp*")) - stale:
        time.sleep(0.002)
    time.sleep(rng.uniform(0, 0.1))


@pytest.mark.slow
def test_kills_lose_nothing(corridor, unbroken, launch, tmp_path):
    """`HRL_LANG_KILLS` sets how many land at any moment. Some more land in a save."""
    rng, count, runs = random.Random(0), int(os.environ.get("HRL_LANG_KILLS", 1)), 0
    waits = [at_any_moment] * count + [in_a_save] * (1 + count // 4)
    while waits:
        folder, runs = tmp_path / str(runs), runs + 1
        while waits and not (folder / "evaluation.json").exists():
            process = launch(corridor(folder))
            waits[-1](process, folder, rng)
            process.kill()
            assert process.wait() in (0, -signal.SIGKILL), process.communicate()
            if process.returncode:
                waits.pop()
        assert main(corridor(folder)) == 0
        assert_same(folder, unbroken)
