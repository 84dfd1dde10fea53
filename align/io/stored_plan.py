"""A plan as versioned JSON, in a file of its own or inside a model's."""

from typing import Any

import numpy as np

from align.events import EventDefinition
from align.io.stored_events import definition_from_json, definition_to_json
from align.io.values import event_from_json, event_to_json, finite, require
from align.plans.route import Route
from align.plumbing.documents import Format

FORMAT = Format("align-rudder-plan", 1, "a plan", "write one with `align-rudder plan`")


def to_json(plan: Any) -> dict[str, Any]:
    return {
        "strategies": [
            {"steps": event_to_json(route.steps), "edges": route.edges, "demonstrations": route.demonstrations}
            for route in plan.strategies
        ],
        "alphabet": event_to_json(plan.alphabet),
        "undoes": event_to_json(plan.undoing),
        "undoes_late": event_to_json(plan.undoing_late),
        "total": plan.total,
        "counts_early": plan.counts_early,
        **definition_to_json(plan.definition),
    }


def from_json(document: dict[str, Any]) -> tuple[tuple[Route, ...], tuple, tuple, float, bool, EventDefinition, tuple]:
    """The fields of `align.Plan`, in its order."""
    alphabet = tuple(map(event_from_json, document["alphabet"]))
    routes = tuple(map(_route, document["strategies"]))
    undoing = tuple((event_from_json(event), event_from_json(step)) for event, step in document["undoes"])
    used = set().union(*undoing, *(route.steps for route in routes))
    require(bool(routes) and len(set(alphabet)) == len(alphabet), "no strategy, or a repeated event")
    require(used <= set(alphabet), "a step or an undoing event is not in the alphabet")
    total = float(finite(document["total"], np.float64))
    late = tuple(map(event_from_json, document.get("undoes_late", ())))
    return routes, alphabet, undoing, total, bool(document["counts_early"]), definition_from_json(document), late


def _route(stored: dict[str, Any]) -> Route:
    steps, edges = tuple(map(event_from_json, stored["steps"])), tuple((i, j) for i, j in stored["edges"])
    forward = all(type(i) is type(j) is int and 0 <= i < j < len(steps) for i, j in edges)
    require(bool(steps) and forward, "no steps, or an edge that does not lead from a step to a later one")
    return Route(steps, edges, int(stored["demonstrations"]))
