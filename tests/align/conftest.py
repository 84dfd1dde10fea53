import os
from pathlib import Path

import numpy as np
import pytest

from align import cli


@pytest.fixture
def data():
    if not (folder := os.environ.get("HRL_LANG_TEST_DATA")):
        pytest.skip("HRL_LANG_TEST_DATA does not name the folder of public test data")
    return Path(folder)


@pytest.fixture(scope="session")
def noisy():
    """Scripts an episode that follows `strategy`, with about `rate` events of `noise` before each step."""

    def script(rng, strategy, noise="wxyz", rate=0.7):
        return [event for step in strategy for event in (*rng.choice(list(noise), rng.poisson(rate)).tolist(), step)]

    return script


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `align-rudder` in `tmp_path`, checks its status, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        code = cli.main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run


@pytest.fixture
def inventories():
    """Scripted inventories of (log, planks, gem): gather three logs, craft twice, find the gem."""

    def script(seed):
        rng = np.random.default_rng(seed)
        changes = [(rng.integers(1, 3), 0, 0)] * 3 + [(-1, 4, 0)] * 2 + [(0, 0, 1)]
        steps = [row for change in changes for row in (*[(0, 0, 0)] * rng.integers(1, 5), change)]
        return np.cumsum([(0, 0, 0), *steps], axis=0).astype(np.uint8)

    return [script(seed) for seed in range(4)]
