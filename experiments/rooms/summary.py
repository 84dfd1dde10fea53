"""Means, intervals and rank tests of a table of trials. A capped trial counts as its cap and is never left out."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from experiments.rooms.tables import Result, Table
from experiments.tables import markdown

OURS = "align_rudder"


class Summary(NamedTuple):
    env: str
    method: str
    demos: int
    trials: int
    capped: int
    mean: float  # A lower bound if any trial is capped.
    low: float
    high: float
    median: float
    p_value: float | None  # Against Align-RUDDER.
    behind: float | None  # The chance that a trial of this takes longer than one of Align-RUDDER; a tie counts half.


def summarize(table: Table) -> list[Summary]:
    groups = {
        case: [table[job] for job in jobs]
        for case, jobs in itertools.groupby(sorted(table), lambda job: (job.env, job.method, job.demos))
    }
    summaries = []
    for (env, method, demos), results in groups.items():
        episodes, ours = np.array([result.episodes for result in results]), groups.get((env, OURS, demos))
        counts = len(results), sum(result.capped for result in results)
        test = rank_test(results, ours) if ours and method != OURS else (None, None)
        centre = float(episodes.mean()), *interval(episodes), float(np.median(episodes))
        summaries.append(Summary(env, method, demos, *counts, *centre, *test))
    return summaries


def interval(episodes: np.ndarray) -> tuple[float, float]:
    """The mean's 95% interval, by the percentile bootstrap."""
    if np.ptp(episodes) == 0:
        return float(episodes[0]), float(episodes[0])
    low, high = stats.bootstrap([episodes], np.mean, method="percentile", rng=0).confidence_interval
    return float(low), float(high)


def rank_test(theirs: Sequence[Result], ours: Sequence[Result]) -> tuple[float, float]:
    """Returns the two-sided Mann-Whitney p-value, and the probability that their trial takes longer than ours.

    All trials beyond the lowest cap count as tied.
    """
    cap = min((result.episodes for result in (*theirs, *ours) if result.capped), default=np.inf)
    a, b = ([min(result.episodes + result.capped, cap + 1) for result in side] for side in (theirs, ours))
    if len({*a, *b}) == 1:
        return 1.0, 0.5
    test = stats.mannwhitneyu(a, b)
    return float(test.pvalue), float(test.statistic / len(a) / len(b))


def overview(summaries: Sequence[Summary]) -> str:
    """Mean episodes and their intervals, with a column for each number of demonstrations."""
    cells = {
        one[:3]: f"{'≥ ' * bool(one.capped)}{one.mean:,.0f} ({one.low:,.0f} to {one.high:,.0f})" for one in summaries
    }
    counts = sorted({one.demos for one in summaries})
    cases = sorted({one[:2] for one in summaries}, key=lambda case: (not case[0].startswith("Four"), case))
    rows = ([env, f"`{method}`", *(cells.get((env, method, n), "") for n in counts)] for env, method in cases)
    return markdown(["Task", "Learner", f"{counts[0]} demonstrations", *map(str, counts[1:])], rows)


def rank_tests(summaries: Sequence[Summary]) -> str:
    rows = (
        [one.env, str(one.demos), one.method, f"{one.median:,.0f}", f"{one.behind:.0%}", f"{one.p_value:.1g}"]
        for one in sorted(summaries, key=lambda one: (one.env, one.demos))
        if one.p_value is not None
    )
    return markdown(["Task", "Demos", "Learner", "Median", "Trials slower than Align-RUDDER's", "p"], rows)
