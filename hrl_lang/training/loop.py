"""The one training loop. It runs a stage in compiled calls of a few updates, with checkpoints between them."""

import contextlib
import functools
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import struct
from jax.sharding import Mesh
from jaxtyping import Array, Int, PRNGKeyArray

from hrl_lang import progress, sharding
from hrl_lang.agents.network import Params
from hrl_lang.envs import Environment
from hrl_lang.errors import InputError
from hrl_lang.learners.learner import Learner, LearnerState, Metrics
from hrl_lang.training import folder, hosts, signals
from hrl_lang.training.checkpoints import Checkpoints
from hrl_lang.training.collector import Actors, Collector
from hrl_lang.training.monitor import Monitor
from hrl_lang.training.stage import Phase, Stage

_MAX_UPDATES_PER_CALL, _MAX_BYTES_PER_CALL = 25, 2**28
_MAX_SECONDS_UNSAVED = 300


class Training(struct.PyTreeNode):
    """All that is needed to go on exactly where training stopped."""

    learner: LearnerState
    key: PRNGKeyArray
    actors: Actors | None

    @property
    def update(self) -> Int[Array, ""]:
        return self.learner.update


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
    per_call = _updates_per_call(stage, points)

    def batches_from(first: int) -> Any:
        return sharding.put(stage.data and stage.data(range(first, first + per_call)), mesh, sharding.split_at(2))

    def arguments(phase: Phase, state: Training, batches: Any) -> tuple:
        collector = stage.collector if phase.acts else None
        return stage.learner, collector, mesh, per_call, state, phase.task, phase.observer, batches

    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(
            contextlib.closing(Checkpoints(folder.checkpoints_path(run, stage.name), mesh))
        )
        state = checkpoints.restore(start(stage.learner, stage.collector, mesh, stage.phases[0].task, key, initial))
        resumed_at, saved_at = int(state.update), time.monotonic()
        held, batches = stack.enter_context(signals.Held()), batches_from(resumed_at)
        hosts.on_leader(lambda: stack.enter_context(monitor.watching(resumed_at)))
        compiling = None
        if resumed_at < stage.first_rl_update < stage.updates and mesh is None:
            # RL's update is slow to compile, and cloning leaves a core free for that.
            lowered = advance.lower(*arguments(stage.phase_at(stage.first_rl_update + per_call), state, batches))
            compiling = stack.enter_context(ThreadPoolExecutor(1)).submit(lowered.compile)

        for before in range(resumed_at, stage.updates, per_call):
            started, update = time.monotonic(), before + per_call
            if compiling and before == stage.first_rl_update:
                compiling.result()
            state, metrics = advance(*arguments(stage.phase_at(update), state, batches))
            batches = batches_from(update)  # While the devices work.
            row = _row(stage, update, sharding.to_host(metrics, mesh))
            now = time.monotonic()
            row["updates_per_second"] = per_call / (now - started)

            (is_late,) = hosts.largest(now > deadline)
            at_point = before * points // stage.updates != update * points // stage.updates
            evaluates = at_point or is_late or monitor.looks_ready(row)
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


@functools.partial(jax.jit, static_argnames=("learner", "collector", "mesh"))
def start(
    learner: Learner,
    collector: Collector | None,
    mesh: Mesh | None,
    task: Environment,
    key: PRNGKeyArray,
    initial: Params | None = None,
) -> Training:
    params_key, actors_key, key = jax.random.split(key, 3)
    actors = collector.start(task, actors_key) if collector else None
    return _placed(Training(learner.init(task.observation_spec, params_key, initial), key, actors), mesh)


@functools.partial(jax.jit, static_argnames=("learner", "collector", "mesh", "updates"), donate_argnames="state")
def advance(
    learner: Learner,
    collector: Collector | None,
    mesh: Mesh | None,
    updates: int,
    state: Training,
    task: Environment,
    observer: Environment,
    batches: Any,
) -> tuple[Training, Metrics]:
    """Runs `updates` rollouts and updates in one compiled scan over `batches`, and gives the metrics of each."""

    def step(state: Training, batch: Any) -> tuple[Training, Metrics]:
        (key, rollout_key), actors, trajectory = jax.random.split(state.key), state.actors, None
        if collector and actors:
            actors, trajectory = collector.collect(task, state.learner, actors, rollout_key)
        learned, metrics = learner.update(state.learner, batch and batch.observed(observer), trajectory)
        return _placed(Training(learned, key, actors), mesh), metrics

    return jax.lax.scan(step, state, batches, length=updates)


def _placed(state: Training, mesh: Mesh | None) -> Training:
    key = sharding.constrain(state.key, mesh, sharding.WHOLE)
    return state.replace(key=key, actors=sharding.constrain(state.actors, mesh, sharding.split_at(0)))


def _updates_per_call(stage: Stage, points: int) -> int:
    """Calls of one length need one compilation for each phase."""
    size = sum(leaf.nbytes for leaf in jax.tree.leaves(stage.data and stage.data(range(1))))
    longest = max(1, min(_MAX_UPDATES_PER_CALL, _MAX_BYTES_PER_CALL // max(1, size), stage.updates // points))
    whole = math.gcd(stage.updates, stage.first_rl_update)
    return max(length for length in range(1, longest + 1) if whole % length == 0)


def _row(stage: Stage, update: int, metrics: Metrics) -> dict[str, float]:
    row = {name: float(np.mean(values)) for name, values in metrics.items()}
    if not all(map(math.isfinite, row.values())):
        raise InputError(
            f"The loss became NaN by update {update}, and the checkpoints before it are kept. "
            f"Start a new run with a lower {stage.name}.learning_rate, or look for NaN in what the environment gives."
        )
    return row | {"env_steps": max(0, update - stage.first_rl_update) * stage.steps_per_update}
