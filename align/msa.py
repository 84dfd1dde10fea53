"""Step 3, second half: multiple sequence alignment by progressive merges and refinement."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from align.dp.path import COLUMNS, Path, Side, best_path
from align.guide import branches, guide_tree
from align.progress import progress_bar
from align.scoring import Gaps

GAP = -1

DEFAULT_ROUNDS = 3
CELLS_FOR_REFINEMENT = 4e9  # By default, no more rounds than fit in this: about half a minute of a CPU core.
MAX_BRANCHES_REFINED = 32
# A default. Realigning one sequence reads all the others, and with so many it changes little.
MAX_SEQUENCES_REFINED = 512
MAX_DENSE_ALPHABET = 64  # Up to here, building a sparse profile costs more than its zeros do.
OUTLIER_LENGTH = 8  # Times the median.
LEAST_GAIN = 0.005  # By default, a pass that raises the sum of pairs by less than this share is not repeated.


@dataclasses.dataclass(frozen=True, eq=False)
class Alignment:
    """Aligned sequences as one entry per event, so that gaps take no memory. A sequence's entries are in order."""

    members: Int[np.ndarray, " sequences"]
    owners: Int[np.ndarray, " entries"]
    events: Int[np.ndarray, " entries"]
    columns: Int[np.ndarray, " entries"]
    length: int

    @classmethod
    def of(cls, member: int, events: np.ndarray) -> "Alignment":
        return cls(np.array([member]), np.full(len(events), member), events, np.arange(len(events)), len(events))

    def select(self, members: np.ndarray) -> tuple["Alignment", Bool[np.ndarray, " length"]]:
        """Returns the alignment of these members without its empty columns, and a mask of the columns that they use."""
        kept = np.isin(self.owners, members, kind="table")
        columns = self.columns[kept]
        used = np.bincount(columns, minlength=self.length) > 0
        columns = np.cumsum(used)[columns] - 1
        return Alignment(members, self.owners[kept], self.events[kept], columns, int(used.sum())), used

    def counts(self, alphabet: int, shares: np.ndarray | None = None) -> sparse.csr_array:
        """How often each event stands in each column, as [columns, alphabet]. `shares` weigh the entries."""
        values = np.ones(len(self.events)) if shares is None else shares
        return sparse.csr_array((values, (self.columns, self.events)), shape=(self.length, alphabet))

    def row(self, member: int) -> Int[np.ndarray, " length"]:
        """One sequence with `GAP` in its gaps."""
        row, own = np.full(self.length, GAP), self.owners == member
        row[self.columns[own]] = self.events[own]
        return row


@dataclasses.dataclass(frozen=True)
class Aligner:
    """Merges alignments under one scoring matrix, gap costs and set of sequence weights."""

    matrix: Float[np.ndarray, "alphabet alphabet"]
    gaps: Gaps
    weights: Float[np.ndarray, " sequences"]

    def merge(self, a: Alignment, b: Alignment, near: Path | None = None) -> Alignment:
        """The best alignment that keeps the columns of both."""
        if a.length > b.length:
            return self.merge(b, a, near and Path(near.has_b, near.has_a))
        path = best_path(self._side(a), self._side(b), self.matrix, near)
        return Alignment(
            np.concatenate([a.members, b.members]),
            np.concatenate([a.owners, b.owners]),
            np.concatenate([a.events, b.events]),
            np.concatenate([np.flatnonzero(path.has_a)[a.columns], np.flatnonzero(path.has_b)[b.columns]]),
            len(path.has_a),
        )

    def realign(self, alignment: Alignment, group: np.ndarray) -> Alignment:
        """Takes `group` out and merges it back, which with free gaps never lowers the sum of pairs."""
        (a, has_a), (b, has_b) = map(alignment.select, (group, np.setdiff1d(alignment.members, group)))
        return self.merge(a, b, Path(has_a, has_b))

    def sum_of_pairs(self, alignment: Alignment) -> float:
        """The score of every two events that share a column."""
        counts = alignment.counts(len(self.matrix))
        return ((counts.T @ counts).multiply(self.matrix).sum() - self.matrix.diagonal()[alignment.events].sum()) / 2

    def _side(self, alignment: Alignment) -> Side:
        weights = self.weights / self.weights[alignment.members].sum()
        shares = weights[alignment.owners]
        frequencies = _profile(alignment, len(self.matrix), shares).astype(np.float32)
        if self.gaps.free:
            return Side(frequencies, np.zeros((3, alignment.length)), 0.0)
        occupancy = np.bincount(alignment.columns, shares, alignment.length)
        # A new gap is charged only to the sequences that do not have one there already.
        unbroken = _has_no_gap_after(alignment)
        sites = np.bincount(alignment.columns[unbroken], shares[unbroken], alignment.length).astype(float)
        sites[-1:] = self.gaps.ends * occupancy[-1:]
        costs = np.stack([(self.gaps.open - self.gaps.extend) * occupancy, self.gaps.extend * occupancy, sites])
        return Side(frequencies, costs, self.gaps.ends * (occupancy[0] if alignment.length else 1))


def _profile(alignment: Alignment, alphabet: int, shares: np.ndarray) -> np.ndarray | sparse.csr_array:
    if alphabet > MAX_DENSE_ALPHABET:
        return alignment.counts(alphabet, shares)
    cells = alignment.columns * alphabet + alignment.events
    return np.bincount(cells, shares, alignment.length * alphabet).reshape(-1, alphabet)


def _has_no_gap_after(alignment: Alignment) -> Bool[np.ndarray, " entries"]:
    followed = np.zeros(len(alignment.events), bool)
    followed[:-1] = (np.diff(alignment.columns) == 1) & (np.diff(alignment.owners) == 0)
    return followed


def multiple_alignment(
    sequences: Sequence[Int[np.ndarray, " _T"]],
    scores: Float[np.ndarray, "sequences sequences"],
    matrix: Float[np.ndarray, "alphabet alphabet"],
    gaps: Gaps,
    rounds: int | None = None,
    progress: bool = False,
) -> Alignment:
    """Merges the sequences up their guide tree, then takes out and realigns each large branch and each sequence.

    The sequences are sorted first, so their order in the input changes nothing. By default there are up to three rounds
    of refinement, as far as they fit in 4 billion cells. Refinement takes two thirds of the time for many sequences.
    """
    lengths = np.array(list(map(len, sequences)))
    if (long := lengths > max(OUTLIER_LENGTH * np.median(lengths), COLUMNS)).any():
        # Very long sequences are merged last, or each realignment of a short one would sweep all their columns.
        parts = []
        for group in np.flatnonzero(~long), np.flatnonzero(long):
            own = [sequences[member] for member in group.tolist()]
            part = multiple_alignment(own, scores[np.ix_(group, group)], matrix, gaps, rounds, progress)
            parts.append(dataclasses.replace(part, members=group[part.members], owners=group[part.owners]))
        return Aligner(matrix, gaps, np.ones(len(sequences))).merge(parts[0], parts[1])
    tree = guide_tree(scores)
    leaves = branches(tree)
    aligner = Aligner(matrix, gaps, np.ones(len(sequences)) if gaps.free else _tree_weights(tree, leaves))
    nodes = {member: Alignment.of(member, events) for member, events in enumerate(sequences)}
    with progress_bar("Merging", len(tree), progress) as bar:
        for node, (left, right) in enumerate(tree[:, :2].astype(int), len(sequences)):
            nodes[node] = aligner.merge(nodes.pop(left), nodes.pop(right))
            bar.update()
    (alignment,) = nodes.values()
    if len(sequences) < 3:
        return alignment

    stride = math.ceil(len(sequences) / MAX_SEQUENCES_REFINED) if rounds is None else 1
    passes = [leaves[len(sequences) : -1][::-1][:MAX_BRANCHES_REFINED], leaves[: len(sequences) : stride]]
    return _refined(alignment, aligner, passes, rounds, progress)


def _refined(
    alignment: Alignment, aligner: Aligner, passes: list[list[np.ndarray]], rounds: int | None, progress: bool
) -> Alignment:
    """Refines the alignment. In each round, each pass realigns its groups in turn."""
    # With gap costs, a merge does not maximise the sum of pairs, so that sum cannot decide when to stop.
    stops_early = rounds is None and aligner.gaps.free
    if rounds is None:
        cells = alignment.length * sum(alignment.select(group)[0].length for groups in passes for group in groups)
        rounds = min(DEFAULT_ROUNDS, int(CELLS_FOR_REFINEMENT / max(cells, 1)))
    with progress_bar("Refining", rounds * sum(map(len, passes)), progress) as bar:
        for groups in passes * rounds:
            before = aligner.sum_of_pairs(alignment)
            for group in groups:
                alignment = aligner.realign(alignment, group)
                bar.update()
            if stops_early and aligner.sum_of_pairs(alignment) - before <= LEAST_GAIN * abs(before):
                groups.clear()
    return alignment


def _tree_weights(tree: np.ndarray, leaves: list[np.ndarray]) -> Float[np.ndarray, " sequences"]:
    """Returns sequence weights. Each branch's length is shared among its leaves, so near copies do not dominate."""
    heights = np.concatenate([np.zeros(len(tree) + 1), tree[:, 2]])
    weights = np.full(len(tree) + 1, 1e-3)
    for left, right, height, _ in tree:
        for child in int(left), int(right):
            weights[leaves[child]] += (height - heights[child]) / len(leaves[child])
    return weights
