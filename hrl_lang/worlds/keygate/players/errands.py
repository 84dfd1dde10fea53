"""The Setter's other goals: short programmes of commands that have nothing to do with the apple."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.worlds.keygate.players.grammar import Intent
from hrl_lang.worlds.keygate.players.setter import Knowledge
from hrl_lang.worlds.keygate.players.solver import Command
from hrl_lang.worlds.keygate.scene import NONE

_PATIENCE = 5  # Turns of speech before the Setter moves on from a command that is not fulfilled.
_MOVES = [intent for intent in Intent if intent <= Intent.LOOK_AHEAD]
_HAND_MOVES = [intent for intent in Intent if Intent.RAISE <= intent <= Intent.SPIN]
_CORNERS = [Intent.GO_TO_LEFT_CORNER, Intent.GO_TO_RIGHT_CORNER]

# Each errand has a weight and its variants.
_ERRANDS: dict[str, tuple[float, list[tuple[Intent, ...]]]] = {
    "move": (9, [(move,) for move in _MOVES]),
    "look": (1.5, [(Intent.LOOK_AT,), (Intent.LOOK_AT, Intent.TURN_AROUND), (Intent.INSPECT_SENSORS,)]),
    "go": (1.5, [(Intent.GO_TO,), (Intent.GO_TO, Intent.BACK), *((corner,) for corner in _CORNERS)]),
    "jump": (0.3, [(Intent.ENTER_LEFT_BAY,), (Intent.ENTER_RIGHT_BAY,)]),
    "fetch": (0.7, [(Intent.PICK_UP, Intent.GO_TO_START, Intent.DROP)]),
    "carry": (0.7, [(Intent.PICK_UP, corner, Intent.DROP) for corner in _CORNERS]),
    "handle": (2, [(Intent.PICK_UP, first, second) for first in _HAND_MOVES for second in (*_HAND_MOVES, Intent.DROP)]),
    "stack": (1.5, [(Intent.PICK_UP, Intent.STACK_ON)]),
}
_PROGRAMMES = np.array([[*steps, *[NONE] * (4 - len(steps))] for _, kinds in _ERRANDS.values() for steps in kinds])
_WEIGHTS = np.array([weight / len(kinds) for weight, kinds in _ERRANDS.values() for _ in kinds], np.float32)


class Errand(struct.PyTreeNode):
    programme: Int[Array, ""]
    step: Int[Array, ""]
    waited: Int[Array, ""]
    colours: Int[Array, "2"]  # The key to handle, and the one to stack it on.

    @classmethod
    def finished(cls) -> "Errand":
        return cls(jnp.int32(0), jnp.int32(_PROGRAMMES.shape[1] - 2), jnp.int32(_PATIENCE), jnp.zeros(2, jnp.int32))

    @property
    def intent(self) -> Int[Array, ""]:
        return jnp.asarray(_PROGRAMMES)[self.programme, self.step]

    @property
    def command(self) -> Command:
        names_key = (self.intent >= Intent.LOOK_AT) & (self.intent <= Intent.STACK_ON)
        colour = jnp.where(self.intent == Intent.STACK_ON, self.colours[1], self.colours[0])
        return Command.of(self.intent, jnp.where(names_key, colour, NONE))


def proceed(errand: Errand, knowledge: Knowledge, fulfilled: Bool[Array, ""], key: PRNGKeyArray) -> Errand:
    """Moves to the next command when this one is over, and to a new errand after the last."""
    over = fulfilled | (errand.waited >= _PATIENCE)
    errand = errand.replace(step=errand.step + over, waited=jnp.where(over, 1, errand.waited + 1))
    return trees.select(errand.intent == NONE, _draw(knowledge, key), errand)


def _draw(knowledge: Knowledge, key: PRNGKeyArray) -> Errand:
    programme_key, colour_key = jax.random.split(key)
    keys_needed = sum(
        np.isin(_PROGRAMMES, named).any(axis=1)
        for named in ([Intent.LOOK_AT, Intent.GO_TO, Intent.PICK_UP], [Intent.STACK_ON])
    )
    weights = jnp.where(knowledge.key_seen.sum() >= keys_needed, _WEIGHTS, 0)
    programme = jax.random.choice(programme_key, len(weights), p=weights)
    _, colours = jax.lax.top_k(knowledge.key_seen + jax.random.uniform(colour_key, knowledge.key_seen.shape), 2)
    return Errand(programme, jnp.int32(0), jnp.int32(1), colours)
