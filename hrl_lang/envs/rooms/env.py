"""The rooms as an environment."""

import numbers

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from hrl_lang.envs.interface import Controls
from hrl_lang.envs.protocol import ActionSpec, Environment, Outcome
from hrl_lang.envs.rooms import layout
from hrl_lang.errors import InputError, check_choice

ACTIONS = len(layout.OFFSETS)
TIME_LIMIT = 200
GOAL_REWARD, TIMEOUT_REWARD = 3.2666, 1.0


class RoomsState(struct.PyTreeNode):
    cell: Int[Array, ""]
    time: Int[Array, ""]
    key: PRNGKeyArray


class Rooms(Environment):
    """Find the portal out of one of 20 first rooms, then walk through a fixed chain of rooms to the goal.

    Observation: int32 [3], the row, column and layer. Layers 0 to 19 are the first rooms.
    Action: int32 [1], for north, south, west or east. With probability `slip` a uniform one is taken instead.
        A blocked move does nothing.
    Reward: 3.2666 - t / 200 for the goal at step t, and 1 for step 200 without it. Otherwise 0.
    End: terminated by either. The time limit gives a reward, so it is part of the task and is not bootstrapped.
    """

    moves: Int[Array, "cells 4"]
    ways_back: Int[Array, " portals"]
    goal: Int[Array, ""]
    slip: Float[Array, ""]

    @property
    def action_spec(self) -> ActionSpec:
        return ActionSpec((ACTIONS,))

    def start(self, key: PRNGKeyArray) -> RoomsState:
        key, room_key = jax.random.split(key)
        layer = jax.random.randint(room_key, (), 0, layout.FIRST_ROOMS, jnp.int32)
        row, column = jnp.array(layout.START)
        return RoomsState(layout.cell_at(row, column, layer), jnp.int32(0), key)

    def advance(self, state: RoomsState, action: Int[Array, "1"]) -> tuple[RoomsState, Outcome]:
        chex.assert_shape(action, (1,))
        chex.assert_type(action, int)
        key, luck_key = jax.random.split(state.key)
        cell = self.move(state.cell, jnp.clip(action[0], 0, ACTIONS - 1), jax.random.bits(luck_key, dtype=jnp.uint32))
        return RoomsState(cell, state.time + 1, key), self.outcome(cell, state.time + 1)

    def observe(self, state: RoomsState) -> Int[Array, "3"]:
        return jnp.stack(layout.position_of(state.cell))

    def is_success(self, state: RoomsState) -> Bool[Array, ""]:
        return state.cell == self.goal  # The reward cannot tell, since the time limit gives one too.

    @property
    def keyboard_controls(self) -> Controls:
        return Controls.of([(name, 0, value) for value, name in enumerate(("north", "south", "west", "east"))])

    def move(self, cell: Int[Array, ""], action: Int[Array, ""], luck: UInt32[Array, ""]) -> Int[Array, ""]:
        """Returns the next cell, given 32 random bits. Sampling an episode's bits at once beats a key per step."""
        target = self.moves.at[cell, perturb(action, self.slip, luck)].get(mode="promise_in_bounds")
        way_back = (luck >> 2) % 2**14 % len(self.ways_back)
        return jnp.where(target == layout.BACK, self.ways_back.at[way_back].get(mode="promise_in_bounds"), target)

    def outcome(self, cell: Int[Array, ""], time: Int[Array, ""]) -> Outcome:
        """Returns the outcome of being in `cell` after `time` steps."""
        arrived, late = cell == self.goal, time >= TIME_LIMIT
        reward = jnp.where(arrived, GOAL_REWARD - time / TIME_LIMIT, late * TIMEOUT_REWARD)
        return Outcome(reward.astype(jnp.float32), arrived | late, jnp.bool(False))


def perturb(action: Int[Array, ""], chance: Float[Array, ""] | float, luck: UInt32[Array, ""]) -> Int[Array, ""]:
    """Returns `action`, or with probability `chance` a uniform one. Uses the top 16 and bottom 2 random bits."""
    return jnp.where((luck >> 16) < chance * 2**16, (luck % ACTIONS).astype(jnp.int32), action)


def check_chance(what: str, chance: object) -> None:
    if not isinstance(chance, numbers.Real) or not 0 <= float(chance) <= 1:
        raise InputError(f"{what} must be a probability from 0 to 1, not {chance!r}.")


def make(task: str, *arguments: object, repaired: bool = False, slip: float = 0.01, **others: object) -> Rooms:
    """Builds FourRooms or EightRooms, by default as released, where a fifth of the starts cannot be solved.

    The authors' code has three faults, which `repaired` mends. The east portals of layers 4, 6, 10 and 18 lead nowhere.
    In FourRooms, going back from layer 20 reaches only layers 0 to 14. In EightRooms, going back from layer 21 does
    nothing.
    """
    check_choice("task", task, layout.TASKS)
    if arguments or others:
        raise InputError(f"{task} takes only repaired and slip, by name.")
    check_chance("slip", slip)
    if repaired not in (True, False):
        raise InputError(f"repaired must be True or False, not {repaired!r}.")
    moves, ways_back, goal = layout.build(task, repaired)
    return Rooms(jnp.asarray(moves), jnp.asarray(ways_back), jnp.int32(goal), jnp.float32(slip))
