"""A run's sub-goals as a plan whose carry is one number, which is how checkpoints store it."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

import align


class Line(struct.PyTreeNode):
    """Only the next sub-goal counts, so the number of those reached says all there is to know."""

    plan: align.Plan = struct.field(pytree_node=False)

    @classmethod
    def of(cls, model: align.Model, agreement: float) -> "Line":
        # Counting early events would let a player bank every room's sub-goals by fidgeting with the first key.
        return cls(align.Plan.line(model.subgoals(agreement), model.alphabet, counts_early=False))

    def init(self) -> Int[Array, ""]:
        return jnp.int32(0)

    def step(self, reached: Int[Array, ""], event: Int[Array, ""]) -> tuple[Int[Array, ""], Float[Array, ""]]:
        is_event = np.equal.outer(self.plan.encode(self.plan.steps), np.arange(len(self.plan.alphabet)))
        counts = (jnp.arange(len(is_event)) < reached).astype(jnp.int32) @ is_event.astype(np.int32)
        carry, reward = self.plan.step(self.plan.after(counts), event)
        return jnp.sum(self.plan.done(carry), dtype=jnp.int32), jnp.asarray(reward)
