"""The task: Craftax with the diamond as its only reward."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.envs import ActionSpec, Environment, Outcome
from hrl_lang.envs.adapters.craftax import Craftax, CraftaxState, Observation


class Diamond(Environment):
    """Craftax, in which the first diamond pays 1 and ends the episode, and nothing else pays.

    `AutoReset` calls `start` at every step, and making a world costs more than a step. So `start` picks one of
    `worlds`, which `make_worlds` made beforehand.
    """

    craftax: Craftax
    worlds: CraftaxState

    @property
    def action_spec(self) -> ActionSpec:
        return self.craftax.action_spec

    def start(self, key: PRNGKeyArray) -> CraftaxState:
        key, world_key = jax.random.split(key)
        return trees.index(self.worlds, jax.random.randint(world_key, (), 0, len(self.worlds.key))).replace(key=key)

    def advance(self, state: CraftaxState, action: Int[Array, " 1"]) -> tuple[CraftaxState, Outcome]:
        state, outcome = self.craftax.advance(state, action)
        found = state.game.inventory.diamond > 0
        return state, Outcome(found.astype(jnp.float32), outcome.terminated | found, outcome.truncated)

    def observe(self, state: CraftaxState) -> Observation:
        return self.craftax.observe(state)


@functools.partial(jax.jit, static_argnames="count")
def make_worlds(craftax: Craftax, key: PRNGKeyArray, count: int) -> CraftaxState:
    return jax.lax.map(craftax.start, jax.random.split(key, count))
