"""From demonstrations to a model: steps 2 to 5 in order."""

import dataclasses
from collections.abc import Hashable, Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from align import guide, profile
from align.corpus import Corpus
from align.dp.tuning import pad_to
from align.errors import InputError, warn
from align.events.plain import as_episodes
from align.limits import check_memory
from align.model import Model
from align.msa import GAP, Alignment
from align.plumbing.checks import check_number
from align.redistribution import as_returns
from align.scoring import DEFAULT_SCHEME, Gaps, Matrix, Prior

MINORITY_SHARE = 0.25

Episodes = Iterable[Iterable[Hashable]]


@dataclasses.dataclass(frozen=True, eq=False)
class Analysis:
    """A model and the steps that led to it, for `align.plots`. Only `model` is public."""

    model: Model
    corpus: Corpus
    tree: Float[np.ndarray, "merges 4"]
    alignments: list[Alignment]


def fit(demos: Episodes, returns: Iterable[float] | None = None, **options: Any) -> Model:
    """Learns sub-goals and a reward redistribution from successful episodes.

    Args:
        demos: Sequences of hashable events, taken as given.
        returns: One per demonstration; 1 by default.
        **options: As for `analyze`.
    """
    return analyze(demos, returns, **options).model


def analyze(
    demos: Episodes,
    returns: Iterable[float] | None = None,
    *,
    scoring: str | Matrix = DEFAULT_SCHEME,
    prior: Prior | None = None,
    gaps: Gaps | None = None,
    strategies: int | None = None,
    refinements: int | None = None,
    minority_share: float | None = None,
    pay_equally_above: float | None = None,
    progress: bool = True,
) -> Analysis:
    """`fit`, keeping what `align.plots` draws.

    Args:
        demos: Sequences of hashable events, taken as given.
        returns: One per demonstration; 1 by default.
        scoring: "karlin_altschul", "inverse_frequency", "released", "blosum62" or a `Matrix`.
        prior: Weights for pairs of events, relative to a match: `{(a, b): 1}` makes two events interchangeable and
            `{(a, a): 0}` makes one irrelevant.
        gaps: What gaps cost when the demonstrations are aligned; nothing by default, except with "blosum62".
            Episodes are always scored with free gaps.
        strategies: How many groups to align apart; by default, as many as stand clearly apart.
        refinements: Rounds of realignment; by default up to 3, fewer once they gain little or for very large inputs.
        minority_share: The most that columns without a majority may be worth together, relative to those with one.
            0.25 by default; 0 pays for no detour; `math.inf` is the paper's unguarded profile.
        pay_equally_above: Pay only the sub-goals at this threshold, and each the same.
        progress: Show bars on standard error for steps that take a while.
    """
    episodes = as_episodes(demos)
    mean_return = 1.0 if returns is None else float(as_returns(returns, len(episodes)).mean())
    profile.check_threshold(pay_equally_above or 0)
    if pay_equally_above is not None and minority_share is not None:
        raise InputError("minority_share does nothing with pay_equally_above, which pays no detour; give one of them")
    minority_share = check_number("minority_share", MINORITY_SHARE if minority_share is None else minority_share, 0)
    corpus = Corpus.of(episodes, scoring, prior, gaps, progress)
    tree = guide.guide_tree(corpus.scores)
    groups = guide.find_strategies(tree, corpus.scores, strategies)
    alignments = [corpus.align(group, refinements, progress) for group in groups]
    found = tuple(profile.describe(alignment, corpus.alphabet, corpus.matrix) for alignment in alignments)
    pssms = [
        profile.position_scores(alignment, strategy.support, corpus.matrix, minority_share)
        if pay_equally_above is None
        else profile.equal_scores(alignment, strategy.support, corpus.matrix, pay_equally_above)
        for alignment, strategy in zip(alignments, found, strict=True)
    ]
    model = Model(_stack(pssms), 1.0, corpus.alphabet, found)
    model = dataclasses.replace(model, scale=_scale(model, episodes, mean_return))
    return Analysis(model, corpus, tree, alignments)


def align_sequences(
    sequences: Episodes,
    *,
    scoring: str | Matrix = DEFAULT_SCHEME,
    prior: Prior | None = None,
    gaps: Gaps | None = None,
    refinements: int | None = None,
    progress: bool = True,
) -> list[list[Hashable | None]]:
    """One multiple alignment of all the sequences: a row for each, with `None` in its gaps. Options as for `fit`."""
    corpus = Corpus.of(as_episodes(sequences), scoring, prior, gaps, progress)
    if None in corpus.alphabet:
        raise InputError("None marks a gap in the result, so it cannot be an event; give that event a name")
    everyone = np.arange(len(corpus.sequences))
    alignment = corpus.align(everyone, refinements, progress)
    check_memory(12 * len(everyone) * alignment.length, "writing out the alignment")
    rows = (alignment.row(member).tolist() for member in range(len(everyone)))
    return [[None if event == GAP else corpus.alphabet[event] for event in row] for row in rows]


def _stack(pssms: list[np.ndarray]) -> Float[jnp.ndarray, "strategies alphabet columns"]:
    alphabet, columns = len(pssms[0]), max(1, *(pssm.shape[1] for pssm in pssms))
    check_memory(12 * len(pssms) * alphabet * columns, "the model")
    return jnp.asarray(np.stack([pad_to(pssm, alphabet, columns) for pssm in pssms]))


def _scale(unscaled: Model, episodes: list[list[Hashable]], mean_return: float) -> float:
    """The `C` under which the correction averages zero over the demonstrations."""
    mean_score = np.mean([rewards[:-1].sum() for rewards in unscaled.redistribute_all(episodes, [0] * len(episodes))])
    if mean_score <= 0:
        raise InputError(
            "no column of the profile scores, so nothing can be paid; check the matrix, prior or threshold"
        )
    if mean_return <= 0:
        effect = "earns nothing" if mean_return == 0 else "is penalised"
        warn(f"the mean return is {mean_return:g}, so progress {effect}; shift the returns to make success positive")
    return float(mean_return / mean_score)
