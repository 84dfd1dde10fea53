import contextlib
import dataclasses
import os
import signal
import subprocess
import sys
import threading
import time

import gymnasium
import numpy as np
import psutil
import pytest

from hrl_lang import InputError
from hrl_lang.envs.adapters import workers
from hrl_lang.envs.adapters.simulator import Simulator, Trial

ALL, NONE = np.ones(2, bool), np.zeros(2, bool)


class Moody(gymnasium.Env):
    """It shows its process and its level. Actions above 1, which no trial takes, make it fail."""

    observation_space = gymnasium.spaces.Box(0, np.inf, (2,))
    action_space = gymnasium.spaces.Discrete(2)
    level = 0

    def reset(self, *, seed=None, options=None):
        self.level += 1
        return np.float32([os.getpid(), self.level]), {}

    def step(self, action):
        if action == 2:
            raise RuntimeError("the cable snapped")
        if action == 3:
            os._exit(7)
        time.sleep(600 * (action == 4))
        return np.float32([os.getpid(), self.level]), 0.0, False, False, {}


@contextlib.contextmanager
def running(make=Moody):
    slow = dataclasses.replace(Trial.of(Simulator(make)), seconds=1e-3, busy_share=0.1)
    with contextlib.closing(workers.Workers(slow, 2, np.random.default_rng(0))) as team:
        yield team


def step(team, action, is_over=NONE):
    team.send(np.full((2, 1), action), is_over)
    return team.receive()


@pytest.mark.slow
def test_a_worker_that_raises_dies_or_hangs_is_replaced_and_reported_and_none_is_left(monkeypatch, capsys):
    monkeypatch.setattr(workers, "_STEP_SECONDS", 2)
    monkeypatch.setattr(workers, "_MOST_FAILURES", 4)
    with running() as team:
        processes = [step(team, 0, ALL)[0].observation[0]]
        for action, cause in {2: "RuntimeError: the cable snapped", 3: "status 7", 4: "no answer in 2 seconds"}.items():
            results = step(team, action)
            processes.append(results[0].observation[0])
            assert np.isnan(results[0].reward) and cause in capsys.readouterr().err
        with pytest.raises(InputError, match=r"failed 4 times in a row.*the cable snapped"):
            step(team, 2)
    assert len({*processes, os.getpid()}) == 5 and not any(psutil.pid_exists(int(pid)) for pid in processes)


def test_an_unpicklable_environment_is_stepped_locally_and_lanes_share_one_series_of_levels(capsys):
    lock = threading.Lock()
    with running(lambda: lock and Moody()) as team:
        starts = np.array([one.observation for _ in range(3) for one in step(team, 0, ALL)])
    assert "stepped in this process" in capsys.readouterr().err
    assert set(starts[:, 0]) == {os.getpid()} and starts[:, 1].tolist() == [1, 2, 3, 4, 5, 6]


SCRIPT = """
import gymnasium, numpy as np, os, time
from hrl_lang.envs.adapters.hosted import from_gymnasium

class Slow(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, np.inf, (1,)), gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None): return np.float32([os.getpid()]), {}
    def step(self, action):
        time.sleep(600 if action == 2 else 0.001)
        return np.float32([os.getpid()]), 0.0, False, False, {}

gymnasium.register("Slow-v0", Slow)
team = from_gymnasium(lambda: gymnasium.make("Slow-v0")).workers(1, np.random.default_rng(0))
team.send(np.zeros((1, 1), int), np.ones(1, bool))
worker = int(team.receive()[0].observation[0])
team.send(np.full((1, 1), 2), np.zeros(1, bool))
print(worker, flush=True)
time.sleep(600)
"""


@pytest.mark.slow
def test_a_script_with_no_main_guard_gets_a_worker_which_ends_when_the_script_is_killed():
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE) as script:
        worker = psutil.Process(int(script.stdout.readline()))
        script.send_signal(signal.SIGKILL)
    assert worker.pid != script.pid
    with contextlib.suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.1)
        pytest.fail("The worker is still there.")
