"""The model as versioned JSON. Every format that was ever written must stay readable."""

import os
from collections.abc import Hashable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from align.events import EventDefinition
from align.io import stored_plan
from align.io.stored_events import definition_from_json, definition_to_json
from align.io.values import event_from_json, event_to_json, finite, require
from align.limits import check_memory
from align.plans.plan import Plan
from align.plumbing.documents import Format, reading
from align.profile import Strategy

FORMAT = Format("align-rudder-model", 1, "an alignment model", "write one with `align-rudder fit`")


class Fields(NamedTuple):
    """The fields of `align.Model`, in the same order."""

    pssms: Float[Array, "strategies alphabet columns"]
    scale: float
    alphabet: tuple[Hashable, ...]
    strategies: tuple[Strategy, ...]
    definition: EventDefinition
    plan: Plan | None


def write(model: Fields, path: str | os.PathLike[str]) -> None:
    """Writes the model; an existing file is replaced only once the new one is whole."""
    FORMAT.write(path, to_json(model))


def to_json(model: Any) -> dict[str, Any]:
    ids = {event: number for number, event in enumerate(model.alphabet)}
    return {
        "alphabet": event_to_json(model.alphabet),
        "scale": float(model.scale),
        "columns": model.pssms.shape[2],
        "strategies": [
            {
                "members": strategy.members,
                "consensus": [ids[event] for event in strategy.consensus],
                "support": strategy.support,
                "pssm": _sparse(pssm),
            }
            for strategy, pssm in zip(model.strategies, np.asarray(model.pssms), strict=True)
        ],
        **definition_to_json(model.definition),
        "plan": model.plan and stored_plan.to_json(model.plan),
    }


def read(path: str | os.PathLike[str]) -> Fields | Plan:
    """A model's fields, or a plan."""
    document = FORMAT.read(path, stored_plan.FORMAT)
    with reading(path):
        return from_json(document)


def from_json(document: dict[str, Any]) -> Fields | Plan:
    return _fields(document) if document["format"] == FORMAT.name else Plan(*stored_plan.from_json(document))


def _fields(document: dict[str, Any]) -> Fields:
    alphabet, stored = tuple(map(event_from_json, document["alphabet"])), document["strategies"]
    check_memory(8 * len(stored) * len(alphabet) * document["columns"], "the model")
    pssms = np.zeros((len(stored), len(alphabet), document["columns"]), np.float32)
    strategies = []
    for pssm, one in zip(pssms, stored, strict=True):
        events, columns = (_indices(one["pssm"][axis]) for axis in ("events", "columns"))
        require(len(events) == len(columns) == len(one["pssm"]["scores"]), "a PSSM's lists differ in length")
        require(len(one["consensus"]) == len(one["support"]), "a consensus and its support differ in length")
        pssm[events, columns] = finite(one["pssm"]["scores"], np.float32)
        consensus = tuple(alphabet[event] for event in _indices(one["consensus"]))
        support = tuple(finite(one["support"], np.float64).tolist())
        strategies.append(Strategy(tuple(_indices(one["members"]).tolist()), consensus, support))
    require(pssms.size > 0 and len(set(alphabet)) == len(alphabet), "no profile, or a repeated event")
    plan = Plan(*stored_plan.from_json(document["plan"])) if document.get("plan") else None
    scale = float(finite(document["scale"], np.float64))
    return Fields(jnp.asarray(pssms), scale, alphabet, tuple(strategies), definition_from_json(document), plan)


def _sparse(pssm: np.ndarray) -> dict[str, list]:
    events, columns = np.nonzero(pssm)
    return {"events": events.tolist(), "columns": columns.tolist(), "scores": pssm[events, columns].tolist()}


def _indices(values: list[int]) -> np.ndarray:
    require(all(type(value) is int and value >= 0 for value in values), "an index is not a whole number from 0")
    return np.array(values, np.int64)
