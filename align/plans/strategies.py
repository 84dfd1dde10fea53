"""Splits demonstrations into strategies: groups that each have steps which the other lacks."""

import math

import numpy as np

from align.events.plain import in_order
from align.plans.variants import Variants

MIN_SHARE = 0.1  # A group with less than this share of all demonstrations is not a strategy.
EXCLUSIVE = 0.9  # A group's own step is in this share of it, and absent from this share of the rest.
MAX_CHANCE = 0.02


def split(demos: Variants, least: float | None = None) -> list[Variants]:
    """The groups, largest first."""
    total = demos.episodes
    least = max(2, MIN_SHARE * total) if least is None else least
    events = in_order(event for event, count in demos.support.items() if count >= EXCLUSIVE * least)
    has = demos.counts(events) > 0
    support = demos.weights @ has
    varying, shared = int((support < total).sum()), int((support == total).sum())
    best, most = None, 0
    for group in np.unique(has[:, (support >= least) & (support <= total - least)].T, axis=0):
        size, inside = int(demos.weights @ group), (demos.weights * group) @ has
        ours, theirs = inside / size, (support - inside) / (total - size)
        own = [int(((a >= EXCLUSIVE) & (1 - b >= EXCLUSIVE)).sum()) for a, b in [(ours, theirs), (theirs, ours)]]
        # Among few demonstrations, some stray events fall on the two sides of a split by chance.
        log_chance = _log_choose(varying, sum(own)) + (sum(own) - 1) * (math.log(2) - _log_choose(total, size))
        is_plain = min(own) >= 2 and (sum(own) == varying or sum(own) > max(shared, varying / 2))
        if min(own) and (log_chance < math.log(MAX_CHANCE) or is_plain or not shared) and sum(own) > most:
            best, most = group, sum(own)
    if best is None:
        return [demos]
    groups = [*split(demos.where(best), least), *split(demos.where(~best), least)]
    return sorted(groups, key=lambda group: -group.episodes)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
