"""Event sequences as ids, with their pairwise scores: the common start of `fit` and `align_sequences`."""

import collections
import dataclasses
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int

from align import limits
from align.dp.pairs import pair_scores
from align.dp.path import BYTES_PER_CELL
from align.dp.tuning import on_host
from align.errors import InputError, shown
from align.events.plain import in_order
from align.msa import Alignment, multiple_alignment
from align.plumbing.checks import check_count, check_type
from align.progress import progress_bar
from align.scoring import Gaps, Matrix, Prior, default_gaps, scoring_matrix


@dataclasses.dataclass(frozen=True, eq=False)
class Corpus:
    """Sequences of event ids, sorted so that no result depends on the order in which they were given."""

    alphabet: tuple[Hashable, ...]
    sequences: list[Int[np.ndarray, " _T"]]
    given_at: Int[np.ndarray, " sequences"]  # The index of each sequence in the input.
    matrix: Float[np.ndarray, "alphabet alphabet"]
    gaps: Gaps
    scores: Float[np.ndarray, "sequences sequences"]

    @classmethod
    def of(
        cls,
        episodes: Sequence[Sequence[Hashable]],
        scoring: str | Matrix,
        prior: Prior | None,
        gaps: Gaps | None,
        progress: bool,
    ) -> "Corpus":
        if not isinstance(gaps, Gaps | None):
            raise InputError(f"gaps is {shown(gaps)}; use align.Gaps(open, extend)")
        check_type("scoring", scoring, str | Matrix, "the name of a scheme or an align.Matrix")
        check_type("prior", prior, Mapping | None, "a mapping from pairs of events to weights")
        counts = collections.Counter(event for episode in episodes for event in episode)
        if not counts:
            raise InputError("there are no events to align; give at least one sequence that has some")
        lengths = [len(episode) for episode in episodes]
        limits.check_size(lengths, len(counts))
        limits.check_memory(_bytes_needed(lengths, len(counts)), "aligning these sequences")

        alphabet = in_order(counts)
        ids = {event: number for number, event in enumerate(alphabet)}
        encoded = [[ids[event] for event in episode] for episode in episodes]
        order = sorted(range(len(encoded)), key=encoded.__getitem__)
        sequences = [np.array(encoded[index], np.int32) for index in order]
        matrix = scoring_matrix(scoring, alphabet, np.array([counts[event] for event in alphabet]), prior)
        gaps = gaps or default_gaps(scoring)
        cells = (sum(lengths) ** 2 + sum(length**2 for length in lengths)) // 2
        with progress_bar("Comparing", cells, progress) as bar:
            scores = pair_scores(sequences, matrix, gaps, bar.update)
        return cls(alphabet, sequences, np.array(order), matrix, gaps, scores)

    def align(self, group: np.ndarray, refinements: int | None, progress: bool) -> Alignment:
        """Aligns a group of the sequences. The members of the result are indices into the input."""
        refinements = None if refinements is None else check_count("refinements", refinements, 0)
        sequences, scores = [self.sequences[index] for index in group], self.scores[np.ix_(group, group)]
        with on_host():
            alignment = multiple_alignment(sequences, scores, self.matrix, self.gaps, refinements, progress)
        given_at = self.given_at[group]
        return dataclasses.replace(alignment, members=np.sort(given_at), owners=given_at[alignment.owners])


def _bytes_needed(lengths: Sequence[int], distinct: int) -> float:
    """Estimates the memory for the matrix, pair scores, one sequence's scores per event, and the largest merge."""
    merge = BYTES_PER_CELL * (sum(lengths) / 2) ** 2
    return 12 * distinct**2 + 40 * len(lengths) ** 2 + 24 * max(distinct, 256) * max(lengths) + merge
