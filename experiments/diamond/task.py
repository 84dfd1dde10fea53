"""The task, and its hook."""

import jax.numpy as jnp
from jaxtyping import Array, Int

from hrl_lang.envs import Outcome
from hrl_lang.envs.adapters import craftax
from hrl_lang.envs.adapters.craftax import ITEMS, Craftax, CraftaxState, Observation


class Diamond(Craftax):
    """Craftax, in which the first diamond pays 1 and ends the episode, and nothing else pays."""

    def advance(self, state: CraftaxState, action: Int[Array, " 1"]) -> tuple[CraftaxState, Outcome]:
        state, outcome = super().advance(state, action)
        found = state.game.inventory.diamond > 0
        return state, Outcome(found.astype(jnp.float32), outcome.terminated | found, outcome.truncated)

    def event_features(self, observation: Observation) -> dict[str, Array]:  # type: ignore[override]
        return dict(zip(ITEMS, observation.inventory, strict=True))


def make() -> Diamond:
    plain = craftax.make()
    return Diamond(plain.game, plain.rules)
