"""The one training loop. It runs a stage in calls of a few updates, with checkpoints between them."""

import contextlib
import functools
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import PRNGKeyArray

from hrl_lang import progress, sharding
from hrl_lang.agents.network import Params
from hrl_lang.errors import InputError
from hrl_lang.learners.learner import Metrics
from hrl_lang.training import folder, hosts, signals
from hrl_lang.training.checkpoints import Checkpoints
from hrl_lang.training.compiled import Compiled
from hrl_lang.training.monitor import Monitor
from hrl_lang.training.stage import Stage

_MAX_SECONDS_UNSAVED = 300


def train(
    run: Path,
    stage: Stage,
    monitor: Monitor,
    key: PRNGKeyArray,
    initial: Params | None = None,
    deadline: float = math.inf,
    on_stop: Callable[[], object] = lambda: None,
) -> Params:
    """Goes on from the newest checkpoint, if any, and gives the last weights. `monitor` keeps the best.

    It ends early if the agent passes its evaluation, or at the `deadline`. A signal stops it after `on_stop`.
    """
    mesh, points = stage.mesh, monitor.schedule.curve_points
    runner = stage.runner or Compiled(stage, points)
    per_call = runner.updates_per_call

    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(
            contextlib.closing(Checkpoints(folder.checkpoints_path(run, stage.name), mesh))
        )
        state = checkpoints.restore(runner.start(key, initial))
        resumed_at, saved_at = int(state.update), time.monotonic()
        held = stack.enter_context(signals.Held())
        hosts.on_leader(lambda: stack.enter_context(monitor.watching(resumed_at)))
        advance = stack.enter_context(runner.running(state))

        for before in range(resumed_at, stage.updates, per_call):
            started, update = time.monotonic(), before + per_call
            state, metrics = advance(state, update)
            row = _row(stage, update, metrics)
            now = time.monotonic()
            row["updates_per_second"] = per_call / (now - started)

            (is_late,) = hosts.largest(now > deadline)
            at_point = before * points // stage.updates != update * points // stage.updates
            evaluates = at_point or is_late or monitor.wants_evaluation(update, row)
            params = sharding.to_host(state.learner.params, mesh) if evaluates else None
            if hosts.on_leader(functools.partial(monitor.record, update, row, params)) or is_late:
                break  # With no checkpoint, or a resumed run would go on from here.
            signal, overdue = hosts.largest(held.pending, time.monotonic() - saved_at > _MAX_SECONDS_UNSAVED)
            if at_point or signal or overdue:
                checkpoints.save(state)
                saved_at = time.monotonic()
            if signal:
                progress.note(f"Saved update {update} of {stage.updates}.")
                hosts.on_leader(on_stop)
                held.release(signal)
    return sharding.to_host(state.learner.params, mesh)


def _row(stage: Stage, update: int, metrics: Metrics) -> dict[str, float]:
    row = {name: float(np.mean(values)) for name, values in metrics.items()}
    if not all(map(math.isfinite, row.values())):
        raise InputError(
            f"The loss became NaN by update {update}, and the checkpoints before it are kept. "
            f"Start a new run with a lower {stage.name}.learning_rate, or look for NaN in what the environment gives."
        )
    return row | {"env_steps": max(0, update - stage.first_rl_update) * stage.steps_per_update}
