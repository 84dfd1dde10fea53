"""The environment in which a low level learns by RL: it is given goals, and rewarded for reaching them."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, Num, PRNGKeyArray

from hrl_lang.agents.inputs import Grid
from hrl_lang.agents.network import Instructed
from hrl_lang.agents.turns import TurnRule
from hrl_lang.envs.protocol import Outcome, State, succeeded
from hrl_lang.envs.wrappers import Wrapper
from hrl_lang.goals import revisits
from hrl_lang.goals.tracker import PlanTracker, Progress, Tracker

# The discount into the next goal. At 0, the quickest way to one goal may block the next. At 1, quick goals
# dominate the return of slow ones.
CARRY_OVER = 0.4
_OTHER_ROUTES = 0.1  # The weight of a step in a route that has been left, so that changing routes is practised too.


class Told(Instructed):
    task_reward: Float[Array, "*batch"]  # Of the step that led here, so that its reward can be recomputed.


class TaskState(struct.PyTreeNode):
    inner: State
    progress: Progress
    goal: Int[Array, ""]
    taken: Int[Array, ""]  # Steps since the goal was given.
    task_reward: Float[Array, ""]
    key: PRNGKeyArray
    trail: revisits.Trail | None = None


class GoalTask(Wrapper):
    """Gives the agent a random goal among those that are due, and another when the turn is over.

    Observation: `Told`.
    Reward: the tracker's, for the current goal. The return is cut wherever a new goal is given.
    End: the environment's.
    """

    tracker: Tracker
    turn_steps: int = struct.field(pytree_node=False)

    def start(self, key: PRNGKeyArray) -> TaskState:
        key, level_key, goal_key = jax.random.split(key, 3)
        inner = self.env.start(level_key)
        progress = self.tracker.advance(self.tracker.start(), self.env.observe(inner))
        return TaskState(inner, progress, _draw(progress, goal_key), jnp.int32(0), jnp.float32(0), key)

    def advance(self, state: TaskState, action: Num[Array, " action"]) -> tuple[TaskState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        success = outcome.last & succeeded(self.env, inner, outcome)
        rule, sentence = TurnRule(self.turn_steps, self.tracker), self._sentence(state)
        progress, is_over = rule.check(state.progress, sentence, state.taken + 1, self.env.observe(inner), success)
        key, goal_key = jax.random.split(state.key)
        goal, taken = jnp.where(is_over, _draw(progress, goal_key), state.goal), (state.taken + 1) * ~is_over
        reward = self.tracker.reward(state.progress, progress)[state.goal]
        return TaskState(inner, progress, goal, taken, outcome.reward, key, state.trail), outcome.replace(reward=reward)

    def observe(self, state: TaskState) -> Told:
        return Told(self.env.observe(state.inner), self._sentence(state), state.task_reward)

    def step_discount(self, state: TaskState, discount: float) -> Float[Array, ""]:
        return jnp.where(state.taken == 0, 0.0, discount)

    def _sentence(self, state: TaskState) -> Int[Array, " tokens"]:
        return jnp.asarray(self.tracker.sentences)[state.goal]


class PlanTask(GoalTask):
    """A `GoalTask` whose goals lead to the task's success, so that each matters to the next.

    Reward: also 1 for success, -1 for losing the episode, and -`revisit_cost` for walking in circles in a grid.
    End: also truncated by a turn that takes all its steps.
    """

    tracker: PlanTracker
    revisit_cost: float = struct.field(pytree_node=False)
    grids: tuple[Grid, ...] = struct.field(pytree_node=False)

    def start(self, key: PRNGKeyArray) -> TaskState:
        return super().start(key).replace(trail=revisits.blank(self.grids))

    def advance(self, state: TaskState, action: Num[Array, " action"]) -> tuple[TaskState, Outcome]:
        after, outcome = super().advance(state, action)
        assert state.trail is not None
        trail, likeness = revisits.extend(state.trail, self.grids, self.env.observe(after.inner))
        trail = jnp.where(
            after.taken == 0, revisits.blank(self.grids), trail
        )  # The way back may lead to the next goal.
        success = outcome.last & succeeded(self.env, after.inner, outcome.replace(reward=after.task_reward))
        reward = jnp.where(success, 1, outcome.reward - outcome.terminated - self.revisit_cost * likeness)
        gives_up = (state.taken + 1 >= self.turn_steps) & ~outcome.terminated
        return after.replace(trail=trail), Outcome(reward, outcome.terminated, outcome.truncated | gives_up)

    def step_discount(self, state: TaskState, discount: float) -> Float[Array, ""]:
        """Returns the discount, whose horizon grows by two steps for each step spent on the current goal.

        One setting then suits both quick goals and long searches. A step that reverses an earlier one only prepares
        the next goal, so it shares that goal's return.
        """
        rate, has_reversed = 1 - discount, jnp.any(state.progress.reached & self.tracker.plan.is_reversal)
        return jnp.where((state.taken == 0) & ~has_reversed, CARRY_OVER, 1 - rate / (1 + 2 * rate * state.taken))


def _draw(progress: Progress, key: PRNGKeyArray) -> Int[Array, ""]:
    return jax.random.categorical(key, jnp.log(progress.due + _OTHER_ROUTES * progress.elsewhere))
