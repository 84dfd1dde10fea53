"""The environments in which the two levels of an agent with a plan learn by RL."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, Num, PRNGKeyArray

from hrl_lang.agents import revisits
from hrl_lang.agents.chooser import Planned
from hrl_lang.agents.guide import FORBIDDEN, Guide, Progress
from hrl_lang.agents.inputs import Grid, Inputs
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Instructed
from hrl_lang.agents.policy import Level
from hrl_lang.envs.protocol import ActionSpec, Outcome, State, succeeded
from hrl_lang.envs.wrappers import Wrapper
from hrl_lang.language.tokenizer import END

_LONG_AGO = 2**30
# The discount into the next sub-goal. With none, the quickest way to one may block the next. With a full one, the
# returns of a chain of errands drown out those of a search.
_CARRY_OVER = 0.4


class _Guided(Wrapper):
    guide: Guide

    def _begin(self, key: PRNGKeyArray) -> tuple[State, Progress]:
        inner = self.env.start(key)
        return inner, self.guide.advance(self.guide.start(), self.env, self.env.observe(inner))

    def _move(self, state: State, action: Num[Array, " action"]) -> tuple[State, Progress, Outcome, Bool[Array, ""]]:
        """The world's next state, the progress, the outcome, and whether the episode has ended in success."""
        inner, outcome = self.env.advance(state.inner, action)
        success = outcome.last & succeeded(self.env, inner, outcome)
        return inner, self.guide.advance(state.progress, self.env, self.env.observe(inner), success), outcome, success


class Practised(Instructed):
    stage: Int[Array, "*batch"]


class PlanPracticeState(struct.PyTreeNode):
    inner: State
    progress: Progress
    subgoal: Int[Array, ""]
    taken: Int[Array, ""]  # Steps since it was told.
    stage: Int[Array, ""]  # How many of the plan's steps are done; all only after a success.
    stage_age: Int[Array, ""]  # Steps since the episode came to this stage by its own doing.
    purse: Float[Array, " subgoals"]  # How much each may still pay.
    trail: revisits.Trail
    key: PRNGKeyArray


class PlanPractice(_Guided):
    """The low level's. It is told one of the sub-goals that are due, and another when that is reached or no longer due.

    Observation: the environment's, the sentence, and the stage, which only restarts read.
    Reward: 1 for reaching the sub-goal that was told, less 1 for losing the episode and for each rise that a waste
        makes necessary, and less `revisit_cost` for walking in circles.
        A sub-goal pays as often as the plan has it, and as it was charged for, so no loop earns anything.
    End: the environment's, or truncated after `patience` steps on one sub-goal.
    """

    patience: int = struct.field(pytree_node=False)
    revisit_cost: float = struct.field(pytree_node=False)
    inputs: Inputs = struct.field(pytree_node=False)

    @property
    def stages(self) -> int:
        return len(self.guide.plan.steps)

    def start(self, key: PRNGKeyArray) -> PlanPracticeState:
        key, level_key = jax.random.split(key)
        zero, trail = jnp.int32(0), revisits.blank(self._grids)
        purse = jnp.float32(np.bincount(self.guide.step_subgoals))
        return self.restart(PlanPracticeState(*self._begin(level_key), zero, zero, zero, zero, purse, trail, key), key)

    def restart(self, state: PlanPracticeState, key: PRNGKeyArray) -> PlanPracticeState:
        """An episode that starts where `state` stands."""
        key, subgoal_key = jax.random.split(key)
        subgoal = self._draw(state.progress, subgoal_key)
        return state.replace(subgoal=subgoal, taken=jnp.int32(0), stage_age=jnp.int32(_LONG_AGO), key=key)

    def advance(self, state: PlanPracticeState, action: Num[Array, " action"]) -> tuple[PlanPracticeState, Outcome]:
        inner, progress, outcome, success = self._move(state, action)
        is_told = jnp.arange(len(state.purse)) == state.subgoal
        paid = (is_told & (progress.counts > state.progress.counts)) * jnp.minimum(state.purse, 1)
        setback = self.guide.setback(state.progress, progress)
        is_over = self.guide.interrupts(state.progress, progress, state.subgoal)
        key, subgoal_key = jax.random.split(state.key)
        subgoal = jnp.where(is_over, self._draw(progress, subgoal_key), state.subgoal)
        taken = jnp.where(is_over, 0, state.taken + 1)
        stage = jnp.where(
            success, self.stages, self.guide.done(progress).sum(dtype=jnp.int32).clip(max=self.stages - 1)
        )
        age = jnp.where(stage > state.stage, 0, state.stage_age + 1)
        trail, likeness = revisits.extend(state.trail, self._grids, self.env.observe(inner))
        costs = setback.sum() + outcome.terminated + self.revisit_cost * likeness
        outcome = outcome.replace(
            reward=jnp.where(success, 1, paid.sum() - costs),
            truncated=outcome.truncated | ((taken >= self.patience) & ~outcome.terminated),
        )
        trail = jnp.where(is_over, revisits.blank(self._grids), trail)  # The way back may lead to the next sub-goal.
        purse = state.purse - paid + setback
        return PlanPracticeState(inner, progress, subgoal, taken, stage, age, purse, trail, key), outcome

    def observe(self, state: PlanPracticeState) -> Practised:
        return Practised(self.env.observe(state.inner), state.subgoal[None] + 1, state.stage)

    def step_discount(self, state: PlanPracticeState, discount: float) -> Float[Array, ""]:
        """The horizon grows by two steps with each that a sub-goal takes, so one setting suits errands and searches."""
        rate = 1 - discount
        return jnp.where(state.taken == 0, _CARRY_OVER, 1 - rate / (1 + 2 * rate * state.taken))

    @property
    def _grids(self) -> list[Grid]:
        return [one for one in self.inputs if isinstance(one, Grid) and one.usual_change and self.revisit_cost]

    def _draw(self, progress: Progress, key: PRNGKeyArray) -> Int[Array, ""]:
        due = self.guide.due(progress)
        return jnp.argmax(jnp.where(due, jax.random.uniform(key, due.shape), -1))


class DirectingState(struct.PyTreeNode):
    inner: State
    progress: Progress
    memory: Memory
    sentence: Int[Array, " 1"]
    taken: Int[Array, ""]  # Of this turn.
    is_over: Bool[Array, ""]  # Whether the turn is.
    key: PRNGKeyArray


class Directing(_Guided):
    """The high level's, over the frozen low level. A step is one motor step, so a turn that ends early wastes none.

    Observation: `Planned`. Within a turn, it forbids all sentences but the one that stands.
    Action: a sentence, as one token.
    Reward: the task's, as a share of what a demonstration earns, and the share of the plan that the step has done.
    End: the environment's.
    """

    low: Level
    turn_steps: int = struct.field(pytree_node=False)

    @property
    def action_spec(self) -> ActionSpec:
        return ActionSpec((self.low.network.vocabulary,))

    def start(self, key: PRNGKeyArray) -> DirectingState:
        key, level_key = jax.random.split(key)
        memory, silence = self.low.network.blank_memory(), jnp.full(1, END, jnp.int32)
        return DirectingState(*self._begin(level_key), memory, silence, jnp.int32(0), jnp.bool(True), key)

    def advance(self, state: DirectingState, action: Int[Array, " 1"]) -> tuple[DirectingState, Outcome]:
        low, (key, motor_key) = self.low.bound, jax.random.split(state.key)
        seen = self.env.observe(state.inner)
        memory, motor = low.act(state.memory, seen, jnp.bool(False), motor_key, low.encode_sentence(action))
        inner, progress, outcome, _ = self._move(state, motor)
        taken = jnp.where(state.is_over, 0, state.taken) + 1
        is_over = (taken >= self.turn_steps) | self.guide.interrupts(state.progress, progress, action[0] - 1)
        gain = self.guide.done(progress).mean() - self.guide.done(state.progress).mean()
        outcome = outcome.replace(reward=outcome.reward / self.guide.task_return + gain)
        return DirectingState(inner, progress, memory, action, taken, is_over, key), outcome

    def observe(self, state: DirectingState) -> Planned:
        seen, ran_out = self.env.observe(state.inner), state.taken >= self.turn_steps
        planned = Planned.of(self.guide, seen, state.progress, state.sentence, ran_out)
        standing = jnp.where(jnp.arange(len(planned.preference)) == state.sentence[0], 0, FORBIDDEN)
        return planned.replace(preference=jnp.where(state.is_over, planned.preference, standing))
