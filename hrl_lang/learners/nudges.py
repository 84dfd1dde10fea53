"""Teaches a cloned policy to return to the examples' paths, where the actions move one point, such as a hand.

A few demonstrations do not show what to do off their paths. So the hand in an example is displaced, and the action is
changed to undo part of the displacement. Unnamed entries get noise, since they would reveal the hand's true position.
"""

import dataclasses
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from hrl_lang.agents.vector import Vector
from hrl_lang.envs.names import Span
from hrl_lang.learners.replay import Rows

_LEAST_EXPLAINED = 0.5  # The share of a point's movement that must be linear in the action.
_MOST_STEPS = 3.0  # The largest standard deviation of a displacement, in the point's usual steps.
_PULL = 0.2  # The share of the displacement that one action is to undo.


@dataclasses.dataclass(frozen=True, eq=False)
class Nudges:
    spread: Float[np.ndarray, "axes entries"]  # From a standard normal displacement to the observation,
    correction: Float[np.ndarray, "axes units"]  # and to the action.
    jitter: Float[np.ndarray, " entries"]

    def __call__(
        self, key: PRNGKeyArray, x: Float[Array, "batch entries"], action: Float[Array, "batch units"]
    ) -> tuple[Float[Array, "batch entries"], Float[Array, "batch units"]]:
        """Changes the second half of the batch, each row by more than the one before."""
        size = np.linspace(-1, 1, len(x), dtype=np.float32).clip(0)[:, None]
        noise = jax.random.normal(key, (len(x), len(self.spread) + x.shape[1]))
        shift, jitter = size * noise[:, : len(self.spread)], (size > 0) * noise[:, len(self.spread) :]
        return x + shift @ self.spread + jitter * self.jitter[None], jnp.clip(action + shift @ self.correction, -1, 1)


def fit(shown: Rows, named: Mapping[Span, np.ndarray], inputs: Vector) -> Nudges | None:
    """Fits the nudges, or returns None if the actions move no point. `named` has the entries of each named part."""
    x, rows = np.asarray(shown.observation, float), np.flatnonzero(shown.is_example)
    actions, changes = np.asarray(shown.action, float)[rows], x[shown.next[rows]] - x[rows]
    effects, misses = np.linalg.lstsq(actions, changes)[0], {}
    for span, entries in named.items():
        if span.is_point and (total := np.sum(changes[:, entries] ** 2)):
            misses[span] = np.sum((actions @ effects - changes)[:, entries] ** 2) / total
    if min(misses.values(), default=1) > 1 - _LEAST_EXPLAINED:
        return None
    entries = named[min(misses, key=misses.__getitem__)]
    size = _MOST_STEPS * np.sqrt(np.sum(changes[:, entries] ** 2, axis=1).mean())
    # An axis that the actions hardly move gets no correction, in place of a huge one.
    correction = -_PULL * size * np.linalg.pinv(effects[:, entries], rtol=0.1)
    jitter = np.where(np.isin(np.arange(x.shape[1]), np.concatenate([*named.values()])), 0, inputs.scale)
    return Nudges(*(own.astype(np.float32) for own in (size * np.eye(x.shape[1])[entries], correction, jitter)))
