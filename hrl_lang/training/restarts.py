"""Starts episodes from states that the learner has already reached, at the stages of the plan where it fails most.

It is the idea of Go-Explore and of reverse curricula, with the learner's own states: a demonstration has none.
"""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.agents.guided import PlanPractice, PlanPracticeState

_MOST_SLOTS, _MOST_BYTES = 128, 2**27
_DECAY = 0.99  # Of the tallies, for each update.
_LEAST_WEIGHT = 0.02


class Restarts(struct.PyTreeNode):
    states: PlanPracticeState  # For each stage, a ring of the latest that came to it.
    saved: Int[Array, " stages"]
    passes: Float[Array, " stages"]
    failures: Float[Array, " stages"]

    @classmethod
    def empty(cls, env: PlanPractice, like: PlanPracticeState) -> "Restarts":
        size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(like))
        slots = max(1, min(_MOST_SLOTS, _MOST_BYTES // (size * env.stages)))
        states = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (env.stages, slots, *leaf.shape)), like)
        return cls(states, jnp.zeros(env.stages, jnp.int32), jnp.zeros(env.stages), jnp.zeros(env.stages))

    def noting(
        self, states: PlanPracticeState, stage: Int[Array, "time batch"], last: Bool[Array, "time batch"]
    ) -> "Restarts":
        """After a rollout that went through these stages and ends of episodes, and has left the actors in `states`."""
        stages, slots = self.states.stage.shape
        at = jax.nn.one_hot(stage, stages)
        passes = jnp.sum(at[:-1] * ((stage[1:] > stage[:-1]) & ~last[:-1])[..., None], axis=(0, 1))
        failures = jnp.sum(at[1:] * last[1:, :, None], axis=(0, 1))

        # Only newcomers to a stage are kept, or the store would fill with episodes that are stuck.
        is_new = (states.stage_age < len(stage) - 1) & ~last[-1]
        arrivals = jax.nn.one_hot(jnp.where(is_new, states.stage, -1), stages, dtype=jnp.int32)
        rank = jnp.sum(arrivals * (jnp.cumsum(arrivals, axis=0) - 1), axis=1)
        row = jnp.where(is_new & (rank < slots), states.stage, stages)
        slot = (self.saved[states.stage] + rank) % slots
        stored = jax.tree.map(lambda ring, new: ring.at[row, slot].set(new, mode="drop"), self.states, states)
        saved = self.saved + jnp.minimum(arrivals.sum(axis=0), slots)
        return Restarts(stored, saved, _DECAY * self.passes + passes, _DECAY * self.failures + failures)

    @property
    def weights(self) -> Float[Array, " stages"]:
        """How likely an episode is to end at each stage, once there; 0 where no state is stored."""
        return (self.saved > 0) * (_LEAST_WEIGHT + (self.failures + 1) / (self.failures + self.passes + 1))

    def start(self, env: PlanPractice, share: float, key: PRNGKeyArray) -> PlanPracticeState:
        """A stored state with probability `share`, and else a new level."""
        key, choice_key, stage_key, slot_key = jax.random.split(key, 4)

        def stored() -> PlanPracticeState:
            stage = jax.random.categorical(stage_key, jnp.log(self.weights))
            slot = jax.random.randint(slot_key, (), 0, jnp.minimum(self.saved[stage], self.states.stage.shape[1]))
            return env.restart(trees.index(self.states, (stage, slot)), key)

        return jax.lax.cond(jax.random.bernoulli(choice_key, share) & self.saved.any(), stored, lambda: env.start(key))
