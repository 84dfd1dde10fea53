"""Runs an on-policy learner: a few rollouts and updates in each compiled call."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
from jax.sharding import Mesh
from jaxtyping import PRNGKeyArray

from hrl_lang import compilation, sharding
from hrl_lang.agents.network import Params
from hrl_lang.envs import Environment
from hrl_lang.learners.learner import Learner, Metrics
from hrl_lang.training import stacking
from hrl_lang.training.collector import Collector
from hrl_lang.training.stage import Advance, Stage, Training

_MAX_UPDATES_PER_CALL, _MAX_BYTES_PER_CALL = 25, 2**28


@dataclasses.dataclass(frozen=True, eq=False)
class Compiled:
    stages: Sequence[Stage]  # One for each seed.
    points: int  # The number of points on the learning curve. Each needs a call of its own.

    @property
    def stage(self) -> Stage:
        return self.stages[0]

    @functools.cached_property
    def updates_per_call(self) -> int:
        """The number of updates in a call. It is the same for all calls, so that each phase compiles only once."""
        stage = self.stage
        size = sum(leaf.nbytes for leaf in jax.tree.leaves(stage.data and stage.data(range(1))))
        longest = max(1, min(_MAX_UPDATES_PER_CALL, _MAX_BYTES_PER_CALL // max(1, size), stage.updates // self.points))
        whole = math.gcd(stage.updates, stage.first_rl_update)
        return max(length for length in range(1, longest + 1) if whole % length == 0)

    def start(self, key: PRNGKeyArray, initial: Params | None) -> Training:
        return start(self.stage.learner, self.stage.collector, self.stage.mesh, self.stage.phases[0].task, key, initial)

    @contextlib.contextmanager
    def running(self, state: Training) -> Iterator[Advance]:
        stage, mesh, per_call = self.stage, self.stage.mesh, self.updates_per_call

        resumed_at, compiling = int(jax.device_get(state.update).max()), None

        def batches_from(first: int) -> Any:
            each = [own.data and own.data(range(first, first + per_call)) for own in self.stages]
            return sharding.put(stacking.stack(each), mesh, sharding.split_at(2))

        batches = batches_from(resumed_at)

        def arguments(state: Training, update: int) -> tuple:
            phases = [own.phase_at(update) for own in self.stages]
            task, observer = stacking.stack([(phase.task, phase.observer) for phase in phases])
            collector = stage.collector if phases[0].acts else None
            return stage.learner, collector, mesh, per_call, state, task, observer, batches

        def one_call(state: Training, update: int) -> tuple[Training, Metrics]:
            nonlocal batches
            if compiling and update - per_call == stage.first_rl_update:
                compiling.result()
            state, metrics = advance(*arguments(state, update))
            batches = batches_from(update)  # The next batches are read while the devices work.
            return state, sharding.to_host(metrics, mesh)

        with ThreadPoolExecutor(1) as spare_core:
            if resumed_at < stage.first_rl_update < stage.updates and mesh is None:
                # RL's update is slow to compile, and cloning leaves a core free for that.
                of_rl = arguments(state, stage.first_rl_update + per_call)
                compiling = spare_core.submit(advance.lower(*of_rl).compile)
            yield one_call

    def finish(self, state: Training) -> None:
        """Stores nothing, since on-policy experience is used only once."""


@functools.partial(jax.jit, static_argnames=("learner", "collector", "mesh"), compiler_options=compilation.RUN_ONCE)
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

    def of_one_seed(
        state: Training, task: Environment, observer: Environment, batches: Any
    ) -> tuple[Training, Metrics]:
        def step(state: Training, batch: Any) -> tuple[Training, Metrics]:
            (key, rollout_key), actors, trajectory = jax.random.split(state.key), state.actors, None
            if collector and actors:
                actors, trajectory = collector.collect(task, state.learner, actors, rollout_key)
            learned, metrics = learner.update(state.learner, batch and batch.observed(observer), trajectory)
            return _placed(Training(learned, key, actors), mesh), metrics

        return jax.lax.scan(step, state, batches, length=updates)

    return stacking.over_seeds(of_one_seed, state)(state, task, observer, batches)


def _placed(state: Training, mesh: Mesh | None) -> Training:
    key = sharding.constrain(state.key, mesh, sharding.WHOLE)
    return state.replace(key=key, actors=sharding.constrain(state.actors, mesh, sharding.split_at(0)))
