"""Steps instances of a slow simulator in other processes, so that the learner can update meanwhile.

The learner sends all actions, updates, and then waits for the results, so no thread is needed and a seed gives one run.
Workers are programs of their own and get the environment by `cloudpickle`, because `fork` is unsafe under JAX's threads
and `spawn` would run the user's script again.
"""

import contextlib
import math
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from align.plumbing.extras import needs_extra
from hrl_lang import progress
from hrl_lang.envs.adapters.simulator import Instance, Simulator, Step, Trial
from hrl_lang.errors import InputError

with needs_extra("gymnasium"):
    import gymnasium

_START_SECONDS, _STEP_SECONDS = 300, 60  # The longest waits. A very slow simulator gets more for a step.
_MOST_FAILURES = 3  # Failures of one worker, with no episode finished in between.
_LEARNER_SECONDS = 1.3e-3  # About what the learner takes for each step, on a CPU. More workers would only wait for it.
Command = int | np.ndarray  # The seed of a new episode, or an action.


class Share(NamedTuple):
    """What one worker is to step."""

    simulator: Simulator
    lanes: range
    stride: int  # Where all instances go through one series of levels, the number of lanes that share it. Otherwise 0.


class _Local:
    """A worker's instances. Its first results after a command to reset have NaN as their reward."""

    def __init__(self, share: Share, like: Instance | None = None) -> None:
        first = share.simulator.instance(like)
        self._share, self._instances = share, [first, *(share.simulator.instance(first) for _ in share.lanes[1:])]
        self._commands: Sequence[Command] = ()

    def send(self, commands: Sequence[Command]) -> None:
        self._commands = commands

    def receive(self) -> list[Step]:
        return list(map(self._obey, self._share.lanes, self._instances, self._commands))

    def close(self) -> None:
        for instance in self._instances:
            instance.close()

    def _obey(self, lane: int, instance: Instance, command: Command) -> Step:
        if not isinstance(command, int):
            return instance.step(command)
        while self._share.stride and instance.resets % self._share.stride != lane:
            instance.reset(command)
        return Step(instance.reset(command), math.nan, False, False, None)


class _Remote:
    """Runs `_Local` in a child process that ends with this one. `multiprocessing` would rerun the user's script."""

    def __init__(self, share: Share, patience: float) -> None:
        # The script may have registered the environment, or imported what does.
        job = cloudpickle.dumps((_registered(), share))
        self._connection, theirs = multiprocessing.Pipe()
        self._patience, self._wait = patience, _START_SECONDS + patience
        settings = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "JAX_PLATFORMS": "cpu"}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-W", "ignore", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={"OMP_NUM_THREADS": "1", **os.environ, **settings},
                start_new_session=True,  # Ctrl-C is for the learner, which saves first.
            )
        self._connection.send_bytes(job)
        self.has_answered = False

    def send(self, commands: Sequence[Command]) -> None:
        with contextlib.suppress(OSError):  # `receive` reports the failure.
            self._connection.send(commands)

    def receive(self) -> list[Step]:
        try:
            if not self._connection.poll(self._wait):
                raise ChildProcessError(f"It gave no answer in {self._wait:.0f} seconds.")
            answer = self._connection.recv()
        except (EOFError, ConnectionError):
            raise ChildProcessError(f"Its process ended with the status {self._process.wait()}.") from None
        if isinstance(answer, str):
            raise ChildProcessError(answer)
        self._wait, self.has_answered = self._patience, True
        return answer

    def close(self) -> None:
        self._connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)  # It closes its instances.
        self._process.kill()
        self._process.wait()


class Workers:
    """`count` instances. `send` starts a step of each, and `receive` waits for the results."""

    def __init__(self, trial: Trial, count: int, rng: np.random.Generator) -> None:
        self._trial, self._rng, self._patience = trial, rng, _STEP_SECONDS + 100 * count * trial.seconds
        groups = np.array_split(np.arange(count), max(1, processes := _processes_for(trial, count)))
        lanes = [range(group[0], group[-1] + 1) for group in groups]
        self._shares = [Share(trial.simulator, own, count * trial.has_one_series) for own in lanes]
        self._failures = [0] * len(lanes)
        self._workers: list[_Local | _Remote] = []
        for share in self._shares:
            try:
                self._workers.append(_Remote(share, self._patience) if processes else self._local(share))
            except Exception as error:  # Pickling can raise any type of error.
                self._workers.append(self._local(share, f"{type(error).__name__}: {error}."))

    def send(self, actions: np.ndarray, is_over: np.ndarray) -> None:
        """Starts a step of each instance, or a new episode where `is_over` is set."""
        for share, worker in zip(self._shares, self._workers, strict=True):
            worker.send([self._seed() if is_over[lane] else actions[lane] for lane in share.lanes])

    def receive(self) -> list[Step]:
        """Waits for the steps. A new episode's reward is NaN. A replaced worker starts all its episodes anew."""
        return [step for number in range(len(self._workers)) for step in self._results_of(number)]

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _results_of(self, number: int) -> list[Step]:
        share, worker = self._shares[number], self._workers[number]
        try:
            steps = worker.receive()
        except ChildProcessError as error:
            worker.close()
            self._failures[number] += 1
            if self._failures[number] == 1 and isinstance(worker, _Remote) and not worker.has_answered:
                self._workers[number] = self._local(share, str(error))
            elif self._failures[number] < _MOST_FAILURES:
                progress.note(f"A simulator failed, and is replaced. {error}")
                self._workers[number] = _Remote(share, self._patience)
            else:
                raise InputError(f"A simulator failed {_MOST_FAILURES} times in a row. {error}") from None
            self._workers[number].send([self._seed() for _ in share.lanes])
            return self._results_of(number)
        if any(step.terminated or step.truncated or step.success for step in steps):
            self._failures[number] = 0
        return steps

    def _local(self, share: Share, why: str = "") -> _Local:
        if why:
            progress.note(f"The simulator is stepped in this process, since another could not make it. {why}")
        return _Local(share, self._trial.instances[0])

    def _seed(self) -> int:
        return int(self._rng.integers(2**32))


def _processes_for(trial: Trial, count: int) -> int:
    """Returns the number of worker processes: 0 if sending a step to one takes about as long as the step.

    A simulator that mostly waits does not need a core of its own.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if os.name != "posix" or trial.seconds < 0.1 * _LEARNER_SECONDS or cores / trial.busy_share < 1.5:
        return 0
    return min(count, math.ceil(trial.seconds / _LEARNER_SECONDS), round(cores / trial.busy_share))


def _registered() -> dict[str, bytes]:
    pickled = {}
    for name, spec in gymnasium.registry.items():
        with contextlib.suppress(Exception):  # Most are not needed.
            pickled[name] = cloudpickle.dumps(spec)
    return pickled


def _serve(connection: Connection) -> None:
    def end_with(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    with contextlib.suppress(AttributeError, OSError):  # On Linux. A command then does not take the learner's core.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    threading.Thread(target=end_with, args=[os.getppid()], daemon=True).start()
    try:
        specs, share = cloudpickle.loads(connection.recv_bytes())
        for name in specs.keys() - gymnasium.registry.keys():
            with contextlib.suppress(Exception):
                gymnasium.registry[name] = cloudpickle.loads(specs[name])
        with contextlib.closing(_Local(share)) as local:
            while True:
                local.send(connection.recv())
                connection.send(local.receive())
    except (EOFError, ConnectionError):
        return
    except Exception as error:  # The user's code may raise anything.
        message: Any = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}."
        connection.send(message)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
