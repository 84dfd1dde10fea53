"""Which events are needed, and how often."""

from collections.abc import Hashable

import numpy as np
from jaxtyping import Bool, Float

from align.events.plain import in_order
from align.plans import order
from align.plans.route import Route
from align.plans.variants import Variants

MAY_LACK = 0.2  # The share of demonstrations that may lack a step,
STEADY = 2 / 3  # if this share of the others have it just so often. A frequent stray event varies in number.
ALWAYS_MAY_LACK = 0.05
ODD = 1 / 3  # A demonstration that lacks more than this share of the usual events is set aside.
TELLING_LACK = 0.1  # An event tells success from failure if failures lack it this much more often,
TELLING_RATE = 0.75  # and, where its number varies, have it at under this share of the successes' rate.


def usual(demos: Variants) -> tuple[Hashable, ...]:
    """The events that few demonstrations lack."""
    total = demos.episodes
    return in_order(event for event, count in demos.support.items() if total - count <= MAY_LACK * total)


def without_odd(demos: Variants) -> Variants:
    events = usual(demos)
    odd = (demos.counts(events) == 0).sum(axis=1) > ODD * len(events)
    return demos.where(~odd) if demos.weights @ odd <= MAY_LACK * demos.episodes else demos


def needed(demos: Variants) -> dict[Hashable, int]:
    """How many times each event is needed, for those that are."""
    total, events = demos.episodes, usual(demos)
    found = {}
    for event, counts in zip(events, demos.counts(events).T, strict=True):
        exactly = np.bincount(counts, demos.weights)
        fewer = np.cumsum(exactly) - exactly
        steady = (fewer <= MAY_LACK * total) & (exactly >= STEADY * (total - fewer))
        if times := int(np.flatnonzero(steady | (fewer <= ALWAYS_MAY_LACK * total)).max()):
            found[event] = times
    return found


def chatter(route: Route, demos: Variants, failures: Variants) -> set[Hashable]:
    """Returns the route's events that are noise: they neither predict success nor have a fixed place in the order."""
    if not failures.episodes:
        return set()
    events = list(dict.fromkeys(route.steps))
    needed = np.array([route.steps.count(event) for event in events])
    good, bad = demos.counts(events), failures.counts(events)
    commonest = np.array([np.bincount(counts, demos.weights).argmax() for counts in good.T])
    steady = demos.weights @ (good == commonest[None]) >= STEADY * demos.episodes
    if not steady.any():
        return set()

    tells = _mean(failures, bad >= needed[None]) < _mean(demos, good >= needed[None]) - TELLING_LACK
    # A failure that stops early has less time for noise, so an event whose count varies must also have a lower rate.
    reached, whole = _mean(failures, bad[:, steady]).sum(), _mean(demos, good[:, steady]).sum()
    # This counts the gaps between steps, where noise occurs.
    progress = (reached - 1) / (whole - 1) if whole > 1 else 1
    mean = _mean(failures, bad)
    at_most = mean + 2 * np.sqrt(_mean(failures, (bad - mean[None]) ** 2) / failures.episodes)  # Two standard errors.
    tells &= steady | (at_most < TELLING_RATE * progress * _mean(demos, good))

    landmarks = np.array([steady[events.index(step)] for step in route.steps])
    when = order.spans(demos, route.steps)[0]
    found = set()
    for index in np.flatnonzero(~tells):
        others = landmarks & np.array([step != events[index] for step in route.steps])
        crossed = others & _crossed(events[index], when, demos)
        if steady[index]:  # It may be a parallel step, unless it occurs throughout an ordered process.
            roams = crossed[others][:-1].all() and route.before[np.ix_(crossed, crossed)].any()
        else:  # Noise may stay between the first and last steps. A real step is only sometimes repeated.
            roams = crossed.sum() >= max((others.sum() - 2) / 2, 2 if commonest[index] == needed[index] else 1)
        if roams:
            found.add(events[index])
    return found


def _crossed(event: Hashable, when: Float[np.ndarray, "variants steps"], demos: Variants) -> Bool[np.ndarray, " steps"]:
    """Returns, for each step (whose times are `when`), whether the event occurs both before and after it."""
    first, last = (np.array([[times.get(event, [np.nan])[end]] for times in demos.times]) for end in (0, -1))
    return np.minimum(_mean(demos, first < when), _mean(demos, last > when)) > order.MAY_REVERSE


def _mean(episodes: Variants, values: np.ndarray) -> np.ndarray:
    return np.average(values, axis=0, weights=episodes.weights)
