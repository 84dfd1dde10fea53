import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from hrl_lang.cli.main import main
from hrl_lang.training import metrics


@pytest.mark.slow
def test_four_devices_give_one_devices_raw_gradients():
    script, variables = Path(__file__).with_name("four_devices.py"), os.environ | {"JAX_NUM_CPU_DEVICES": "4"}
    result = subprocess.run([sys.executable, script], env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "uses 2 of 4 devices; make batch and envs divisible by 4" in result.stderr


@pytest.mark.slow
def test_two_processes_train_save_and_resume(corridor, unbroken, launch, tmp_path):
    # Exchanges between processes are slow on a busy machine, and a rollout has one for every token.
    train = [*corridor(tmp_path), "--config.high.updates=100", "--config.high.unroll=1"]

    def pair():
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        arguments = [*train, "--distributed", f"--coordinator={address}", "--processes=2"]
        return [launch([*arguments, f"--process={n}"], JAX_COORDINATOR_BIND_ADDRESS=address) for n in (0, 1)]

    leader, follower = pair()
    while leader.poll() is None and follower.poll() is None and len(metrics.read(tmp_path)) < 9:
        time.sleep(0.01)  # Until the high level's first row.
    follower.terminate()
    logs = [process.communicate(timeout=900)[1] for process in (leader, follower)]
    assert [leader.returncode, follower.returncode] == [-signal.SIGTERM] * 2, logs
    checkpoint = max((tmp_path / "checkpoints" / "high").glob("[0-9]*"), key=lambda path: int(path.name))
    assert f"Saved update {checkpoint.name} of 100" in logs[0] and (tmp_path / "report.html").exists()
    assert all(any((checkpoint / f"ocdbt.process_{n}").rglob("d/*")) for n in (0, 1))
    so_far = metrics.read(tmp_path)

    leader, follower = pair()
    (table, log), (silence, _) = (process.communicate(timeout=900) for process in (leader, follower))
    assert [leader.returncode, follower.returncode] == [0, 0], log
    assert "Corridor" in table and "Corridor" not in silence
    assert json.loads((tmp_path / "evaluation.json").read_text())["device"] == "2 x CPU in 2 processes"
    rows = metrics.read(tmp_path)
    assert rows[: len(so_far)] == so_far and len(rows) == 12  # With their timings, so they were not done again.
    np.testing.assert_allclose(rows[0]["loss"], metrics.read(unbroken)[0]["loss"], rtol=1e-3)

    # One process can take up what two have saved.
    together = dict(np.load(tmp_path / "high.npz"))
    for name in ("high.npz", "evaluation.json"):
        (tmp_path / name).unlink()
    assert main(train) == 0
    np.testing.assert_equal(dict(np.load(tmp_path / "high.npz")), together)
    assert metrics.read(tmp_path) == rows


def test_the_flags_of_a_job_need_distributed(tmp_path, capsys):
    assert main(["train", f"--out={tmp_path}", "--process=1"]) == 2
    assert "no effect without --distributed" in capsys.readouterr().err
