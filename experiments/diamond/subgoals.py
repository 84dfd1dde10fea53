"""Sub-goals from the demonstrations' consensus, and the environment that pays for them and says who acts."""

from collections.abc import Sequence

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

import align
from align.events.deltas import DeltaEvents
from experiments.diamond.task import Diamond
from hrl_lang.envs import ActionSpec, Environment, Outcome
from hrl_lang.envs.adapters.craftax import ITEMS, CraftaxState, Observation

# A step that some demonstration did without cannot be necessary, and the chain would stall waiting for it.
AGREEMENT = 1.0

Counts = Int[Array, " alphabet"]  # How often each event has happened in an episode.


class Plan(struct.PyTreeNode):
    """All that is learned from the demonstrations' inventories. Sub-goals with the same event share an agent."""

    events: DeltaEvents
    model: align.Model
    pay: Float[Array, " subgoals"]  # Each sub-goal's share of the return, as the model redistributes the consensus.

    @property
    def subgoals(self) -> list[str]:
        return [str(event) for event in self.model.subgoals(AGREEMENT)]

    @property
    def subtasks(self) -> list[str]:
        return list(dict.fromkeys(self.subgoals))

    @property
    def line(self) -> align.Plan:
        return align.Plan.line(self.subgoals, self.model.alphabet)

    def start(self) -> Counts:
        return jnp.zeros(len(self.model.alphabet), jnp.int32)

    def advance(self, counts: Counts, inventory_tm1: Int[Array, " items"], inventory_t: Int[Array, " items"]) -> Counts:
        chex.assert_rank([counts, inventory_tm1, inventory_t], 1)
        return counts + (jnp.arange(len(counts)) == self.events.ids(inventory_tm1, inventory_t))

    def happened(self, counts: Counts) -> Bool[Array, " subgoals"]:
        """The consensus's third `x` has happened once `x` has three times, so what comes early still counts."""
        return jnp.asarray(self.line.happened(self.line.after(counts)))

    def reached(self, counts: Counts) -> Bool[Array, " subgoals"]:
        """The sub-goals that have happened, as have all before them."""
        return jnp.asarray(self.line.done(self.line.after(counts)))

    def earned(self, counts: Counts) -> Float[Array, ""]:
        """The score of the episode so far.

        `model.step` would let an episode skip columns for free. Agents then spend their wood and stone on the cheap
        late sub-goals, and have none left for the pickaxes.
        """
        return jnp.where(self.reached(counts), self.pay, 0).sum()

    def agent(self, counts: Counts) -> Int[Array, ""]:
        """Who acts: the agent of the first sub-goal that is not reached, or else of the last."""
        agents = jnp.array([self.subtasks.index(goal) for goal in self.subgoals])
        return agents[self.reached(counts)[:-1].sum()]

    @jax.jit
    def agents_along(
        self, inventories: Int[ArrayLike, "time items"], first: Bool[ArrayLike, " time"]
    ) -> Int[Array, " time"]:
        """Who would have acted at each step of episodes that are laid end to end."""

        def step(counts: Counts, now: tuple[ArrayLike, ...]) -> tuple[Counts, Array]:
            before, after, first = map(jnp.asarray, now)
            counts = jnp.where(first, self.start(), self.advance(counts, before, after))
            return counts, self.agent(counts)

        return jax.lax.scan(step, self.start(), (jnp.roll(inventories, 1, axis=0), inventories, first))[1]


def find(inventories: Sequence[Int[np.ndarray, "_time items"]]) -> Plan:
    """Align-RUDDER's steps 1 to 4, with the sub-goals paid equally as in its Minecraft experiment."""
    events = align.events.cluster_deltas(inventories, names=ITEMS)
    model = align.fit([events(one) for one in inventories], strategies=1, pay_equally_above=AGREEMENT)
    pay = model.redistribute(model.subgoals(AGREEMENT), episode_return=1)[:-1]
    return Plan(events.numbered_as(model.alphabet), model, jnp.asarray(pay, jnp.float32))


class Briefing(struct.PyTreeNode):
    """Craftax's observation, and the agent that is to act on it."""

    seen: Observation
    agent: Int[Array, "*batch"]


class GuidedState(struct.PyTreeNode):
    inner: CraftaxState
    counts: Counts


class Guided(Environment):
    """The task, with a count of the episode's events kept beside it.

    With `hierarchical`, the plan chooses the agent and each sub-goal pays 1 in place of the task's reward.
    Without it, agent 0 always acts for the task's reward, and the counts serve only to measure.
    """

    task: Diamond
    plan: Plan
    hierarchical: Bool[ArrayLike, ""]

    @property
    def action_spec(self) -> ActionSpec:
        return self.task.action_spec

    def start(self, key: PRNGKeyArray) -> GuidedState:
        return GuidedState(self.task.start(key), self.plan.start())

    def advance(self, state: GuidedState, action: Int[Array, " 1"]) -> tuple[GuidedState, Outcome]:
        inner, outcome = self.task.advance(state.inner, action)
        inventories = (self.task.observe(one).inventory for one in (state.inner, inner))
        counts = self.plan.advance(state.counts, *inventories)
        share = self.plan.earned(counts) - self.plan.earned(state.counts)
        reward = jnp.where(self.hierarchical, share * len(self.plan.subgoals), outcome.reward)
        return GuidedState(inner, counts), outcome.replace(reward=reward)

    def observe(self, state: GuidedState) -> Briefing:
        return Briefing(self.task.observe(state.inner), jnp.where(self.hierarchical, self.plan.agent(state.counts), 0))
