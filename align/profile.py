"""Step 4: an alignment's profile, its consensus and its position-specific scoring matrix (PSSM)."""

import dataclasses
import math
from collections.abc import Hashable, Sequence

import numpy as np
from jaxtyping import Float
from scipy import sparse

from align.limits import check_memory
from align.msa import Alignment
from align.plumbing.checks import check_number

TOLERANCE = 1e-9  # So that 4 of 5 reaches 0.8.
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclasses.dataclass(frozen=True)
class Strategy:
    """One way to succeed: a group of demonstrations that align well, and what they agree on.

    It has `members`, `consensus`, `support`, `subgoals` and `columns`.
    """

    members: tuple[int, ...]
    """The demonstrations' indices in the list given to `fit`."""
    consensus: tuple[Hashable, ...] = dataclasses.field(repr=False)
    """The commonest event of each column of their alignment."""
    support: tuple[float, ...] = dataclasses.field(repr=False)
    """The share of the members that have that event, or one that scores with it, in the column."""

    def subgoals(self, threshold: float = 0.8) -> list[Hashable]:
        """The events, in order, that at least a share `threshold` of the members agree on."""
        return [self.consensus[column] for column in self.columns(threshold)]

    def columns(self, threshold: float = 0.8) -> list[int]:
        """Returns the indices of the sub-goals in `consensus` and `support`."""
        return columns_above(self.support, threshold).tolist()


def columns_above(support: Sequence[float] | np.ndarray, threshold: float) -> np.ndarray:
    threshold = check_number("threshold", threshold, 0, 1)
    return np.flatnonzero(np.asarray(support) >= threshold - TOLERANCE)


def best_supported(support: Sequence[float], count: int) -> np.ndarray:
    """The `count` columns with the most support, in order. Ties are spread along the alignment."""
    scattered = np.arange(len(support)) * GOLDEN_RATIO % 1
    return np.sort(np.lexsort([scattered, np.negative(support)])[:count])


def frequencies(alignment: Alignment, alphabet: int) -> sparse.csr_array:
    """The profile, [columns, alphabet]: each event's share of a column, with gaps counted in the total."""
    return alignment.counts(alphabet) / len(alignment.members)


def describe(alignment: Alignment, alphabet: Sequence[Hashable], matrix: np.ndarray) -> Strategy:
    """The consensus of an alignment."""
    counts = alignment.counts(len(alphabet))
    commonest = np.asarray(counts.argmax(axis=1)).ravel() if alignment.length else np.zeros(0, int)
    expected = commonest[alignment.columns]
    agrees = (alignment.events == expected) | (matrix[alignment.events, expected] > 0)
    support = np.bincount(alignment.columns[agrees], minlength=alignment.length) / len(alignment.members)
    consensus = tuple(alphabet[event] for event in commonest)
    return Strategy(tuple(alignment.members.tolist()), consensus, tuple(support.tolist()))


def position_scores(
    alignment: Alignment, support: Sequence[float], matrix: np.ndarray, minority_share: float
) -> Float[np.ndarray, "alphabet columns"]:
    """The PSSM, with a cap on what the columns of a minority pay.

    Gaps are free, so a long episode can collect every column, each demonstration's detours included. The columns
    that no majority agrees on are therefore scaled to be worth at most `minority_share` of the others together.
    """
    if math.isinf(minority_share):
        return _scores(alignment, np.arange(alignment.length), matrix)
    majority = np.asarray(support) > 0.5
    # Keeping as many minority columns as the longest demonstration has events allows other orders, with short rows.
    minority_columns = np.bincount(alignment.owners).max(initial=0) if minority_share or not majority.any() else 0
    kept = best_supported(support, majority.sum() + minority_columns)
    pssm, majority = _scores(alignment, kept, matrix), majority[kept]
    worth = pssm.max(axis=0)
    allowed = minority_share * worth[majority].sum()
    if 0 < allowed < worth[~majority].sum():
        pssm[:, ~majority] *= allowed / worth[~majority].sum()
    return pssm


def equal_scores(
    alignment: Alignment, support: Sequence[float], matrix: np.ndarray, threshold: float
) -> Float[np.ndarray, "alphabet columns"]:
    """A PSSM in which each sub-goal scores 1 and nothing else scores."""
    pssm = _scores(alignment, columns_above(support, threshold), matrix)
    best = pssm.max(axis=0, keepdims=True)
    return np.divide(pssm, best, out=np.zeros_like(pssm), where=best > 0)


def _scores(alignment: Alignment, columns: np.ndarray, matrix: np.ndarray) -> Float[np.ndarray, "alphabet columns"]:
    """Each event's positive scores against a column's events, weighted by their frequencies.

    With the built-in schemes that is its frequency in the column times its match score, and zero where it is absent.
    """
    check_memory(24 * len(columns) * len(matrix), "the profile")
    return (frequencies(alignment, len(matrix))[columns].astype(np.float32) @ np.maximum(matrix, 0)).T
