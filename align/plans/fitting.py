"""From demonstrations to a plan."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence

from align.errors import InputError, shown, warn
from align.events.plain import as_episodes, as_events, as_list, in_order, spelling
from align.io.frames import is_frame
from align.io.reading import read
from align.plans import order, steps, strategies, undoing
from align.plans.plan import Plan
from align.plans.route import Route
from align.plans.variants import Variants
from align.plumbing.checks import check_type

MAX_STEPS = 1_000

Episodes = Iterable[Iterable[Hashable]]


def fit_plan(
    demos: Episodes,
    failures: Episodes = (),
    undoes: Mapping[Hashable, Hashable] | None = None,
    *,
    find_undoes: bool = True,
) -> Plan:
    """Learns which steps are needed, how often, in what order, and which events undo them.

    Args:
        demos: Successful episodes, as sequences of hashable events; or a pandas table with one event a row.
        failures: Episodes that failed. A step that they all have is taken for a habit, and left out with a warning.
        undoes: For each undoing event, the step that it undoes. They join those found in the demonstrations.
        find_undoes: If false, no event undoes a step but those in `undoes`.
    """
    check_type("undoes", undoes, Mapping | None, "a mapping from an event to the step that it undoes")
    check_type("find_undoes", find_undoes, bool, "True or False")
    good = as_episodes(_listed(demos, "demonstrations"))
    bad = as_episodes(listed, "failures") if (listed := _listed(failures, "failures")) else []
    seen = in_order(itertools.chain(*good))
    given, variants = _known_undoes(undoes or {}, seen), Variants.of(good)

    found = undoing.from_recurrence(variants) if find_undoes else {}
    found = {event: step for event, step in found.items() if event not in given.values() and step not in given} | given
    variants = Variants.of(undoing.cancelled(events, found) for events in good) if found else variants
    failed = Variants.of(undoing.cancelled(events, found) for events in bad)
    routes = [route for group in strategies.split(variants) if (route := _route(group, failed))]
    if not routes:
        raise InputError("the demonstrations share no step; give successes of one task, and name like events alike")

    needed = in_order(step for route in routes for step in route.steps)
    named = undoing.from_names(needed) if find_undoes else {}
    found = {event: step for event, step in (named | found).items() if step in needed}
    # Undoing events that no demonstration has come last, so that the others have the ids that a model gives them.
    alphabet = tuple(dict.fromkeys([*seen, *in_order(found)]))
    return Plan(tuple(routes), alphabet, tuple((event, found[event]) for event in in_order(found)))


def _listed(episodes: Episodes, what: str) -> list[Iterable[Hashable]]:
    return [one.events for one in read(episodes)] if is_frame(episodes) else as_list(episodes, what)


def _known_undoes(undoes: Mapping[Hashable, Hashable], seen: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """`undoes` in the demonstrations' own spelling."""
    known = {spelling(event): event for event in seen} if undoes else {}
    events, undone = ([known.get(spelling(one), one) for one in as_events(list(s))] for s in (undoes, undoes.values()))
    for step in undone:
        if step not in seen:
            raise InputError(f"undoes names the step {shown(step)}, which no demonstration has; give {{event: step}}")
        if step in events:
            raise InputError(f"undoes has {shown(step)} both as a step and as an undoing event; choose one")
    return dict(zip(events, undone, strict=True))


def _route(demos: Variants, failures: Variants) -> Route | None:
    demos = steps.without_odd(demos)
    if not (needed := steps.needed(demos)):
        return None
    if (count := sum(needed.values())) > MAX_STEPS:
        raise InputError(f"{count:,} steps is over the limit of {MAX_STEPS:,}; collapse repeats or drop routine events")
    route = order.route_of(demos, needed)
    is_habit = steps.habits(route, failures)
    # Of an event that is needed three times, the first is no habit merely because every failure got that far.
    kept = {step for step, habit in zip(route.steps, is_habit, strict=True) if not habit}
    if kept == set(needed):
        return route
    warn(f"left out {shown([one for one in needed if one not in kept], 200)} as habits: the failures have them too")
    return order.route_of(demos, {one: needed[one] for one in needed if one in kept})
