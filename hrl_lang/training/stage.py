"""A stage of a recipe: a task, a learner and data."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from flax import struct
from jax.sharding import Mesh
from jaxtyping import Array, Int, PRNGKeyArray

from hrl_lang.agents.network import Params
from hrl_lang.envs import Environment
from hrl_lang.learners.learner import LearnerState, Metrics
from hrl_lang.training.collector import Actors, Collector


class Training(struct.PyTreeNode):
    """All that is needed to go on where training stopped."""

    learner: LearnerState
    key: PRNGKeyArray
    actors: Actors | None

    @property
    def update(self) -> Int[Array, ""]:
        return self.learner.update


Advance = Callable[[Training, int], tuple[Training, Metrics]]  # It runs one call, up to the given update.


class Runner(Protocol):
    """Gathers a learner's experience, and has it learn. The loop does all else."""

    @property
    def updates_per_call(self) -> int: ...

    def start(self, key: PRNGKeyArray, initial: Params | None) -> Training: ...

    def running(self, state: Training) -> AbstractContextManager[Advance]:
        """Yields the function that advances training. `state` may be a stack of several seeds' states."""

    def finish(self, state: Training) -> None:
        """Stores whatever a later run could use, besides the weights."""


class Phase(NamedTuple):
    start: float  # The number of updates before it.
    task: Environment
    observer: Environment  # It computes the observations of the demonstrations.
    acts: bool = False  # Whether the learner gathers experience in `task`, or only learns from the data.


@dataclasses.dataclass(frozen=True, eq=False)
class Stage:
    name: str  # It names the stage's weights, its checkpoints, its metrics and its settings.
    learner: Any  # A `Learner`, unless it has a `runner` of its own.
    updates: int
    phases: Sequence[Phase]  # The last one that has started is in effect.
    data: Callable[[range], Any] | None  # The batches of those updates, stacked. A batch has `observed(observer)`.
    collector: Collector | None = None
    steps_per_update: int = 0  # Environment steps, in a phase that acts.
    mesh: Mesh | None = None
    held_out_loss: Callable[[Params], float] | None = None
    is_evaluated: bool = False  # Whether the agent can play its task after this stage.
    runner: Runner | None = None  # Without one, rollouts and updates are compiled together.

    @property
    def first_rl_update(self) -> int:
        return int(min((phase.start for phase in self.phases if phase.acts), default=self.updates))

    def phase_at(self, update: int) -> Phase:
        """Returns the phase of the call that ends with `update`."""
        return [phase for phase in self.phases if phase.start < update][-1]
