"""Free-gap profile alignment, one row per event: the streaming form, and the definition that faster layouts match."""

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from align.dp.tuning import running_max
from align.plumbing.minmax import larger


def event_scores(pssm: Float[Array, "alphabet columns"], event: Int[Array, ""]) -> Float[Array, " columns"]:
    """An event's score in every column; zero for padding and for ids beyond the alphabet."""
    return pssm.at[event].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def extend(row: Float[Array, " columns"], scores: Float[Array, " columns"]) -> Float[Array, " columns"]:
    """Advances a free-gap profile alignment by one event.

    `row[j]` is the best score of the events so far against columns 0..j, so `row[-1]` is the prefix's score.
    """
    chex.assert_equal_shape([row, scores])
    return running_max(larger(row, jnp.pad(row[:-1], (1, 0)) + scores))


def score_by_rows(pssm: Float[Array, "alphabet columns"], events: Int[Array, "batch T"]) -> Float[Array, "batch T"]:
    """Prefix scores from `extend`, on any platform."""

    def step(row: Array, event: Array) -> tuple[Array, Array]:
        row = extend(row, event_scores(pssm, event))
        return row, row[-1]

    return jax.vmap(lambda episode: lax.scan(step, jnp.zeros_like(pssm[0]), episode)[1])(events)
