"""When a turn ends, and which sentence the low level follows in the next."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int, PyTree

from hrl_lang.envs.protocol import Environment
from hrl_lang.language.repertoire import Repertoire
from hrl_lang.language.tokenizer import END


class TurnRule(struct.PyTreeNode):
    """A turn lasts `steps` motor steps. With `subgoals` it ends sooner, once its sentence's sub-goal is reached.

    That makes a sentence an option in the sense of Sutton, Precup and Singh (1999), and this its termination condition.

    With `standing_orders`, a sentence outlasts its turn until another is said. The high level hears it, and keeps it by
    silence. The low level's memory starts anew with each, so that it can tell how far it has gone since.
    """

    steps: int = struct.field(pytree_node=False)
    subgoals: Int[Array, "subgoals tokens"] | None = None  # The environment's `subgoal_sentences`.
    standing_orders: bool = struct.field(pytree_node=False, default=False)
    repertoire: Repertoire | None = None  # Whatever else the high level says counts as silence.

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

    def next_order(self, standing: Int[Array, " tokens"], said: Int[Array, " tokens"]) -> Int[Array, " tokens"]:
        if not self.standing_orders:
            return said
        is_heard = self.repertoire.has(said) if self.repertoire else True
        return jnp.where((said[0] != END) & is_heard, said, standing)
