"""How close the main job comes to the time that a slow simulator, or the updates, would take alone."""

import functools
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium

import hrl_lang
from experiments.benchmarks.timing import Results, seconds
from hrl_lang.envs.adapters.gymnasium import GymnasiumEnv
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.examples.tea import Tea, demonstrate
from hrl_lang.training import folder, metrics

_STEPS, _TIME_LIMIT = 20_000, 200
_TINY = {"low.cloning_updates": 100, "low.updates": 200, "evaluation.episodes": 1, "evaluation.curve_episodes": 1}


class Slow(gymnasium.Wrapper):
    """The example task, in which each step keeps a core busy for `step_seconds`."""

    def __init__(self, step_seconds: float) -> None:
        super().__init__(gymnasium.wrappers.TimeLimit(GymnasiumEnv(Tea()), _TIME_LIMIT))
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
        hrl_lang.save_demos(demos, map(demonstrate, range(10)), played_by="scripted")
        budget: dict[str, Any] = {"config": _TINY} if tiny else {"steps": _STEPS}
        env = from_gymnasium(functools.partial(Slow, step_seconds))
        whole = seconds(lambda: hrl_lang.train(run, env=env, demos=demos, **budget))
        rows, header, result = metrics.read(run), folder.read_header(run), folder.read_evaluation(run)
    steps = sum(metrics.steps_taken(rows)) + header.fields["random_steps"] + result.steps
    updating = rows[-1]["update"] / statistics.median(row["updates_per_second"] for row in rows if not row["env_steps"])
    yield from {"seconds": whole, "simulator_seconds": steps * step_seconds, "update_seconds": updating}.items()
    yield "ratio", whole / max(steps * step_seconds, updating)
    yield "success", min(result.success.values())
