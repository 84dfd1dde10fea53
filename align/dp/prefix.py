"""Scores of every prefix of an episode against a profile, by the layout that suits the platform."""

import functools
import warnings
from collections.abc import Callable, Sequence

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from align.dp.lanes import LANES, score_by_lanes
from align.dp.rows import score_by_rows
from align.dp.tuning import bucket, pad_episodes, pad_to


def prefix_scores(
    pssm: Float[ArrayLike, "alphabet columns"], events: Int[ArrayLike, "*batch T"]
) -> Float[Array, "*batch T"]:
    """The best free-gap alignment score of `events[..., :t + 1]` against the profile, for every `t`.

    Negative ids are padding. They, and ids beyond the alphabet, leave the score as it was. A NaN in the profile
    scores nothing.
    """
    pssm, events = jnp.asarray(pssm, jnp.float32), jnp.asarray(events)
    chex.assert_rank(pssm, 2)
    chex.assert_shape(events, (..., None))
    if events.size == 0 or pssm.size == 0:
        return jnp.zeros(events.shape, jnp.float32)
    if not jnp.issubdtype(events.dtype, jnp.integer):
        raise TypeError(f"events must be integer ids, not {events.dtype}; model.encode(events) gives them")
    return _score(pssm, events)


@jax.jit
def _score(pssm: Array, events: Array) -> Array:
    pssm = jnp.where(jnp.isnan(pssm), 0, pssm)
    flat = events.reshape(-1, events.shape[-1]).astype(jnp.int32)
    layouts: dict[str, Callable[..., Array]] = {"cpu": score_by_lanes, "default": score_by_rows}
    if jax.default_backend() == "gpu":  # Importing and tracing the kernel takes time, so only where it can run.
        layouts["cuda"] = _gpu_layout()
    return lax.platform_dependent(pssm, flat, **layouts).reshape(events.shape)


@functools.cache
def _gpu_layout() -> Callable[[Array, Array], Array]:
    """The kernel, if it compiles: Pallas supports only some cards, and which depends on the release of JAX."""
    try:
        from align.dp.kernel import score_by_kernel

        sample = jax.ShapeDtypeStruct((2, 2), jnp.float32), jax.ShapeDtypeStruct((2, 2), jnp.int32)
        jax.jit(score_by_kernel).lower(*sample).compile()
    except Exception as error:  # Each layer of the compiler raises its own kind.
        warnings.warn(f"the GPU kernel does not compile here, so scoring is slower: {error}", stacklevel=2)
        return score_by_rows
    return score_by_kernel


def ragged_prefix_scores(
    pssm: Float[np.ndarray, "alphabet columns"], episodes: Sequence[Int[np.ndarray, " _T"]], lanes: int | None = None
) -> list[Float[np.ndarray, " _T"]]:
    """`prefix_scores` for episodes of any lengths, in groups of like length and a few padded shapes."""
    lanes = lanes or lanes_for(len(episodes))
    padded = jnp.asarray(pad_to(pssm, *map(bucket, pssm.shape)))
    order = sorted(range(len(episodes)), key=lambda index: len(episodes[index]))
    scores = {}
    for start in range(0, len(order), lanes):
        group = order[start : start + lanes]
        rows = np.asarray(_score(padded, pad_episodes([episodes[index] for index in group], lanes)))
        scores.update({index: row[: len(episodes[index])] for index, row in zip(group, rows, strict=False)})
    return [scores[index] for index in range(len(episodes))]


def lanes_for(episodes: int) -> int:
    """The width of a group, from a short list, because each width is compiled apart."""
    return next((lanes for lanes in (1, 4, 32) if episodes <= lanes), LANES)
