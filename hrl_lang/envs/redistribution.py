"""Environments that move reward in time: all of it to the end, or from the end to the events that earned it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import chex
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.envs.protocol import Outcome, State
from hrl_lang.envs.wrappers import Wrapper

if TYPE_CHECKING:
    import align

__all__ = ["DelayReward", "RedistributeReward"]


class DelayState(struct.PyTreeNode):
    inner: State
    earned: Float[Array, ""]


class DelayReward(Wrapper):
    """Pays an episode's whole return on its last step.

    That step counts as terminated even at a time limit, which belongs inside this wrapper: the deadline now pays,
    and a learner that bootstrapped there would count the return twice.
    """

    def start(self, key: PRNGKeyArray) -> DelayState:
        return DelayState(self.env.start(key), jnp.float32(0))

    def advance(self, state: DelayState, action: Num[Array, " action"]) -> tuple[DelayState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        earned = state.earned + outcome.reward
        paid = jnp.where(outcome.last, earned, 0)
        return DelayState(inner, earned - paid), Outcome(paid, outcome.last, jnp.bool(False))


class InOrder(struct.PyTreeNode):
    """Stands in for a profile, but pays only its next sub-goal, and each the same.

    A profile's gaps are free, so an event that a long task repeats can be paid at every one of its columns without
    any progress between them.
    """

    subgoals: Int[Array, " subgoals"]

    @classmethod
    def of(cls, model: "align.Model", threshold: float) -> "InOrder":
        return cls(jnp.asarray(model.encode(model.subgoals(threshold))))

    def init(self) -> Int[Array, ""]:
        return jnp.int32(0)

    def step(self, reached: Int[Array, ""], event: Int[Array, ""]) -> tuple[Int[Array, ""], Float[Array, ""]]:
        due = jnp.any((jnp.arange(len(self.subgoals)) == reached) & (self.subgoals == event))
        return reached + due, due / jnp.float32(len(self.subgoals))


class RedistributionState(struct.PyTreeNode):
    inner: State
    observation: PyTree  # Kept, so that the frame which the events needed is not drawn again.
    carry: Any  # The model's: for a profile, one row of the alignment table per strategy.
    unpaid: Float[Array, ""]  # The environment's rewards so far, less the model's.
    ended: Bool[Array, ""]


class RedistributeReward(Wrapper):
    """Pays each event as it happens, from the past alone, in place of the environment's reward.

    `events` takes the observations before and after a step, and gives the model's id for the event between them, or
    -1 for none. It must be jittable. With `correction`, the last step, terminated or truncated, also pays the return
    less all that was paid, so that an episode's rewards sum to what they did before; without it the environment's
    reward is dropped, unless `keep_reward` pays it as well. A time limit belongs inside this wrapper. With `sense`,
    `events` gets what that function makes of the states, in place of the observations.

    A step draws one frame. `AutoReset` can go on either side, but outside it costs a second, of the next level.
    """

    model: "align.Model | align.rudder.Model | InOrder"
    events: Callable[[PyTree, PyTree], Int[ArrayLike, ""]] = struct.field(pytree_node=False)
    correction: bool = struct.field(pytree_node=False, default=True)
    keep_reward: bool = struct.field(pytree_node=False, default=False)
    sense: Callable[[State], PyTree] | None = struct.field(pytree_node=False, default=None)

    def start(self, key: PRNGKeyArray) -> RedistributionState:
        inner = self.env.start(key)
        return RedistributionState(inner, self._sensed(inner), self.model.init(), jnp.float32(0), jnp.bool(False))

    def advance(self, state: RedistributionState, action: Num[Array, " action"]) -> tuple[RedistributionState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        observation = self._sensed(inner)
        event = jnp.asarray(self.events(state.observation, observation))
        chex.assert_rank(event, 0, custom_message="events must give one id")
        chex.assert_type(event, int, custom_message="events must give an id, such as model.encode does")
        # The jump from an episode's last observation to the next one's first is no event.
        carry, reward = self.model.step(state.carry, jnp.where(state.ended, -1, event.astype(jnp.int32)))
        reward += outcome.reward if self.keep_reward else 0
        unpaid = state.unpaid + outcome.reward - reward
        if self.correction:
            reward += jnp.where(outcome.last, unpaid, 0)
        carry, unpaid = trees.select(outcome.last, (self.model.init(), jnp.float32(0)), (carry, unpaid))
        return RedistributionState(inner, observation, carry, unpaid, outcome.last), outcome.replace(reward=reward)

    def observe(self, state: RedistributionState) -> PyTree:
        return state.observation if self.sense is None else self.env.observe(state.inner)

    def _sensed(self, inner: State) -> PyTree:
        return (self.sense or self.env.observe)(inner)
