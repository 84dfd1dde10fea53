"""What an environment is: pure functions over one unbatched state."""

import abc
import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, Num, PRNGKeyArray, PyTree

State = Any


class Outcome(struct.PyTreeNode):
    """What an action brought. `terminated` means the task ended, `truncated` that only the clock did."""

    reward: Float[Array, "..."]
    terminated: Bool[Array, "..."]
    truncated: Bool[Array, "..."]

    @property
    def last(self) -> Bool[Array, "..."]:
        return self.terminated | self.truncated


class TimeStep(Outcome):
    """An outcome, and the observation that follows it."""

    observation: PyTree


def no_outcome() -> Outcome:
    return Outcome(reward=jnp.float32(0), terminated=jnp.bool(False), truncated=jnp.bool(False))


@dataclasses.dataclass(frozen=True)
class ActionSpec:
    """An int32 vector whose entry `i` lies in `range(sizes[i])`."""

    sizes: tuple[int, ...]

    @property
    def shape(self) -> tuple[int]:
        return (len(self.sizes),)

    def sample(self, key: PRNGKeyArray) -> Int[Array, " action"]:
        return jax.random.randint(key, self.shape, 0, jnp.array(self.sizes), jnp.int32)


@dataclasses.dataclass(frozen=True)
class BoxSpec:
    """A float32 vector whose entry `i` lies from `low[i]` to `high[i]`, both finite."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def shape(self) -> tuple[int]:
        return (len(self.low),)

    def sample(self, key: PRNGKeyArray) -> Float[Array, " action"]:
        return jax.random.uniform(key, self.shape, jnp.float32, jnp.array(self.low), jnp.array(self.high))


Spec = ActionSpec | BoxSpec


class Environment(struct.PyTreeNode, abc.ABC):
    """Callers use `reset` and `step`; implementations supply `start`, `advance` and `observe`.

    Observing is apart from advancing so that a wrapper can settle on a state before it pays for a frame.
    An environment is a pytree, so one that holds weights can be an argument of a jitted function.
    """

    @property
    @abc.abstractmethod
    def action_spec(self) -> Spec: ...

    @abc.abstractmethod
    def start(self, key: PRNGKeyArray) -> State: ...

    @abc.abstractmethod
    def advance(self, state: State, action: Num[Array, " action"]) -> tuple[State, Outcome]: ...

    @abc.abstractmethod
    def observe(self, state: State) -> PyTree: ...

    @property
    def observation_spec(self) -> PyTree[jax.ShapeDtypeStruct]:
        return jax.eval_shape(lambda: self.observe(self.start(jax.random.key(0))))

    def reset(self, key: PRNGKeyArray) -> tuple[State, TimeStep]:
        return self._with_observation(self.start(key), no_outcome())

    def step(self, state: State, action: Num[Array, " action"]) -> tuple[State, TimeStep]:
        return self._with_observation(*self.advance(state, jnp.asarray(action)))

    def sample_action(self, key: PRNGKeyArray) -> Num[Array, " action"]:
        return self.action_spec.sample(key)

    def _with_observation(self, state: State, outcome: Outcome) -> tuple[State, TimeStep]:
        return state, TimeStep(outcome.reward, outcome.terminated, outcome.truncated, self.observe(state))
