"""Goals as data: each is a sentence and a pure test, so any stored step can be scored for any goal.

Tests read observations and not states, so one rule cuts demonstrations into turns and works in a user's own loop. A few
read both observations of a step, since no single first-person view shows that a door was just unlocked.
"""

from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, PyTree

from hrl_lang.envs import Environment
from hrl_lang.goals import readings
from hrl_lang.goals.readings import Reading, Sources

Test = Literal["rises to", "falls to", "is", "is not", "is above", "is below", "happens"]
TOLERANCE = 1e-4  # For counters that are stored as fractions.
MARGINS_ON_THE_WAY = 4  # The distance, in margins, from where episodes start to a threshold that was found.
UNDECIDED = 0.5  # The level of a threshold goal inside its margin, where the goal keeps its previous state.


class Goal(NamedTuple):
    """A sentence and a test of one reading: "get wood a 2nd time" is reached when "wood" "rises to" 2."""

    sentence: str
    reading: Reading
    test: Test
    value: float = 1.0
    margin: float = 0.0  # Once a threshold is passed, the reading must go back by this much to undo it.

    @property
    def is_threshold(self) -> bool:
        return self.test in ("is above", "is below")

    @property
    def is_count(self) -> bool:
        return self.test in ("rises to", "falls to")

    @property
    def event(self) -> Hashable:
        """What the goal is an occurrence of. The first log and the second are goals of one event, and one skill."""
        return self.reading, self.test, None if self.is_count else self.value

    @property
    def target(self) -> float:
        """The least `level` at which the goal is achieved."""
        return {"rises to": self.value, "falls to": -self.value}.get(self.test, 1.0)

    def level(self, sources: Sources) -> Float[Any, "*frames"]:
        """Returns a value of the reading that rises as the goal is approached."""
        x = self.reading.read(sources)
        match self.test:
            case "rises to" | "happens":
                return x
            case "falls to":
                return -x
            case "is" | "is not":
                passes = (abs(x - self.value) <= TOLERANCE) == (self.test == "is")
            case "is above" | "is below":
                beyond = x - self.value if self.test == "is above" else self.value - x
                return (beyond > 0) + np.float32(UNDECIDED) * ((beyond <= 0) & (beyond > -self.margin))
        return passes.astype(np.float32)

    def nearness(self, sources: Sources) -> Float[Any, "*frames"]:
        """Returns the share of the distance to a threshold that is covered, from 0 to 1. It is 0 for other goals."""
        if not self.margin:
            return 0 * self.level(sources)
        gap = (self.value - self.reading.read(sources)) * (1 if self.test == "is above" else -1)
        return (1 - gap / (MARGINS_ON_THE_WAY * self.margin)).clip(0, 1)


class Goals(struct.PyTreeNode):
    """The goals of one environment. All methods are jittable, and take single observations."""

    env: Environment
    goals: tuple[Goal, ...] = struct.field(pytree_node=False)

    @classmethod
    def declared_by(cls, env: Environment) -> "Goals":
        """Returns the goals that the environment declares in `subgoal_sentences`."""
        return cls(env, tuple(Goal(one, Reading(one, "subgoal", one), "happens") for one in env.subgoal_sentences))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(goal.sentence for goal in self.goals)

    @property
    def is_momentary(self) -> Bool[np.ndarray, " goals"]:
        """Marks the goals that show only in a transition and in no single observation, such as unlocking a door."""
        return np.array([goal.reading.is_momentary for goal in self.goals])

    def achieved(self, observation: PyTree) -> Bool[Array, " goals"]:
        return self.passes(self.levels(observation, observation))

    def reward(self, before: PyTree, after: PyTree, success: Bool[Array, ""] | bool = False) -> Float[Array, " goals"]:
        """For each goal, 1 if the step achieves it and -1 if it undoes it, so no loop earns anything."""
        was_achieved = self.achieved(before) & ~self.is_momentary
        return self.passes(self.levels(before, after, success)).astype(jnp.float32) - was_achieved

    def levels(
        self, before: PyTree | None, after: PyTree, success: Bool[Array, ""] | bool = False
    ) -> Float[Array, " goals"]:
        """`before` is needed only for the environment's own sub-goals."""
        sources = readings.sources(self.env, before, after, success, {goal.reading: None for goal in self.goals})
        return jnp.stack([goal.level(sources) for goal in self.goals])

    def nearness(self, observation: PyTree) -> Float[Array, " goals"]:
        sources = readings.sources(
            self.env, observation, observation, False, {goal.reading: None for goal in self.goals}
        )
        return jnp.stack([goal.nearness(sources) for goal in self.goals])

    def settled(self, levels: Float[Array, " goals"], previous: Float[Array, " goals"]) -> Float[Array, " goals"]:
        has_margin = np.array([goal.margin > 0 for goal in self.goals])
        return jnp.where(has_margin & (levels == UNDECIDED), previous, levels) if has_margin.any() else levels

    def passes(self, levels: Float[Array, " goals"]) -> Bool[Array, " goals"]:
        return levels >= np.array([goal.target - TOLERANCE for goal in self.goals], np.float32)
