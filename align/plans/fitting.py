"""From demonstrations to a plan."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from align import limits
from align.errors import InputError, shown
from align.events.plain import as_episodes, as_events, as_list, in_order, spelling
from align.io.frames import is_frame
from align.io.reading import read
from align.plans import order, steps, strategies, undoing
from align.plans.plan import Plan
from align.plans.route import Route
from align.plans.variants import Variants
from align.plumbing.checks import check_type
from align.returns import successes

MAX_STEPS = 1_000

Episodes = Iterable[Iterable[Hashable]]
Sequences = list[list[Hashable]]


def fit_plan(
    demos: Episodes,
    failures: Episodes = (),
    undoes: Mapping[Hashable, Hashable] | None = None,
    *,
    find_undoes: bool = True,
    min_return: float | None = None,
) -> Plan:
    """Learns which steps are needed, how often, in what order, and which events undo them.

    - An event's k-th occurrence is a step if 95% of the demonstrations have it. 80% are enough if two thirds of those
      have the event exactly k times.
    - One step comes before another if at most 5% of the demonstrations reverse them. Few demonstrations therefore show
      more order than there is.
    - Up to a fifth of the demonstrations are set aside if they are very unlike the rest.
    - Two groups are separate strategies if each has steps that the other lacks. A group needs two demonstrations, and a
      tenth of all.
    - An event undoes a step if the step is done again each time that the event interrupts it, or if it is the opposite
      change, as "-key" is of "+key". After the next step it undoes nothing in `check`, unless the demonstrations
      repeat the step even then.

    Args:
        demos: Successful episodes, as sequences of hashable events; or a pandas table with one event a row, whose
            returns tell its successes from its failures.
        failures: Episodes that failed. An event is not a step if they have it as often and it has no fixed position.
        undoes: For each undoing event, the step that it undoes. They join those found in the demonstrations.
        find_undoes: If false, no event undoes a step but those in `undoes`.
        min_return: The least return of a success in a table; found by default.
    """
    check_type("undoes", undoes, Mapping | None, "a mapping from an event to the step that it undoes")
    check_type("find_undoes", find_undoes, bool, "True or False")
    good, bad = _outcomes(demos, failures, min_return)
    limits.check_log_size([len(events) for events in (*good, *bad)])
    seen = in_order(itertools.chain(*good))
    given, variants = _known_undoes(undoes or {}, seen), Variants.of(good)
    _check_steps(len(steps.usual(variants)))

    found = undoing.from_recurrence(variants) if find_undoes else {}
    found = {event: step for event, step in found.items() if event not in given.values() and step not in given}
    routes = _routes(variants, bad, found | given)
    if refuted := undoing.refuted(found, routes, variants):
        found = {event: step for event, step in found.items() if event not in refuted}
        routes = _routes(variants, bad, found | given)

    needed = in_order(step for route in routes for step in route.steps)
    named = undoing.from_names(needed) if find_undoes else {}
    for event in undoing.refuted(named, routes, variants):
        del named[event]
    found = {event: step for event, step in (named | found | given).items() if step in needed}
    # Undoing events that no demonstration has come last, so that the others have the ids that a model gives them.
    alphabet = tuple(dict.fromkeys([*seen, *in_order(found)]))
    found = {event: found[event] for event in in_order(found)}
    return Plan(tuple(routes), alphabet, tuple(found.items()), undoing_late=undoing.late(found, routes, variants))


def _outcomes(demos: Episodes, failures: Episodes, min_return: float | None) -> tuple[Sequences, Sequences]:
    """The successes and the failures."""
    listed = [one.events for one in read(failures)] if is_frame(failures) else as_list(failures, "failures")
    bad = as_episodes(listed, "failures") if listed else []
    if not is_frame(demos):
        if min_return is not None:
            raise InputError("min_return has no effect without a table's returns; give one, or leave it out")
        return as_episodes(as_list(demos, "demonstrations")), bad
    table = read(demos)
    episodes = as_episodes([one.events for one in table])
    won = set(successes(episodes, np.array([one.episode_return for one in table]), min_return).tolist())
    lost = [events for index, events in enumerate(episodes) if index not in won]
    return [episodes[index] for index in sorted(won)], bad + lost


def _known_undoes(undoes: Mapping[Hashable, Hashable], seen: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """Returns `undoes` with its events spelled as in the demonstrations."""
    known = {spelling(event): event for event in seen} if undoes else {}
    events, undone = ([known.get(spelling(one), one) for one in as_events(list(s))] for s in (undoes, undoes.values()))
    for step in undone:
        if step not in seen:
            raise InputError(f"undoes names the step {shown(step)}, which no demonstration has; give {{event: step}}")
        if step in events:
            raise InputError(f"undoes has {shown(step)} both as a step and as an undoing event; choose one")
    return dict(zip(events, undone, strict=True))


def _routes(demos: Variants, failures: Sequences, undoes: Mapping[Hashable, Hashable]) -> list[Route]:
    if undoes:
        weighted = zip(demos.sequences, demos.weights.tolist(), strict=True)
        demos = Variants.of(own for events, weight in weighted for own in [undoing.cancelled(events, undoes)] * weight)
        failures = [undoing.cancelled(events, undoes) for events in failures]
    failed = Variants.of(failures)
    if not (routes := [route for group in strategies.split(demos) if (route := _route(group, failed))]):
        raise InputError(
            "the demonstrations share no step; give successes of one task, and use one name for each kind of event"
        )
    return routes


def _route(demos: Variants, failures: Variants) -> Route | None:
    demos = steps.without_odd(demos)
    if not (needed := steps.needed(demos)):
        return None
    _check_steps(sum(needed.values()))
    route = order.route_of(demos, needed)
    if chatter := steps.chatter(route, demos, failures):
        return order.route_of(demos, {event: times for event, times in needed.items() if event not in chatter})
    return route


def _check_steps(count: int) -> None:
    if count > MAX_STEPS:
        raise InputError(f"{count:,} steps is over the limit of {MAX_STEPS:,}; collapse repeats or drop routine events")
