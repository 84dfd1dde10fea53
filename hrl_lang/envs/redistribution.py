"""Environments that move reward in time: all of it to the end, or from the end to the events that earned it."""

from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Num, PRNGKeyArray, PyTree

import align
from hrl_lang import trees
from hrl_lang.envs.protocol import Outcome, State
from hrl_lang.envs.wrappers import Wrapper

__all__ = ["DelayReward", "RedistributeReward"]


class DelayState(struct.PyTreeNode):
    inner: State
    earned: Float[Array, ""]
    rounding: Float[Array, ""]  # What `earned` has lost to rounding.


class DelayReward(Wrapper):
    """Pays an episode's whole return on its last step.

    That step counts as terminated even at a time limit, which belongs inside this wrapper: the return is paid there,
    and a learner that bootstrapped there would count the return twice.
    """

    def start(self, key: PRNGKeyArray) -> DelayState:
        return DelayState(self.env.start(key), jnp.float32(0), jnp.float32(0))

    def advance(self, state: DelayState, action: Num[Array, " action"]) -> tuple[DelayState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        earned, rounding = _add(state.earned, state.rounding, outcome.reward)
        paid = jnp.where(outcome.last, earned, 0)
        return DelayState(inner, earned - paid, jnp.where(outcome.last, 0, rounding)), Outcome(
            paid, outcome.last, jnp.bool(False)
        )


class PlanCarry(struct.PyTreeNode):
    progress: Any  # The plan's own carry.
    event: Int[Array, ""]  # The event of the last step that changed the observation.
    earlier: PyTree  # The observation before that step.


class RedistributionState(struct.PyTreeNode):
    inner: State
    observation: PyTree  # Cached, so that the frame used to detect events is not rendered again.
    carry: Any  # A `PlanCarry`, or the model's: for a profile, one row of the alignment table per strategy.
    unpaid: Float[Array, ""]  # The environment's rewards so far, less the model's.
    ended: Bool[Array, ""]
    rounding: Float[Array, ""]  # What `unpaid` has lost to rounding.


class RedistributeReward(Wrapper):
    """Adds a plan's reward step by step, and subtracts it again when a step is undone or the episode ends.

    `model` is a plan, or a model, whose plan is used unless `profile` is set. `events` takes the observations before
    and after a step, and gives the id of the event between them, or -1 for none. It must be jittable. With
    `reversals` it is also called with its arguments swapped, to see if a change reverses the latest step. With
    `sense`, it gets what that function makes of the states, in place of the observations.

    This is potential-based shaping, and the sum is multiplied by 20: neither changes the best policy at the learner's
    `discount`. Below 1, a time limit stays a truncation. At 1 it subtracts the plan's reward and counts as terminated,
    so it belongs inside this wrapper. With `correction` true, the reward is the paper's; with it false, nothing is
    subtracted at the end. Neither is multiplied by 20. `keep_reward` passes the task's reward on as it comes, which is
    the default unless `correction` is true.

    A step renders one frame. `AutoReset` can go inside or outside, but outside it also renders the next level.
    """

    model: Any
    events: Callable[[PyTree, PyTree], Int[ArrayLike, ""]] = struct.field(pytree_node=False)
    correction: bool | None = struct.field(pytree_node=False, default=None)
    keep_reward: bool | None = struct.field(pytree_node=False, default=None)
    sense: Callable[[State], PyTree] | None = struct.field(pytree_node=False, default=None)
    profile: bool = struct.field(pytree_node=False, default=False)
    reversals: bool = struct.field(pytree_node=False, default=True)
    discount: float = struct.field(pytree_node=False, default=1.0)

    def start(self, key: PRNGKeyArray) -> RedistributionState:
        inner = self.env.start(key)
        observation = self._sensed(inner)
        carry, zero = self._first_carry(observation), jnp.float32(0)
        return RedistributionState(inner, observation, carry, zero, jnp.bool(False), zero)

    def advance(self, state: RedistributionState, action: Num[Array, " action"]) -> tuple[RedistributionState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        observation = self._sensed(inner)
        carry, reward = self._pay(state, observation)
        terms = align.reward_terms(self.correction, self.keep_reward, self.discount)
        reward += outcome.reward if terms.keeps_reward else 0
        unpaid, rounding = _add(state.unpaid, state.rounding, outcome.reward - reward)
        if terms.settles_at_limit:
            outcome = outcome.replace(terminated=outcome.last, truncated=jnp.bool(False))
        if terms.settles:
            reward += jnp.where(outcome.terminated, 1, 1 - self.discount) * unpaid
        afresh = self._first_carry(observation), jnp.float32(0), jnp.float32(0)
        carry, unpaid, rounding = trees.select(outcome.last, afresh, (carry, unpaid, rounding))
        state = RedistributionState(inner, observation, carry, unpaid, outcome.last, rounding)
        return state, outcome.replace(reward=terms.gain * reward)

    def observe(self, state: RedistributionState) -> PyTree:
        return state.observation if self.sense is None else self.env.observe(state.inner)

    def _sensed(self, inner: State) -> PyTree:
        return (self.sense or self.env.observe)(inner)

    @property
    def _paying(self) -> Any:
        return align.reward_model(self.model, self.correction, self.profile, self.discount)

    def _first_carry(self, observation: PyTree) -> Any:
        carry = jax.tree.map(jnp.asarray, self._paying.init())
        watched = self.reversals and isinstance(self._paying, align.Plan)
        return PlanCarry(carry, jnp.int32(-1), observation) if watched else carry

    def _pay(self, state: RedistributionState, after: PyTree) -> tuple[Any, Float[Array, ""]]:
        carry, before = state.carry, state.observation
        event = self._event(before, after, state.ended)
        if not isinstance(carry, PlanCarry):
            return self._paying.step(carry, event)
        reverse = self._event(after, before, state.ended)
        # Leaving a place looks like the reverse of arriving, but only a return to the earlier observation undoes it.
        reverse = jnp.where((reverse == carry.event) & ~_equal(after, carry.earlier), -1, reverse)
        progress, reward = self._paying.step(carry.progress, event, reverse)
        last_change = trees.select(_equal(before, after), (carry.event, carry.earlier), (event, before))
        return PlanCarry(progress, *last_change), reward

    def _event(self, before: PyTree, after: PyTree, ended: Bool[Array, ""]) -> Int[Array, ""]:
        event = jnp.asarray(self.events(before, after))
        chex.assert_rank(event, 0, custom_message="events must give one id")
        chex.assert_type(event, int, custom_message="events must give an id, such as model.encode does")
        # The jump from an episode's last observation to the next one's first is no event.
        return jnp.where(ended, -1, event.astype(jnp.int32))


def _add(total: Float[Array, ""], rounding: Float[Array, ""], term: Float[Array, ""]) -> tuple[Array, Array]:
    """One step of Kahan summation. A plain float32 sum of a million rewards is off by a percent."""
    term = term + rounding
    after = total + term
    return after, term - (after - total)


def _equal(one: PyTree, other: PyTree) -> Bool[Array, ""]:
    return jnp.stack(jax.tree.leaves(jax.tree.map(jnp.array_equal, one, other))).all()
