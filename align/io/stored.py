"""The model as versioned JSON. Every format that was ever written must stay readable."""

import dataclasses
import json
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from align.errors import InputError, shown
from align.events import DeltaEvents, EventDefinition, FeatureEvents, StateEvents
from align.io.jsonl import event_from_json
from align.io.text import decode, replacing
from align.limits import check_memory
from align.model import Model
from align.profile import Strategy

FORMAT, VERSION = "align-rudder-model", 1
CLUSTER_KINDS: dict[str, Any] = {"states": StateEvents, "features": FeatureEvents, "deltas": DeltaEvents}
ARRAY_TYPES = {"labels": np.int32, "counted": bool}


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Writes the model; an existing file is replaced only once the new one is whole."""
    ids = {event: number for number, event in enumerate(model.alphabet)}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "alphabet": _event_to_json(model.alphabet),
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
        "collapse_repeats": model.definition.collapse,
        "clusters": _clusters_to_json(model.definition.clusters),
    }
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="ascii")


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model that `Model.save` or `align-rudder fit` wrote, in this release or any before it."""
    try:
        document = json.loads(decode(Path(path).read_bytes(), path))
    except (ValueError, RecursionError):
        raise InputError(f"{path} is damaged or not a model (not JSON); write one with `align-rudder fit`") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not an alignment model; write one with `align-rudder fit`")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise InputError(f"{path} has the newer format {version}, and this release reads {VERSION}; upgrade hrl-lang")
    try:
        return _model(document)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, AssertionError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else shown(str(error), 100)
        raise InputError(f"{path} is damaged ({cause}); restore it or fit again") from None


def _model(document: dict[str, Any]) -> Model:
    alphabet, stored = tuple(map(event_from_json, document["alphabet"])), document["strategies"]
    check_memory(8 * len(stored) * len(alphabet) * document["columns"], "the model")
    pssms = np.zeros((len(stored), len(alphabet), document["columns"]), np.float32)
    strategies = []
    for pssm, one in zip(pssms, stored, strict=True):
        events, columns = (_indices(one["pssm"][axis]) for axis in ("events", "columns"))
        _require(len(events) == len(columns) == len(one["pssm"]["scores"]), "a PSSM's lists differ in length")
        _require(len(one["consensus"]) == len(one["support"]), "a consensus and its support differ in length")
        pssm[events, columns] = _finite(one["pssm"]["scores"], np.float32)
        consensus = tuple(alphabet[event] for event in _indices(one["consensus"]))
        support = tuple(_finite(one["support"], np.float64).tolist())
        strategies.append(Strategy(tuple(_indices(one["members"]).tolist()), consensus, support))
    _require(document["version"] == VERSION, "unknown version")
    _require(pssms.size > 0 and len(set(alphabet)) == len(alphabet), "no profile, or a repeated event")
    definition = EventDefinition(_clusters(document["clusters"]), bool(document["collapse_repeats"]))
    scale = float(_finite(document["scale"], np.float64))
    return Model(jnp.asarray(pssms), scale, alphabet, tuple(strategies), definition)


def _event_to_json(event: Hashable) -> Any:
    if isinstance(event, tuple):
        return [_event_to_json(part) for part in event]
    if isinstance(event, np.integer):  # Left inside named tuples, which `fit` does not rebuild.
        return int(event)
    if not isinstance(event, str | int):
        raise InputError(f"cannot save the event {shown(event)}; use strings, integers or tuples of them")
    return event


def _sparse(pssm: np.ndarray) -> dict[str, list]:
    events, columns = np.nonzero(pssm)
    return {"events": events.tolist(), "columns": columns.tolist(), "scores": pssm[events, columns].tolist()}


def _clusters_to_json(clusters: Any) -> dict[str, Any] | None:
    if clusters is None:
        return None
    stored: dict[str, Any] = {"kind": next(kind for kind, cls in CLUSTER_KINDS.items() if isinstance(clusters, cls))}
    for field in dataclasses.fields(clusters):
        value = getattr(clusters, field.name)
        stored[field.name] = _event_to_json(value) if field.metadata.get("static") else np.asarray(value).tolist()
    return stored


def _clusters(stored: dict[str, Any] | None) -> Any:
    if stored is None:
        return None
    cls = CLUSTER_KINDS[stored["kind"]]
    clusters = cls(
        **{
            field.name: tuple(map(event_from_json, stored[field.name]))
            if field.metadata.get("static")
            else _finite(stored[field.name], ARRAY_TYPES.get(field.name, np.float32))
            for field in dataclasses.fields(cls)
        }
    )
    known = len(clusters.states if cls is StateEvents else clusters.prototypes) + (cls is not FeatureEvents)
    _require(clusters.labels.shape == (known,) and clusters.labels.max() < len(clusters.names), "bad cluster labels")
    if cls is not StateEvents:
        clusters.label(np.zeros((2, clusters.prototypes.shape[1])))  # Raises if the shapes disagree.
    return clusters


def _finite(values: Any, dtype: Any) -> np.ndarray:
    _require(bool(np.all(np.abs(np.asarray(values, np.float64)) < 1e38)), "a number is missing or not finite")
    return np.asarray(values, dtype)


def _indices(values: list[int]) -> np.ndarray:
    _require(all(type(value) is int and value >= 0 for value in values), "an index is not a whole number from 0")
    return np.array(values, np.int64)


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
