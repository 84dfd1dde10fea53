"""How close the main job comes to the time that a slow simulator, or the updates, would take alone.

It needs Meta-World, as `experiments.robots` describes.
"""

import functools
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium

import hrl_lang
from experiments.benchmarks.timing import Results, seconds
from experiments.robots import meta_world, tasks
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.training import folder, metrics

_TASK, _SEED = "pick-place", 1


class Slow(gymnasium.Wrapper):
    """Meta-World's task, in which each step keeps a core busy for `step_seconds`."""

    def __init__(self, step_seconds: float) -> None:
        super().__init__(meta_world.make(_TASK, _SEED))
        self._step_seconds = step_seconds

    def step(self, action: Any) -> Any:
        end, result = time.thread_time() + self._step_seconds, self.env.step(action)
        while time.thread_time() < end:
            pass
        return result


def main_job(step_seconds: float, tiny: bool) -> Results:
    """`simulator_seconds` is what all of the run's steps would take one after another."""
    with tempfile.TemporaryDirectory() as temporary:
        demos, run = Path(temporary, "demos"), Path(temporary, "run")
        tasks.record(_TASK, 10, _SEED, demos, None)
        env = from_gymnasium(functools.partial(Slow, step_seconds), names=meta_world.NAMES)
        whole = seconds(lambda: hrl_lang.train(run, env=env, demos=demos, seed=_SEED, steps=3000 if tiny else None))
        rows, header, result = metrics.read(run), folder.read_header(run), folder.read_evaluation(run)
    steps = sum(metrics.steps_taken(rows)) + header.fields["random_steps"] + result.steps
    updating = rows[-1]["update"] / statistics.median(row["updates_per_second"] for row in rows if not row["env_steps"])
    yield from {"seconds": whole, "simulator_seconds": steps * step_seconds, "update_seconds": updating}.items()
    yield "ratio", whole / max(steps * step_seconds, updating)
    yield "success", min(result.success.values())
