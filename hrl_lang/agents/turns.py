"""When a turn ends, and which sentence the low level follows in the next.

Training, evaluation, the user's loop and the browser all use this one rule.
"""

from typing import Any, Protocol

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int, PyTree

from hrl_lang.language.repertoire import Repertoire
from hrl_lang.language.tokenizer import END

Progress = Any  # A tracker's state. None where there is no tracker.


class Tracker(Protocol):
    """Follows an episode's goals. `goals.tracker` has the implementation."""

    def start(self) -> Progress: ...

    def advance(self, progress: Progress, observation: PyTree, success: Bool[Array, ""] | bool = False) -> Progress: ...

    def told(self, sentence: Int[Array, " tokens"]) -> Bool[Array, " goals"]: ...

    def ends_turn(self, before: Progress, after: Progress, sentence: Int[Array, " tokens"]) -> Bool[Array, ""]: ...


class TurnRule(struct.PyTreeNode):
    """A turn lasts `steps` motor steps. With a `tracker` it ends sooner, once its goal is reached or no longer due.

    That makes a sentence an option in the sense of Sutton, Precup and Singh (1999), and this its termination condition.

    With `standing_orders`, a sentence stays in force until another is said. The high level observes it, and keeps it by
    saying nothing. The low level's memory is reset at each new sentence, so that it can tell how far it has gone since.
    """

    steps: int = struct.field(pytree_node=False)
    tracker: Tracker | None = None
    standing_orders: bool = struct.field(pytree_node=False, default=False)
    repertoire: Repertoire | None = None  # Whatever else the high level says counts as silence.

    def start(self) -> Progress:
        """Returns the progress before the first observation."""
        return self.tracker and self.tracker.start()

    def check(
        self,
        before: Progress,
        sentence: Int[Array, " tokens"],
        taken: Int[Array, ""],
        observation: PyTree,
        success: Bool[Array, ""] | bool = False,
    ) -> tuple[Progress, Bool[Array, ""]]:
        """The progress at `observation`, to which `taken` steps under `sentence` led, and whether the turn is over."""
        if self.tracker is None:
            return None, taken >= self.steps
        after = self.tracker.advance(before, observation, success)
        return after, (taken >= self.steps) | self.tracker.ends_turn(before, after, sentence)

    def next_order(self, standing: Int[Array, " tokens"], said: Int[Array, " tokens"]) -> Int[Array, " tokens"]:
        if not self.standing_orders:
            return said
        is_heard = self.repertoire.has(said) if self.repertoire else True
        return jnp.where((said[0] != END) & is_heard, said, standing)
