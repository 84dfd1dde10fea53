"""The training loop of all learners. It runs a stage in calls of a few updates, with checkpoints between them."""

import contextlib
import dataclasses
import functools
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import PRNGKeyArray

from hrl_lang import progress, sharding
from hrl_lang.agents.network import Params
from hrl_lang.errors import InputError
from hrl_lang.learners.learner import Metrics
from hrl_lang.training import folder, hosts, signals, stacking
from hrl_lang.training.checkpoints import Checkpoints
from hrl_lang.training.compiled import Compiled
from hrl_lang.training.monitor import Monitor
from hrl_lang.training.stage import Runner, Stage, Training

_MAX_SECONDS_UNSAVED = 300


@dataclasses.dataclass(frozen=True, eq=False)
class Seed:
    """What one seed's run needs to train a stage."""

    run: Path
    stage: Stage
    monitor: Monitor
    key: PRNGKeyArray
    initial: Params | None
    on_stop: Callable[[], object]  # It is called if a signal stops the run, once that is saved.

    def checkpoints(self) -> contextlib.closing[Checkpoints]:
        return contextlib.closing(Checkpoints(folder.checkpoints_path(self.run, self.stage.name), self.stage.mesh))


def train(seeds: Sequence[Seed], deadline: float = math.inf) -> None:
    """Trains each seed from its newest checkpoint, if any. The seed's monitor stores its best weights.

    A seed ends early if it passes its evaluation, or at the `deadline`. Seeds that can share a program are vmapped.
    """
    states = {}
    for seed in seeds:
        with seed.checkpoints() as checkpoints:
            states[seed] = checkpoints.restore(_runner([seed]).start(seed.key, seed.initial))
    while states:
        (first, state), *others = states.items()
        alike = (seed for seed, own in others if int(own.update) == int(state.update))
        group = [first, *(seed for seed in alike if stacking.fits(first.stage, seed.stage))]
        _train_group(group, int(state.update), stacking.stack([states.pop(seed) for seed in group]), deadline)


def _train_group(seeds: Sequence[Seed], resumed_at: int, state: Training, deadline: float) -> None:
    stage, points, runner = seeds[0].stage, seeds[0].monitor.schedule.curve_points, _runner(seeds)
    per_call, saved_at, unfinished = runner.updates_per_call, time.monotonic(), list(seeds)

    def own(seed: Seed, tree: stacking.Tree) -> stacking.Tree:
        return stacking.member(tree, seeds.index(seed), len(seeds))

    def weights(seed: Seed) -> Params:
        return own(seed, sharding.to_host(state.learner.params, stage.mesh))

    def finish(seed: Seed) -> None:
        """Stores the seed's results. It saves no checkpoint, since a resumed run would train on from that."""
        if seed.stage.runner:
            seed.stage.runner.finish(own(seed, state))
        hosts.on_leader(functools.partial(seed.monitor.keep_best, weights(seed)))
        unfinished.remove(seed)

    with contextlib.ExitStack() as stack:
        held = stack.enter_context(signals.Held())
        hosts.on_leader(functools.partial(seeds[0].monitor.compile_evaluation, weights(seeds[0])))
        hosts.on_leader(lambda: [stack.enter_context(seed.monitor.watching(resumed_at)) for seed in seeds])
        advance = stack.enter_context(runner.running(state))

        for before in range(resumed_at, stage.updates, per_call):
            started, update = time.monotonic(), before + per_call
            state, metrics = advance(state, update)
            speed = {"updates_per_second": per_call / (time.monotonic() - started)}

            (is_late,) = hosts.largest(time.monotonic() > deadline)
            at_point = before * points // stage.updates != update * points // stage.updates
            for seed in list(unfinished):
                row = _row(seed, update, own(seed, metrics)) | speed
                params = weights(seed) if at_point or is_late or seed.monitor.wants_evaluation(update, row) else None
                if hosts.on_leader(functools.partial(seed.monitor.record, update, row, params)) or is_late:
                    finish(seed)
            if not unfinished:
                break
            signal, overdue = hosts.largest(held.pending, time.monotonic() - saved_at > _MAX_SECONDS_UNSAVED)
            if at_point or signal or overdue:
                for seed in unfinished:
                    with seed.checkpoints() as checkpoints:
                        checkpoints.save(own(seed, state))
                saved_at = time.monotonic()
            if signal:
                progress.note(f"Saved update {update} of {stage.updates}.")
                hosts.on_leader(lambda: [seed.on_stop() for seed in unfinished])
                held.release(signal)
        for seed in list(unfinished):
            finish(seed)


def _runner(seeds: Sequence[Seed]) -> Runner:
    first = seeds[0]
    return first.stage.runner or Compiled([seed.stage for seed in seeds], first.monitor.schedule.curve_points)


def _row(seed: Seed, update: int, metrics: Metrics) -> dict[str, float]:
    stage = seed.stage
    row = {name: float(np.mean(values)) for name, values in metrics.items()}
    if not all(map(math.isfinite, row.values())):
        raise InputError(
            f"The loss became NaN by update {update} in {seed.run}, and the checkpoints before it are kept. "
            f"Start a new run with a lower {stage.name}.learning_rate, or look for NaN in what the environment gives."
        )
    return row | {"env_steps": max(0, update - stage.first_rl_update) * stage.steps_per_update}
