"""Which steps come before which."""

import collections
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int

from align.plans.route import Route, closure, direct_edges
from align.plans.variants import Variants

MAY_REVERSE = 0.05  # The share of demonstrations that may reverse an ordered pair.
ODD = 0.2  # A demonstration that reverses more than this share of the usual pairs is set aside,
MAX_ODD = 0.2  # unless more than this share of them do.

Edges = tuple[tuple[int, int], ...]
Times = Float[np.ndarray, "variants steps"]


def route_of(demos: Variants, needed: Mapping[Hashable, int]) -> Route:
    """Returns the route that orders each pair of steps which the demonstrations almost never reverse."""
    steps = [event for event, times in needed.items() for _ in range(times)]
    first, last = spans(demos, steps)
    weights = demos.weights * ~_outliers(first, last, demos.weights)
    reversals, at_first = _reversals(first, last, weights), _reversals(first, first, weights)
    ordered = reversals <= MAY_REVERSE * (at_first + at_first.T)
    ordered &= (reversals < reversals.T) | ((reversals == reversals.T) & (at_first < at_first.T))
    places = _sorted(ordered, (at_first > at_first.T).sum(axis=1))
    edges = direct_edges(closure(np.triu(ordered[np.ix_(places, places)], 1)))
    events = tuple(steps[place] for place in places)
    return Route(events, _without_chance_edges(edges, first[:, places], events), demos.episodes)


def spans(demos: Variants, steps: Sequence[Hashable]) -> tuple[Times, Times]:
    """Each step's earliest and latest time, or NaN. An event's k-th place in `steps` is its k-th occurrence."""
    needed = collections.Counter(steps)
    numbered = [(event, steps[:place].count(event)) for place, event in enumerate(steps)]
    first, last = np.full((2, len(demos.weights), len(steps)), np.nan, np.float32)
    for row, times in enumerate(demos.times):
        for column, (event, number) in enumerate(numbered):
            # Of an event that was done more often than needed, any occurrence in this span may be the step.
            if number < len(own := times.get(event, [])):
                first[row, column], last[row, column] = own[number], own[number + max(0, len(own) - needed[event])]
    return first, last


def _without_chance_edges(edges: Edges, first: Times, events: Sequence[Hashable]) -> Edges:
    """Drops edges between parallel branches, where one step always comes first only because its branch is shorter.

    Such steps are never adjacent in a demonstration. An edge is dropped only if its first step keeps another successor
    and its second step keeps another predecessor.
    """
    ranks = np.where(np.isnan(first), np.nan, first.argsort(axis=1).argsort(axis=1))
    gaps = {(i, j): np.abs(ranks[:, j] - ranks[:, i]) for i, j in edges if events[i] != events[j]}
    gaps = {edge: own[~np.isnan(own)] for edge, own in gaps.items()}
    distant = [edge for edge, own in gaps.items() if len(own) and own.min() > 1]
    kept = list(edges)
    for i, j in sorted(distant, key=lambda edge: (-gaps[edge].min(), -gaps[edge].mean())):
        if sum(start == i for start, _ in kept) > 1 and sum(end == j for _, end in kept) > 1:
            kept.remove((i, j))
    return tuple(kept)


def _reversals(first: Times, last: Times, weights: Int[np.ndarray, " variants"]) -> Int[np.ndarray, "steps steps"]:
    """In how many episodes step `i` cannot have come before step `j`."""
    return np.stack([weights @ (column[:, None] > last) for column in first.T])


def _outliers(first: Times, last: Times, weights: Int[np.ndarray, " variants"]) -> np.ndarray:
    most = MAX_ODD * weights.sum()
    reversals = _reversals(first, last, weights)
    usual = (reversals <= most) & (reversals < reversals.T)
    own = sum(((column[:, None] > last) & row).sum(axis=1) for column, row in zip(first.T, usual, strict=True))
    # One swap never makes a demonstration an outlier: it may be the only sign that two steps can come in any order.
    odd = np.asarray(own > max(ODD * usual.sum(), 2))
    return odd & (weights @ odd <= most)


def _sorted(ordered: np.ndarray, usual_place: np.ndarray) -> list[int]:
    """Returns a topological order, with ties in their usual order. A cycle is cut where it breaks the fewest pairs."""
    waiting, places = ordered.sum(axis=0).astype(float), []
    for _ in range(len(ordered)):
        places.append(int(np.lexsort([usual_place, waiting])[0]))
        waiting -= ordered[places[-1]]
        waiting[places[-1]] = np.inf
    return places
