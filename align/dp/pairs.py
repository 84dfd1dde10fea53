"""Global alignment scores between all pairs of sequences."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from align.dp.affine import IMPOSSIBLE, Edge, GapCosts, advance
from align.dp.prefix import batches, prefix_scores
from align.dp.tuning import bucket, pad_episodes, pad_to
from align.scoring import Gaps

AFFINE_LANES = 16


def pair_scores(
    sequences: Sequence[Int[np.ndarray, " _T"]],
    matrix: Float[np.ndarray, "alphabet alphabet"],
    gaps: Gaps,
    report: Callable[[int], object] = lambda cells: None,
) -> Float[np.ndarray, "sequences sequences"]:
    """Returns the best score of each pair, self-pairs included. `report` receives the number of cells done."""
    keys = [sequence.tobytes() for sequence in sequences]
    distinct = sorted(dict(zip(keys, sequences, strict=True)).values(), key=len, reverse=True)
    blocks = [(group[0], group[-1] + 1, jnp.asarray(block)) for group, block in batches(distinct)] if gaps.free else []
    ranks = {sequence.tobytes(): rank for rank, sequence in enumerate(distinct)}
    given = [ranks[key] for key in keys]
    events = np.bincount(given, list(map(len, sequences)))  # The number of events in all copies of each sequence.
    scores = np.zeros((len(distinct), len(distinct)))
    for rank, sequence in enumerate(distinct):
        pssm = matrix[:, sequence]
        if gaps.free:
            padded = jnp.asarray(pad_to(pssm, *map(bucket, pssm.shape)))
            rows = [(start, end, _final_scores(padded, block)) for start, end, block in blocks if end > rank]
            for start, end, row in rows:
                scores[rank, start:end] = np.asarray(row)[: end - start]
        else:
            scores[rank, rank:] = _affine_scores(pssm, distinct[rank:], gaps)
        report(int(events[rank] * (events[rank:].sum() - (events[rank] - len(sequence)) / 2)))
    scores = np.triu(scores) + np.triu(scores, 1).T
    return scores[np.ix_(given, given)]


@jax.jit
def _final_scores(pssm: Float[Array, "alphabet columns"], events: Int[Array, "batch T"]) -> Float[Array, " batch"]:
    return prefix_scores(pssm, events)[:, -1]


def _affine_scores(pssm: np.ndarray, others: Sequence[np.ndarray], gaps: Gaps) -> np.ndarray:
    alphabet, width = pssm.shape
    padded = jnp.asarray(pad_to(pssm, bucket(alphabet), bucket(width)))
    groups = [others[start : start + AFFINE_LANES] for start in range(0, len(others), AFFINE_LANES)]
    costs = np.array([gaps.open - gaps.extend, gaps.extend, gaps.ends], np.float32)
    scores = [_affine_score(padded, width, pad_episodes(group, AFFINE_LANES), costs) for group in groups]
    return np.concatenate(scores)[: len(others)]


@jax.jit
def _affine_score(
    pssm: Float[Array, "alphabet columns"], width: Array, events: Int[Array, "batch T"], costs: Float[Array, " 3"]
) -> Float[Array, " batch"]:
    """Scores padded sequences against the first `width` columns."""
    opening, extend, ends = costs
    positions = jnp.arange(1, pssm.shape[1] + 1)
    across = GapCosts(opening, extend, jnp.where(positions == width, ends, 1))
    travelled = (extend * positions).astype(pssm.dtype)
    impossible = jnp.full_like(pssm[0], IMPOSSIBLE)

    def leading_gap(length: Array) -> Array:
        return jnp.where(length > 0, -(opening * ends + extend * length), 0)

    def score(sequence: Array) -> Array:
        height = jnp.sum(sequence >= 0)

        def fill_row(i: Array, above: Edge) -> Edge:
            left = Edge(leading_gap(i + 1), impossible[0])
            down = GapCosts(opening, extend, jnp.where(i + 1 == height, ends, 1))
            return advance(above, left, leading_gap(i), pssm[sequence[i]], down, across, travelled)[0]

        last = lax.fori_loop(0, height, fill_row, Edge(leading_gap(positions), impossible))
        return jnp.where(width > 0, last.best[width - 1], leading_gap(height))

    return jax.vmap(score)(events)
