"""A small world that is seen only as a picture."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray, UInt8

from hrl_lang import envs

_SIDE, _TILE = 6, 4
_MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
_FLOOR, _WALKER = (40, 40, 40), (255, 255, 255)
_THINGS = (250, 220, 30), (230, 40, 40), (40, 90, 240)  # A key, a chest and the way out.


class PaintedState(struct.PyTreeNode):
    walker: Int[Array, "2"]
    things: Int[Array, "3 2"]
    taken: Int[Array, ""]


class Painted(envs.Environment):
    """Walk onto the key, then the chest, then the way out. Each vanishes if it is reached in its turn.

    Observation: uint8 [24, 24, 3], from above. Reward: 1 at the way out, which ends the episode.
    """

    action_spec = envs.ActionSpec((len(_MOVES),))

    def start(self, key: PRNGKeyArray) -> PaintedState:
        cells = jnp.column_stack(jnp.divmod(jax.random.permutation(key, _SIDE**2)[:4], _SIDE))
        return PaintedState(cells[0], cells[1:], jnp.int32(0))

    def advance(self, state: PaintedState, action: Int[Array, " 1"]) -> tuple[PaintedState, envs.Outcome]:
        walker = jnp.clip(state.walker + jnp.asarray(_MOVES)[action[0]], 0, _SIDE - 1)
        taken = state.taken + jnp.all(walker == state.things[state.taken])
        won = taken == len(_THINGS)
        return state.replace(walker=walker, taken=taken), envs.Outcome(won.astype(jnp.float32), won, jnp.bool(False))

    def observe(self, state: PaintedState) -> UInt8[Array, "24 24 3"]:
        rows, columns = np.indices((_SIDE * _TILE,) * 2)[..., None]
        is_middle = np.isin(rows % _TILE, (1, 2)) & np.isin(columns % _TILE, (1, 2))

        def painted(frame: Any, cell: Array, colour: tuple[int, ...], where: Any) -> Array:
            is_there = (rows // _TILE == cell[0]) & (columns // _TILE == cell[1]) & where
            return jnp.where(is_there, np.array([[colour]], np.uint8), frame)

        frame = jnp.array([[_FLOOR]], jnp.uint8)
        for number, colour in enumerate(_THINGS):
            frame = painted(frame, state.things[number], colour, state.taken <= number)
        return painted(frame, state.walker, _WALKER, is_middle)

    def render(self, state: PaintedState) -> UInt8[Array, "24 24 3"]:
        return self.observe(state)

    def play(self, state: PaintedState, seen: Any, rng: np.random.Generator) -> int:
        return int(np.argmax(_MOVES @ (state.things[state.taken] - state.walker)))
