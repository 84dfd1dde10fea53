"""Whole episodes of an epsilon-greedy player, in cells rather than observations."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang.envs.rooms.env import TIME_LIMIT, Rooms, perturb

Player = TypeVar("Player")


class Steps(struct.PyTreeNode):
    """One step, or episodes of them along the last axis. Those after an episode's end stay put and pay nothing."""

    cell: Int[Array, "..."]
    action: Int[Array, "..."]  # As chosen, before any slip.
    reward: Float[Array, "..."]
    next_cell: Int[Array, "..."]
    last: Bool[Array, "..."]
    valid: Bool[Array, "..."]


def play(
    env: Rooms,
    key: PRNGKeyArray,
    player: Player,
    choose: Callable[[Player, Int[Array, ""]], Int[Array, ""]],
    epsilon: Float[Array, ""] | float,
    learn: Callable[[Player, Steps], Player] = lambda player, step: player,
) -> tuple[Player, Steps]:
    """Plays one episode, padded to `TIME_LIMIT`. `learn` sees every step, and must ignore those not `valid`."""

    def advance(carry: tuple[Player, Array, Array], now: tuple[Array, Array]) -> tuple[tuple, Steps]:
        (player, cell, valid), (time, luck) = carry, now
        action = perturb(choose(player, cell), epsilon, luck[0])
        next_cell = jnp.where(valid, env.move(cell, action, luck[1]), cell)
        outcome = env.outcome(next_cell, time)
        step = Steps(cell, action, valid * outcome.reward, next_cell, valid & outcome.last, valid)
        return (learn(player, step), next_cell, valid & ~outcome.last), step

    start = env.start(key)
    future = jnp.arange(1, TIME_LIMIT + 1), jax.random.bits(start.key, (TIME_LIMIT, 2), jnp.uint32)
    (player, _, _), steps = jax.lax.scan(advance, (player, start.cell, jnp.bool(True)), future)
    return player, steps
