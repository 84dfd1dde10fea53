"""Step 2: the scores for aligning one event with another, and the costs of gaps."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
from jaxtyping import Float

from align.blosum import BLOSUM62
from align.errors import InputError, shown
from align.events.plain import as_events, check_array
from align.plumbing.checks import check_number

MAX_SCORE = 1e9  # Sums of scores must stay far inside float32.

Prior = Mapping[tuple[Hashable, Hashable], float]


@dataclasses.dataclass(frozen=True)
class Gaps:
    """A gap of `k` positions costs `open + (k - 1) * extend`.

    At either end of a sequence, the part of `open` that exceeds `extend` is scaled by `ends`.
    """

    open: float = 0.0
    extend: float = 0.0
    ends: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(name, value)
        if self.ends != 1 and self.open == self.extend:
            raise InputError("ends has no effect unless open exceeds extend; leave it out")
        if not (0 <= self.extend <= self.open <= MAX_SCORE and 0 <= self.ends <= 1):
            raise InputError(f"gap costs need 0 <= extend <= open <= {MAX_SCORE:g} and 0 <= ends <= 1, but got {self}")

    @property
    def free(self) -> bool:
        return self.open == 0


@dataclasses.dataclass(frozen=True, eq=False)
class Matrix:
    """Your own scores: `scores[i][j]` for aligning `events[i]` with `events[j]`."""

    events: Sequence[Hashable]
    scores: Float[np.ndarray, "events events"]

    def __post_init__(self) -> None:
        object.__setattr__(self, "events", as_events(self.events))
        scores, size = check_array("scores", self.scores), len(self.events)
        object.__setattr__(self, "scores", scores)
        if scores.shape != (size, size) or len(set(self.events)) != size:
            raise InputError(f"a matrix needs one row and column per distinct event: {size} events, {scores.shape}")
        for problem, cells in {
            f"is not a number within +-{MAX_SCORE:g}": ~(np.abs(scores) <= MAX_SCORE),
            "differs from its mirror image; make the matrix symmetric": ~np.isclose(scores, scores.T),
        }.items():
            for i, j in np.argwhere(cells)[:1]:
                raise InputError(f"the score of {shown(self.events[i])} with {shown(self.events[j])} {problem}")

    def select(self, alphabet: Sequence[Hashable]) -> Float[np.ndarray, "alphabet alphabet"]:
        index = {event: position for position, event in enumerate(self.events)}
        if missing := [event for event in alphabet if event not in index]:
            raise InputError(f"the scoring matrix lacks {shown(missing)}; add a row and a column for each")
        positions = [index[event] for event in alphabet]
        return self.scores[np.ix_(positions, positions)].astype(np.float32)


def karlin_altschul(p: Float[np.ndarray, " alphabet"]) -> Float[np.ndarray, "alphabet alphabet"]:
    """`ln(q_ij / (p_i p_j))` with `q_ii = p_i - epsilon` and `q_ij = epsilon / (n - 1)`."""
    epsilon = p.min() ** 2 / 10  # Small enough that every match is positive and every mismatch negative.
    log_p = np.log(p).astype(np.float32)
    scores = np.float32(math.log(epsilon / (len(p) - 1))) - (log_p[:, None] + log_p[None, :])
    np.fill_diagonal(scores, np.log((p - epsilon) / p**2))
    return scores


def inverse_frequency(p: Float[np.ndarray, " alphabet"]) -> Float[np.ndarray, "alphabet alphabet"]:
    """`1 / p_i` for a match, scaled so that the commonest event scores 1, and -1 for a mismatch."""
    return _on_diagonal(p.max() / p)


def released(p: Float[np.ndarray, " alphabet"]) -> Float[np.ndarray, "alphabet alphabet"]:
    """The scores in the authors' code: `-0.2 ln p_i` for a match and -1 for a mismatch."""
    return _on_diagonal(-0.2 * np.log(p))


def _on_diagonal(matches: np.ndarray) -> np.ndarray:
    scores = np.full((len(matches), len(matches)), -1, np.float32)
    np.fill_diagonal(scores, matches)
    return scores


SCHEMES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    scheme.__name__: scheme for scheme in (karlin_altschul, inverse_frequency, released)
}
DEFAULT_SCHEME = "karlin_altschul"
BLOSUM62_GAPS = Gaps(open=11, extend=1, ends=0.5)


def blosum62() -> Matrix:
    """BLOSUM62, with the rare letters U, O and J scored as C, K and X."""
    rows = [line.split() for line in BLOSUM62.splitlines()]
    letters = [row[0] for row in rows]
    picks = [letters.index(letter) for letter in (*letters, "C", "K", "X")]
    return Matrix([*letters, "U", "O", "J"], np.array([row[1:] for row in rows], float)[np.ix_(picks, picks)])


def default_gaps(scoring: str | Matrix) -> Gaps:
    return BLOSUM62_GAPS if scoring == "blosum62" else Gaps()


def scoring_matrix(
    scoring: str | Matrix, alphabet: Sequence[Hashable], counts: np.ndarray, prior: Prior | None = None
) -> Float[np.ndarray, "alphabet alphabet"]:
    """The scores among the events of `alphabet`, which occur `counts` times in the demonstrations."""
    if scoring == "blosum62":
        scoring = blosum62()
    if isinstance(scoring, Matrix):
        scores = scoring.select(alphabet)
    elif not isinstance(scoring, str) or scoring not in SCHEMES:
        raise InputError(f"unknown scoring {shown(scoring)}; use {', '.join(SCHEMES)}, blosum62 or an align.Matrix")
    elif len(alphabet) == 1:
        # The schemes score an event of probability 1 as 0, so no reward could be paid.
        scores = np.ones((1, 1), np.float32)
    else:
        scores = SCHEMES[scoring](counts / counts.sum())
    return _with_prior(scores, alphabet, prior or {})


def _with_prior(scores: np.ndarray, alphabet: Sequence[Hashable], prior: Prior) -> np.ndarray:
    """Sets each named pair to its weight times the lower of its two match scores."""
    index = {event: position for position, event in enumerate(alphabet)}
    matches = scores.diagonal().copy()
    for pair, weight in prior.items():
        if not (isinstance(pair, tuple) and len(pair) == 2 and all(event in index for event in pair)):
            raise InputError(f"the prior names {shown(pair)}; name pairs of events that occur in the demonstrations")
        check_number(f"the prior's weight for {shown(pair)}", weight, -1000, 1000)
        i, j = index[pair[0]], index[pair[1]]
        scores[i, j] = scores[j, i] = weight * min(matches[i], matches[j])
    return scores
