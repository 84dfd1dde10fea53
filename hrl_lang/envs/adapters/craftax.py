"""Craftax-Classic, with its own rules, reward and symbolic observation."""

import math
from typing import Any

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from align.plumbing.extras import needs_extra
from hrl_lang.envs.adapters.foreign import strongly_typed
from hrl_lang.envs.protocol import ActionSpec, Environment, Outcome

__all__ = ["make"]

VIEW_SHAPE = (7, 9, 21)
ITEMS = (
    *("wood", "stone", "coal", "iron", "diamond", "sapling"),
    *("wood_pickaxe", "stone_pickaxe", "iron_pickaxe", "wood_sword", "stone_sword", "iron_sword"),
)


class Observation(struct.PyTreeNode):
    """Craftax's vector of 1,345 numbers, cut into its parts. Nothing is added or lost."""

    view: Bool[Array, "*batch 7 9 21"]  # The player is in the middle. Channels: 17 blocks, then 4 kinds of mob.
    inventory: Int[Array, "*batch 12"]  # Counts of `ITEMS`, at most 9.
    vitals: Int[Array, "*batch 4"]  # Health, food, drink and energy, at most 9.
    facing: Int[Array, "*batch"]  # Left, right, up or down: the action that moves that way, less one.
    light: Float[Array, "*batch"]
    sleeping: Bool[Array, "*batch"]


class CraftaxState(struct.PyTreeNode):
    game: Any  # Craftax's `EnvState`.
    key: PRNGKeyArray


class Craftax(Environment):
    """A 64 x 64 world of resources, tools and monsters, seen from above.

    Observation: an `Observation`.
    Action: int32 [1], one of Craftax's 17.
    Reward: Craftax's: 1 for each new achievement, and a tenth of the change in health.
    End: terminated by death, truncated after 10,000 steps.
    """

    game: Any = struct.field(pytree_node=False)
    rules: Any = struct.field(pytree_node=False)

    @property
    def action_spec(self) -> ActionSpec:
        return ActionSpec((self.game.num_actions,))

    def start(self, key: PRNGKeyArray) -> CraftaxState:
        key, world_key = jax.random.split(key)
        _, game = self.game.reset_env(world_key, self.rules)
        return CraftaxState(strongly_typed(game), key)

    def advance(self, state: CraftaxState, action: Int[Array, " 1"]) -> tuple[CraftaxState, Outcome]:
        chex.assert_shape(action, (1,))
        key, step_key = jax.random.split(state.key)
        _, game, reward, over, _ = self.game.step_env(step_key, state.game, action[0], self.rules)
        dead = game.player_health <= 0  # Lava takes all health.
        return CraftaxState(strongly_typed(game), key), Outcome(reward, dead, over & ~dead)

    def observe(self, state: CraftaxState) -> Observation:
        view, rest = jnp.split(self.game.get_obs(state.game), [math.prod(VIEW_SHAPE)])
        counts = jnp.round(10 * rest[:16]).astype(jnp.int32)
        return Observation(
            view.reshape(VIEW_SHAPE) > 0, counts[:12], counts[12:], rest[16:20].argmax(), rest[20], rest[21] > 0
        )


def make() -> Craftax:
    """Craftax-Classic. Its observation has `view`, `inventory`, `vitals`, `facing`, `light` and `sleeping`.

    Craftax installs `pygame` and MiniGrid `pygame-ce`, which write the same files. If you have both, run `pip uninstall
    -y pygame && pip install --force-reinstall pygame-ce`.
    """
    with needs_extra("craftax"):
        from craftax.craftax_classic.envs.craftax_symbolic_env import CraftaxClassicSymbolicEnvNoAutoReset
    game = CraftaxClassicSymbolicEnvNoAutoReset()
    return Craftax(game, game.default_params)
