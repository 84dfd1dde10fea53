"""When a turn ends, and the high level speaks again."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int, PyTree

from hrl_lang.envs.protocol import Environment


class TurnRule(struct.PyTreeNode):
    """A turn lasts `steps` motor steps. With `subgoals` it ends sooner, once its sentence's sub-goal is reached.

    That makes a sentence an option in the sense of Sutton, Precup and Singh (1999), and this its termination condition.
    """

    steps: int = struct.field(pytree_node=False)
    subgoals: Int[Array, "subgoals tokens"] | None = None  # The environment's `subgoal_sentences`.

    def keep(self, observation: PyTree) -> PyTree:
        """What `is_over` will need of the observation before a step."""
        return None if self.subgoals is None else observation

    def is_over(
        self, env: Environment, sentence: Int[Array, " tokens"], taken: Int[Array, ""], before: PyTree, after: PyTree
    ) -> Bool[Array, ""]:
        """After `taken` steps of a turn, the last of which led from the observation `before` to `after`."""
        if self.subgoals is None:
            return taken >= self.steps
        told = jnp.all(self.subgoals == sentence[None], axis=-1)
        return (taken >= self.steps) | ((taken > 0) & jnp.any(told & env.subgoals_reached(before, after)))
