"""Follows an episode through a plan, and says which sub-goals are due."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PyTree

import align
from hrl_lang.envs import counters
from hrl_lang.envs.counters import Counter
from hrl_lang.envs.protocol import Environment

FINISH = "finish"  # The event of a success that changes no counter.
FORBIDDEN = -1e4
_DETOUR = -3.0  # The logit of leaving the plan, beside 0 for keeping to it.
_TOLERANCE = 1e-3  # Of a unit, for counters that are stored as fractions.


class Progress(struct.PyTreeNode):
    levels: Float[Array, " counters"]  # In the last observation.
    counts: Int[Array, " subgoals"]  # How often each has been reached.


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Guide:
    """Each counter is a sub-goal, reached whenever it rises. If the plan ends with `FINISH`, that is one more.

    A step is ready once those before it have happened. If a counter is then below what the step needs, because
    something was dropped or wasted, that counter's sub-goal is due in the step's place.
    """

    plan: align.Plan
    counters: tuple[Counter, ...]
    units: tuple[float, ...]  # Each counter's usual rise.
    needs: tuple[tuple[float, ...], ...]  # For each step and counter, the least that a demonstration made do with.
    task_return: float  # What a demonstration earns.

    @property
    def events(self) -> list[str]:
        """Of the sub-goals."""
        return [counter.event for counter in self.counters] + ([FINISH] if FINISH in self.plan.steps else [])

    @property
    def step_subgoals(self) -> list[int]:
        return [self.events.index(str(step)) for step in self.plan.steps]

    def start(self) -> Progress:
        """Before the first observation, from which nothing can have risen."""
        return Progress(jnp.full(len(self.counters), jnp.inf, jnp.float32), jnp.zeros(len(self.events), jnp.int32))

    def advance(
        self, progress: Progress, env: Environment, observation: PyTree, success: Bool[Array, ""] | bool = False
    ) -> Progress:
        """Seeing an observation for a second time changes nothing."""
        levels = counters.levels(self.counters, env, observation)
        reached = jnp.append(levels > progress.levels + _TOLERANCE * np.array(self.units, np.float32), success)
        return Progress(levels, progress.counts + reached[: len(self.events)])

    def happened(self, progress: Progress) -> Bool[Array, " steps"]:
        """In their turn, or early."""
        return jnp.asarray(self.plan.happened(self._carry(progress)))

    def done(self, progress: Progress) -> Bool[Array, " steps"]:
        """Those that have happened, as have all before them."""
        return jnp.asarray(self.plan.done(self._carry(progress)))

    def due(self, progress: Progress) -> Bool[Array, " subgoals"]:
        """At least one always is."""
        ready, lacking = self._ready(progress), self._shortfall(progress.levels) > 0
        due, wanted = _any(ready & ~lacking.any(axis=1), self._is_subgoal), _any(ready, lacking)
        # What is wanted may lack something in turn: whatever all its steps in the plan would.
        inputs = ~jnp.any(self._is_subgoal[:, : len(self.counters), None] & ~lacking[:, None], axis=0)
        for _ in range(self._depth):
            wanted |= _any(wanted, inputs)
        due |= self._by_subgoal(wanted & ~inputs.any(axis=1))
        return jnp.where(due.any(), due, _any(ready, self._is_subgoal))

    def preference(self, progress: Progress, has_stalled: Bool[Array, ""]) -> Float[Array, " subgoals"]:
        """The plan as a policy, in logits. After a turn that led nowhere, it may skip what is due."""
        ready = self._ready(progress)
        detours = _any(ready | _any(ready, self._edges), self._is_subgoal) & has_stalled
        return jnp.where(self.due(progress), 0.0, jnp.where(detours, _DETOUR, FORBIDDEN))

    def interrupts(self, before: Progress, after: Progress, subgoal: Int[Array, ""]) -> Bool[Array, ""]:
        """Whether a step ends the pursuit of `subgoal`: it is reached, or what is due has changed and left it out."""
        due = self.due(after)
        return (after.counts > before.counts)[subgoal] | (jnp.any(due != self.due(before)) & ~due[subgoal])

    def setback(self, before: Progress, after: Progress) -> Float[Array, " subgoals"]:
        """How often each must be reached again to make up for what a step wasted of the ready steps' needs."""
        ready = self._ready(before)
        was, now = (jnp.max(self._shortfall(one.levels) * ready[:, None], axis=0) for one in (before, after))
        return self._by_subgoal(jnp.where(jnp.any(ready & self.happened(after)), 0, jnp.maximum(now - was, 0)))

    def _by_subgoal(self, by_counter: Array) -> Array:
        return jnp.pad(by_counter, (0, len(self.events) - len(self.counters)))

    def _carry(self, progress: Progress) -> PyTree:
        places = [self.events.index(str(event)) if event in self.events else -1 for event in self.plan.alphabet]
        return self.plan.after(jnp.append(progress.counts, 0)[np.array(places)])

    def _ready(self, progress: Progress) -> Bool[Array, " steps"]:
        """Once the plan is through and the episode goes on, its last steps are ready again."""
        ready = jnp.asarray(self.plan.ready(self._carry(progress)))
        return jnp.where(ready.any(), ready, ~self._edges.any(axis=1))

    def _shortfall(self, levels: Float[Array, " counters"]) -> Float[Array, "steps counters"]:
        return jnp.maximum(
            jnp.ceil(
                (np.array(self.needs, np.float32) - levels[None]) / np.array([self.units], np.float32) - _TOLERANCE
            ),
            0,
        )

    @functools.cached_property
    def _is_subgoal(self) -> Bool[np.ndarray, "steps subgoals"]:
        return np.equal.outer(self.step_subgoals, np.arange(len(self.events)))

    @functools.cached_property
    def _edges(self) -> Bool[np.ndarray, "steps steps"]:
        edges = np.zeros((len(self.plan.steps),) * 2, bool)
        edges[tuple(np.array(self.plan.edges, int).reshape(-1, 2).T)] = True
        return edges

    @property
    def _depth(self) -> int:
        """A step needs all that it keeps from earlier ones, so long chains of wants are rare."""
        return min(len(self.counters), 4)


def _any(rows: Bool[Array, " rows"], table: Bool[Array | np.ndarray, "rows columns"]) -> Bool[Array, " columns"]:
    """The columns that are true in any of the chosen rows."""
    return jnp.any(rows[:, None] & table, axis=0)
