"""Goals as data: each is a sentence and a pure test, so any stored step can be scored for any goal."""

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


class Goal(NamedTuple):
    """It reads like its fields: "get wood a 2nd time" is reached when wood rises to 2."""

    sentence: str
    reading: Reading
    test: Test
    value: float = 1.0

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
        """The reading, turned so that it rises toward the goal."""
        x = self.reading.read(sources)
        match self.test:
            case "rises to" | "happens":
                return x
            case "falls to":
                return -x
            case "is" | "is not":
                passes = (abs(x - self.value) <= TOLERANCE) == (self.test == "is")
            case "is above" | "is below":
                passes = x > self.value if self.test == "is above" else x < self.value
        return passes.astype(np.float32)


class Goals(struct.PyTreeNode):
    """The goals of one environment. All methods are jittable, and take single observations."""

    env: Environment
    goals: tuple[Goal, ...] = struct.field(pytree_node=False)

    @classmethod
    def declared_by(cls, env: Environment) -> "Goals":
        """Those of the environment's own `subgoal_sentences`."""
        return cls(env, tuple(Goal(one, Reading(one, "subgoal", one), "happens") for one in env.subgoal_sentences))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(goal.sentence for goal in self.goals)

    @property
    def is_momentary(self) -> Bool[np.ndarray, " goals"]:
        """Those that only a step can show, and no single observation, such as the unlocking of a door."""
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

    def passes(self, levels: Float[Array, " goals"]) -> Bool[Array, " goals"]:
        return levels >= np.array([goal.target - TOLERANCE for goal in self.goals], np.float32)
