"""Step 5: a fitted model, which scores episodes and redistributes their returns."""

import dataclasses
import functools
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from align.dp.prefix import prefix_scores, ragged_prefix_scores
from align.dp.rows import event_scores, extend
from align.errors import InputError, shown
from align.events import EventDefinition
from align.events.plain import as_events
from align.profile import Strategy

MAX_RETURN = 1e30  # Streamed rewards are float32.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit` learns. A pytree: pass it to jitted functions, or close over it.

    `score` and `redistribute` take events and run from Python. `rewards`, `init` and `step` take the ids that
    `encode` gives, and work under `jit`, `vmap` and `scan`.
    """

    pssms: Float[Array, "strategies alphabet columns"]
    """One PSSM per strategy, padded with columns of zeros to the longest."""
    scale: float
    """The paper's `C`: the demonstrations' mean return over their mean score."""
    alphabet: tuple[Hashable, ...] = dataclasses.field(metadata={"static": True})
    """The events of the demonstrations; an event's id is its place here."""
    strategies: tuple[Strategy, ...] = dataclasses.field(metadata={"static": True})
    """Largest first."""
    definition: EventDefinition = dataclasses.field(default_factory=EventDefinition)
    """How the command line turns a file's steps into events. No method here applies it."""

    def __repr__(self) -> str:
        return f"Model(events={len(self.alphabet)}, strategies={len(self.strategies)}, scale={self.scale})"

    def subgoals(self, threshold: float = 0.8) -> list[Hashable]:
        """The events, in order, that at least a share `threshold` of the largest strategy's members agree on."""
        return self.strategies[0].subgoals(threshold)

    def encode(self, events: Iterable[Hashable]) -> Int[np.ndarray, " T"]:
        """The events' ids; -1, which scores nothing, for those that no demonstration had."""
        return np.array([self._ids.get(event, -1) for event in as_events(events)], np.int32)

    def score(self, events: Iterable[Hashable]) -> float:
        """The episode's best score over the profiles, before scaling."""
        return float(self._prefix_scores([events])[0][-1])

    def redistribute(self, events: Iterable[Hashable], episode_return: float) -> Float[np.ndarray, " T+1"]:
        """One reward per event, each from the past alone, then the correction that makes them sum to the return."""
        return self.redistribute_all([events], [episode_return])[0]

    def redistribute_all(
        self, episodes: Sequence[Iterable[Hashable]], returns: Sequence[float]
    ) -> list[Float[np.ndarray, " T+1"]]:
        """`redistribute` for many episodes of any lengths, scored in batches."""
        totals = as_returns(returns, len(episodes))
        rewards = [float(self.scale) * np.diff(scores) + 0.0 for scores in self._prefix_scores(episodes)]  # No -0.0.
        return [np.append(paid, total - paid.sum()) for paid, total in zip(rewards, totals, strict=True)]

    def rewards(self, event_ids: Int[ArrayLike, "*batch T"]) -> Float[Array, "*batch T"]:
        """The rewards of a padded batch of episodes, without the correction."""
        scores = functools.reduce(jnp.maximum, [prefix_scores(pssm, event_ids) for pssm in self.pssms])
        return self.scale * jnp.diff(scores, prepend=0.0) if scores.size else scores

    def init(self) -> Float[Array, "strategies columns"]:
        """The carry at the start of an episode: one row of the alignment table per strategy."""
        return jnp.zeros_like(self.pssms[:, 0])

    def step(
        self, carry: Float[Array, "strategies columns"], event_id: Int[ArrayLike, ""]
    ) -> tuple[Float[Array, "strategies columns"], Float[Array, ""]]:
        """The next carry and this event's reward. A negative id is no event: same carry, no reward."""
        event_id = jnp.asarray(event_id)
        chex.assert_rank(event_id, 0)
        chex.assert_type(event_id, int)
        chex.assert_shape(carry, (self.pssms.shape[0], self.pssms.shape[2]))
        rows, gain = _step(self.pssms, carry, event_id)
        return rows, self.scale * gain

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as versioned JSON, atomically."""
        from align.io.stored import save  # It imports this module.

        save(self, path)

    @functools.cached_property
    def _ids(self) -> dict[Hashable, int]:
        return {event: number for number, event in enumerate(self.alphabet)}

    def _prefix_scores(self, episodes: Sequence[Iterable[Hashable]]) -> list[Float[np.ndarray, " T+1"]]:
        """Each episode's scores, from the empty prefix on."""
        ids = [self.encode(events) for events in episodes]
        by_strategy = [ragged_prefix_scores(pssm, ids) for pssm in np.asarray(self.pssms)]
        return [np.append(0.0, np.max(scores, axis=0)) for scores in zip(*by_strategy, strict=True)]


@jax.jit
def _step(pssms: Array, rows: Array, event: Array) -> tuple[Array, Array]:
    extended = jax.vmap(lambda row, pssm: extend(row, event_scores(pssm, event)))(rows, pssms)
    return extended, extended[:, -1].max() - rows[:, -1].max()


def as_returns(returns: Any, episodes: int) -> Float[np.ndarray, " episodes"]:
    """Checks that there is one finite number per episode."""
    if isinstance(returns, str | bytes | Mapping | set):  # These would give digits, keys, or any order.
        raise InputError(f"returns must be a list in the episodes' order, not {shown(returns)}")
    try:
        values = np.asarray(list(returns), np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"returns must be one number per episode, not {shown(returns)}") from None
    if values.shape != (episodes,):
        raise InputError(f"got returns of shape {values.shape} for {episodes} episodes; give one number for each")
    for index in np.flatnonzero(~(np.abs(values) <= MAX_RETURN))[:1]:
        raise InputError(f"the return at index {index} is {values[index]}; give a number within +-{MAX_RETURN:g}")
    return values
