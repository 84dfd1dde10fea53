"""Which events are needed, and how often."""

from collections.abc import Hashable

import numpy as np
from jaxtyping import Bool

from align.events.plain import in_order
from align.plans.route import Route
from align.plans.variants import Variants

MAY_LACK = 0.2  # The share of demonstrations that may lack a step,
STEADY = 2 / 3  # if this share of the others have it just so often. A frequent stray event varies in number.
ALWAYS_MAY_LACK = 0.05
ODD = 1 / 3  # A demonstration that lacks more than this share of the usual events is set aside.


def without_odd(demos: Variants) -> Variants:
    usual = [event for event, count in demos.support.items() if demos.episodes - count <= MAY_LACK * demos.episodes]
    odd = (demos.counts(usual) == 0).sum(axis=1) > ODD * len(usual)
    return demos.where(~odd) if demos.weights @ odd <= MAY_LACK * demos.episodes else demos


def needed(demos: Variants) -> dict[Hashable, int]:
    """How many times each event is needed, for those that are."""
    total = demos.episodes
    events = in_order(event for event, count in demos.support.items() if total - count <= MAY_LACK * total)
    found = {}
    for event, counts in zip(events, demos.counts(events).T, strict=True):
        exactly = np.bincount(counts, demos.weights)
        fewer = np.cumsum(exactly) - exactly
        steady = (fewer <= MAY_LACK * total) & (exactly >= STEADY * (total - fewer))
        if times := int(np.flatnonzero(steady | (fewer <= ALWAYS_MAY_LACK * total)).max()):
            found[event] = times
    return found


def habits(route: Route, failures: Variants) -> Bool[np.ndarray, " steps"]:
    """The steps that no failure lacks, so that none can be blamed on them.

    A failure that lacks only last steps tells nothing. Nor do failures that merely stop short tell against the steps
    that everything else waits for.
    """
    has = failures.counts(route.steps) >= route.occurrences[None]
    is_last = ~route.before.any(axis=1)
    has = has[~has[:, ~is_last].all(axis=1)]
    if not len(has):
        return np.zeros(len(route.steps), bool)
    skipped = (~has & (has @ route.before.T)).any()
    floats = (route.before | route.before.T).sum(axis=1) < len(route.steps) - 1
    return has.all(axis=0) & (skipped | floats) & ~(is_last & ~floats)
