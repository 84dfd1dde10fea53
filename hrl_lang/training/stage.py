"""A stage of a recipe: a task, a learner and data."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax.sharding import Mesh

from hrl_lang.agents.network import Params
from hrl_lang.envs import Environment
from hrl_lang.learners.learner import Learner
from hrl_lang.training.collector import Collector


class Phase(NamedTuple):
    start: float  # The number of updates before it.
    task: Environment
    observer: Environment  # It draws the observations of the data.
    acts: bool = False  # Whether the learner gathers experience in `task`, or only learns from the data.


@dataclasses.dataclass(frozen=True, eq=False)
class Stage:
    name: str  # Of its weights, its checkpoints, its metrics and its settings.
    learner: Learner
    updates: int
    phases: Sequence[Phase]  # Of those that have started, the last holds.
    data: Callable[[range], Any] | None  # The batches of those updates, stacked. A batch has `observed(observer)`.
    collector: Collector | None = None
    steps_per_update: int = 0  # Of the environment, in a phase that acts.
    mesh: Mesh | None = None
    held_out_loss: Callable[[Params], float] | None = None
    is_evaluated: bool = False  # Whether the agent can play its task after this stage.

    @property
    def first_rl_update(self) -> int:
        return int(min((phase.start for phase in self.phases if phase.acts), default=self.updates))

    def phase_at(self, update: int) -> Phase:
        """That of the call which ends with `update`."""
        return [phase for phase in self.phases if phase.start < update][-1]
