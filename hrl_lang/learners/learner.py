"""What a learner is, and the experience that it is given."""

from typing import Any, Protocol

from flax import struct
from jaxtyping import Array, Bool, Float, Num, PRNGKeyArray, PyTree

from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Params
from hrl_lang.envs.protocol import TimeStep

Metrics = dict[str, Array]
LearnerState = Any  # A pytree with `update`, the number made so far, and `params`.


class Trajectory(struct.PyTreeNode):
    """Time-major experience: `time` actions between `time + 1` timesteps. An action after a last step is ignored.

    It keeps every observation, an episode's final one too, so any step can be stored and scored for any goal.
    """

    memory: Memory  # Before the first timestep.
    timestep: TimeStep
    first: Bool[Array, "time+1 batch"]
    action: Num[Array, "time batch action"]
    discount: Float[Array, "time batch"]  # Over each action, whether or not the episode ends with it.


class Learner(Protocol):
    """It is hashable, and its methods are jittable."""

    def init(self, observation_spec: PyTree, key: PRNGKeyArray, initial: Params | None = None) -> LearnerState:
        """`initial` has trained weights to start from."""

    def update(self, state: LearnerState, batch: Any, trajectory: Trajectory | None) -> tuple[LearnerState, Metrics]:
        """Learns from a batch of demonstrations, from experience, or from both."""


class Actor(Protocol):
    """The further methods of a learner that collects its own experience."""

    def blank_memory(self, count: int) -> Memory: ...

    def act(
        self, state: LearnerState, memory: Memory, observation: PyTree, first: Bool[Array, " batch"], key: PRNGKeyArray
    ) -> tuple[Memory, Num[Array, "batch action"]]: ...
