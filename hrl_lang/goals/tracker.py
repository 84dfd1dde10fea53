"""Tracks an episode's goals: which are due (to be worked on now), and what reward a transition earns.

Lost progress is detected from which goals still hold, and not from events that undo them. Using wood for a table and
wasting it are the same event, and only the amount that is left tells them apart.
"""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PyTree

from hrl_lang import trees
from hrl_lang.envs import Environment
from hrl_lang.goals.goals import TOLERANCE, Goals
from hrl_lang.goals.plan import Plan

_DEPTH = 4  # How far a chain of needs is followed. A step lists all that must still hold, so longer chains are rare.


class Progress(struct.PyTreeNode):
    has_begun: Bool[Array, ""]
    observation: PyTree  # The last observation, if a goal needs two.
    levels: Float[Array, " goals"]
    peaks: Float[Array, " goals"]  # The levels that have counted already, so that regaining them is nothing new.
    happened: Bool[Array, " goals"]  # Those reached so far, whether they were ready or not.
    reached: Bool[Array, " goals"]  # By the last step: for the first time, or again because they were owed.
    ready: Bool[Array, " goals"]  # Those whose predecessors are all done.
    owed: Bool[Array, " goals"]  # Those that a ready goal needs, and that have been undone.
    due: Bool[Array, " goals"]  # The ready or owed goals whose needs all hold. There is always at least one.
    elsewhere: Bool[Array, " goals"]  # Those that would be due in a route that is less far along.


class Tracker(struct.PyTreeNode):
    """Goals with no order: each is always due, and is reached whenever it happens."""

    goals: Goals
    sentences: Int[Array, "goals tokens"]

    def start(self) -> Progress:
        """Returns the progress before the first observation."""
        needs_two = any(goal.reading.source == "subgoal" for goal in self.goals.goals)
        observation = trees.zeros(self.goals.env.observation_spec) if needs_two else None
        zeros, none = jnp.zeros(len(self.sentences)), jnp.zeros(len(self.sentences), bool)
        return Progress(jnp.bool(False), observation, zeros, zeros, none, none, ~none, none, ~none, none)

    def advance(self, progress: Progress, observation: PyTree, success: Bool[Array, ""] | bool = False) -> Progress:
        """`success` says that the episode has ended here, in success."""
        after = self.at_levels(progress, self.goals.levels(progress.observation, observation, success))
        return after.replace(observation=None if progress.observation is None else observation)

    def at_levels(self, progress: Progress, levels: Float[Array, " goals"]) -> Progress:
        reached = self._rose(progress, levels) & self.goals.passes(levels)
        happened = progress.happened | reached
        return progress.replace(has_begun=jnp.bool(True), levels=levels, happened=happened, reached=reached)

    def told(self, sentence: Int[Array, " tokens"]) -> Bool[Array, " goals"]:
        return jnp.all(self.sentences == sentence[None], axis=-1)

    def ends_turn(self, before: Progress, after: Progress, sentence: Int[Array, " tokens"]) -> Bool[Array, ""]:
        """Returns whether the sentence's goal is reached, or the due goals have changed and do not include it."""
        told = self.told(sentence)
        return jnp.any(told & after.reached) | (jnp.any(after.due != before.due) & ~jnp.any(told & after.due))

    def reward(self, before: Progress, after: Progress) -> Float[Array, " goals"]:
        """Returns the transition's reward for each goal."""
        return after.reached.astype(jnp.float32)

    def _rose(self, progress: Progress, levels: Float[Array, " goals"]) -> Bool[Array, " goals"]:
        return progress.has_begun & (levels > jnp.where(self.goals.is_momentary, 0, progress.levels) + TOLERANCE)


class PlanTracker(Tracker):
    """The steps of a plan. A step is ready once those before it are done, in the routes that are furthest along.

    If something that it needs has been dropped or wasted, the step that achieved that is due in its place.
    """

    plan: Plan = struct.field(pytree_node=False)

    @classmethod
    def of(cls, plan: Plan, env: Environment) -> "PlanTracker":
        return cls(Goals(env, plan.goals), np.arange(1, len(plan.goals) + 1, dtype=np.int32)[:, None], plan)  # type: ignore[arg-type]

    def start(self) -> Progress:
        progress = super().start()
        return self._with_due(progress, progress.happened)

    def at_levels(self, progress: Progress, levels: Float[Array, " goals"]) -> Progress:
        same_event = np.equal.outer(self.plan.event_of, self.plan.event_of)
        levels = self.goals.settled(levels, progress.levels)
        holds, rose = self.goals.passes(levels), self._rose(progress, levels)
        peaks = jnp.where(progress.has_begun, progress.peaks, levels) * ~self.goals.is_momentary

        # A step counts before it is ready only if it is a real gain: taking one log three times is not three logs, and
        # letting go too soon is a mistake. A ready goal with a higher target than any before it may be true already.
        is_gain = rose & (levels > peaks + TOLERANCE) & ~self.plan.is_reversal
        is_gain &= np.array([not goal.is_threshold for goal in self.plan.goals])  # Any movement passes some by chance.
        is_next = ~progress.happened & ~_any(~progress.happened, np.triu(same_event, 1))
        is_true_already = self.plan.is_observable & _any(progress.ready, same_event) & ~progress.happened
        is_new = holds & ((is_next & (is_gain | (rose & progress.ready))) | is_true_already)
        reached = is_new | (rose & holds & (progress.owed | (progress.ready & progress.happened)))

        is_spent = rose.any() & (levels != progress.levels)  # What falls as something else rises was spent, not lost.
        peaks = jnp.where(is_spent, levels, jnp.maximum(peaks, levels))
        progress = progress.replace(has_begun=jnp.bool(True), levels=levels, peaks=peaks, reached=reached)
        return self._with_due(progress.replace(happened=progress.happened | is_new), holds)

    def reward(self, before: Progress, after: Progress) -> Float[Array, " goals"]:
        """Returns 1 for reaching a step for the first time or restoring an owed one, and -1 for each newly owed goal.

        A step that reverses an earlier one earns nothing. With an immediate reward, the agent would drop an object in
        the quickest way, such as into the doorway that it needs.
        """
        is_new = after.happened & ~before.happened
        made_up = before.owed.sum() - after.owed.sum()
        cost = jnp.where(is_new.any(), 0, jnp.maximum(-made_up, 0))
        return ((is_new | (after.reached & (made_up > 0))) & ~self.plan.is_reversal).astype(jnp.float32) - cost

    def done(self, progress: Progress) -> Bool[Array, "routes goals"]:
        """Marks, for each route, the steps that have happened and whose predecessors all have too."""
        return self._by_route(progress, "done")

    def share(self, progress: Progress, observation: PyTree) -> Float[Array, ""]:
        """Returns the share of the plan that is done and not undone, with partial credit for approaching a due step."""
        begun = jnp.max(self.goals.nearness(observation) * progress.due)
        done = self.done(progress).sum(axis=1).max() - progress.owed.sum()
        return jnp.clip((done + begun) / max(map(len, self.plan.routes)), 0, 1)

    def next_but_one(self, progress: Progress) -> Bool[Array, " goals"]:
        """The steps that wait for a ready one."""
        edges = np.zeros((len(self.plan.goals),) * 2, bool)
        edges[tuple(np.array(self.plan.edges, int).reshape(-1, 2).T)] = True
        return _any(progress.ready, edges)

    def _with_due(self, progress: Progress, holds: Bool[Array, " goals"]) -> Progress:
        plan, done = self.plan, self.done(progress)
        is_leading = (done.sum(axis=1) == done.sum(axis=1).max())[:, None]
        ready = self._by_route(progress, "ready")
        # If a route is complete and the episode goes on, its last steps are ready again.
        ready = jnp.where(ready.any(axis=1, keepdims=True), ready, done & ~plan.before.any(axis=2))

        needs = np.zeros_like(plan.before)
        needs[tuple(np.array(plan.needs, int).reshape(-1, 3).T)] = True
        lacks = needs & ~holds[None, :, None]
        owed = jnp.zeros_like(ready)
        for _ in range(_DEPTH if plan.needs else 0):
            owed = jnp.any(lacks & (ready | owed)[:, None], axis=2)
        due = (ready | owed) & ~lacks.any(axis=1)
        due = jnp.where(due.any(axis=1, keepdims=True), due, ready)
        ready, owed, leading_due = (jnp.any(by_route & is_leading, axis=0) for by_route in (ready, owed, due))
        return progress.replace(ready=ready, owed=owed, due=leading_due, elsewhere=due.any(axis=0) & ~leading_due)

    def _by_route(self, progress: Progress, question: str) -> Bool[Array, "routes goals"]:
        """Calls the method `question` of `align`'s plan for each route, and maps the route's step numbers to ours."""
        order, none = self.plan.order, jnp.zeros_like(progress.happened)
        carry = order.after(progress.happened.astype(jnp.int32))
        answers = (getattr(order, question)(carry, number) for number in range(len(self.plan.routes)))
        return jnp.stack(
            [none.at[np.array(steps)].set(one) for steps, one in zip(self.plan.routes, answers, strict=True)]
        )


def _any(rows: Bool[Array, " rows"], table: Bool[np.ndarray, "rows columns"]) -> Bool[Array, " columns"]:
    """The columns that are true in any of the chosen rows."""
    return jnp.any(rows[:, None] & table, axis=0)
