"""From demonstrations to a model: steps 2 to 5 in order.

The scoring matrix comes first (`scoring`), then the guide tree and its strategies (`guide`), an alignment of each
strategy (`msa`), its profile (`profile`), and last the scale of the rewards.
"""

import dataclasses
import inspect
from collections.abc import Hashable, Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from align import guide, profile
from align.corpus import Corpus
from align.dp.tuning import pad_to
from align.errors import InputError
from align.events.plain import as_episodes
from align.io.frames import is_frame
from align.io.reading import read
from align.limits import check_memory
from align.model import Model
from align.msa import GAP, Alignment
from align.plans.fitting import Episodes, fit_plan
from align.plans.plan import Plan
from align.plumbing.checks import check_choice, check_number
from align.returns import as_returns, successes
from align.scoring import DEFAULT_SCHEME, Gaps, Matrix, Prior

MINORITY_SHARE = 0.25


@dataclasses.dataclass(frozen=True, eq=False)
class Analysis:
    """A model and the steps that led to it, for `align.plots`. Only `model` is public."""

    model: Model
    corpus: Corpus
    tree: Float[np.ndarray, "merges 4"]
    alignments: list[Alignment]


def fit(demos: Episodes, returns: Iterable[float] | None = None, **options: Any) -> Model:
    """Learns sub-goals and a reward redistribution from successful episodes.

    Only successes are aligned. If some returns are positive, the episodes with a return of zero or less are failures.
    So are clearly worse episodes that stop before the event which ends the better ones. If that is unclear, it asks for
    `min_return`.

    A string is refused as an episode unless the scoring is one of letters. If the mean return is zero or less, progress
    is still paid, and the correction carries the costs.

    Args:
        demos: Sequences of hashable events, taken as given; or a pandas table with one event a row.
        returns: One per demonstration; 1 by default.
        **options: As for `analyze`.
    """
    for name in options:
        check_choice("option", name, list(inspect.signature(analyze).parameters))
    return analyze(demos, returns, **options).model


def analyze(
    demos: Episodes,
    returns: Iterable[float] | None = None,
    *,
    min_return: float | None = None,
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
        demos: Sequences of hashable events, taken as given; or a pandas table with one event a row.
        returns: One per demonstration; 1 by default.
        min_return: The least return of a success. By default, failures are detected from the returns and left out.
        scoring: "karlin_altschul", "inverse_frequency", "released", "blosum62" or a `Matrix`.
        prior: Weights for pairs of events, relative to a match: `{(a, b): 1}` makes two events interchangeable and
            `{(a, a): 0}` makes one irrelevant.
        gaps: What gaps cost when the demonstrations are aligned; nothing by default, except with "blosum62".
            Episodes are always scored with free gaps.
        strategies: How many groups to align separately; by default, as many as are clearly distinct.
        refinements: Rounds of realignment; by default up to 3, fewer once they gain little or for very large inputs.
        minority_share: The most that columns without a majority may be worth together, relative to those with one.
            0.25 by default; 0 pays for no detour; `math.inf` is the paper's unguarded profile.
        pay_equally_above: Pay only the sub-goals at this threshold, and each the same.
        progress: Show bars on standard error for steps that take a while.
    """
    if is_frame(demos):
        table = read(demos)
        demos, returns = (
            [one.events for one in table],
            [one.episode_return for one in table] if returns is None else returns,
        )
    given = as_episodes(demos, letters=_scores_letters(scoring))
    if returns is None and min_return is not None:
        raise InputError("min_return has no effect without returns; give them, or leave it out")
    totals = np.ones(len(given)) if returns is None else as_returns(returns, len(given))
    kept = successes(given, totals, min_return)
    episodes = [given[index] for index in kept]
    if pay_equally_above is not None:
        check_number("pay_equally_above", pay_equally_above, 0, 1)
    if pay_equally_above is not None and minority_share is not None:
        raise InputError(
            "minority_share has no effect with pay_equally_above, which rewards only shared steps; give one of them"
        )
    minority_share = check_number("minority_share", MINORITY_SHARE if minority_share is None else minority_share, 0)
    corpus = Corpus.of(episodes, scoring, prior, gaps, progress)
    corpus = dataclasses.replace(corpus, given_at=kept[corpus.given_at])
    tree = guide.guide_tree(corpus.scores)
    groups = guide.find_strategies(tree, corpus.scores, corpus.sequences, strategies)
    alignments = [corpus.align(group, refinements, progress) for group in groups]
    found = tuple(profile.describe(alignment, corpus.alphabet, corpus.matrix) for alignment in alignments)
    pssms = [
        profile.position_scores(alignment, strategy.support, corpus.matrix, minority_share)
        if pay_equally_above is None
        else profile.equal_scores(alignment, strategy.support, corpus.matrix, pay_equally_above)
        for alignment, strategy in zip(alignments, found, strict=True)
    ]
    model = Model(_stack(pssms), 1.0, corpus.alphabet, found)
    mean_return = totals[kept].mean()
    plan = _plan(episodes, [given[index] for index in np.setdiff1d(range(len(given)), kept)], mean_return)
    model = dataclasses.replace(model, scale=_scale(model, episodes, mean_return), plan=plan)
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
    corpus = Corpus.of(as_episodes(sequences, letters=True), scoring, prior, gaps, progress)
    if None in corpus.alphabet:
        raise InputError("None marks a gap in the result, so it cannot be an event; give that event a name")
    everyone = np.arange(len(corpus.sequences))
    alignment = corpus.align(everyone, refinements, progress)
    check_memory(12 * len(everyone) * alignment.length, "writing out the alignment")
    rows = (alignment.row(member).tolist() for member in range(len(everyone)))
    return [[None if event == GAP else corpus.alphabet[event] for event in row] for row in rows]


def _plan(episodes: list[list[Hashable]], failures: list[list[Hashable]], mean_return: float) -> Plan | None:
    try:
        return dataclasses.replace(fit_plan(episodes, failures), total=float(abs(mean_return) or 1))
    except InputError:  # The episodes share no step or too many steps. The profile is still useful.
        return None


def _scores_letters(scoring: str | Matrix) -> bool:
    """Whether the scores are for letters, so that a string can only be a sequence of them."""
    if isinstance(scoring, Matrix):
        return all(isinstance(event, str) and len(event) == 1 for event in scoring.events)
    return isinstance(scoring, str) and scoring == "blosum62"


def _stack(pssms: list[np.ndarray]) -> Float[jnp.ndarray, "strategies alphabet columns"]:
    alphabet, columns = len(pssms[0]), max(1, *(pssm.shape[1] for pssm in pssms))
    check_memory(12 * len(pssms) * alphabet * columns, "the model")
    return jnp.asarray(np.stack([pad_to(pssm, alphabet, columns) for pssm in pssms]))


def _scale(unscaled: Model, episodes: list[list[Hashable]], mean_return: float) -> float:
    """Returns the scale `C` at which the demonstrations' mean reward is their absolute mean return (1 if that is 0).

    For a positive mean that is the paper's `C`. A negative one, as step costs give, would penalise progress.
    """
    mean_score = np.mean([rewards[:-1].sum() for rewards in unscaled.redistribute_all(episodes, [0] * len(episodes))])
    if mean_score <= 0:
        raise InputError("the profile gives the demonstrations no positive score; check the matrix, prior or threshold")
    return float((abs(mean_return) or 1) / mean_score)
