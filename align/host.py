"""Rewards and events one step at a time, in NumPy. JAX is slow to call, and hangs after a fork."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from scipy.special import expit

from align.events import DeltaEvents, FeatureEvents, StateEvents
from align.events.deltas import REACH
from align.io.observations import as_row
from align.model import Model
from align.plans.plan import Plan

MAX_REMEMBERED = 2**12

Step = Callable[[Any, int, int], tuple[Any, float]]
"""Maps a carry (None at first), an event id and a reversed event's id to the next carry and the reward."""


def step_of(model: Any) -> Step:
    """`model.step` for a plan, a profile or RUDDER's LSTM."""
    if isinstance(model, Plan):
        return functools.partial(_plan_step, model, {})
    if isinstance(model, Model):
        return functools.partial(_profile_step, np.asarray(model.pssms), float(model.scale))
    return functools.partial(_lstm_step, jax.tree.map(np.asarray, model.weights))


def _plan_step(plan: Plan, known: dict, carry: Any, event: int, reverse: int) -> tuple[Any, float]:
    """Computes `plan.step` with a cache, because a learner repeats the same few transitions through a plan."""
    key, progress = carry or (b"", None)
    if (found := known.get((key, event, reverse))) is None:
        if len(known) >= MAX_REMEMBERED:
            known.clear()
        progress, reward = plan.step(progress or plan.init(), event, reverse)
        found = known[key, event, reverse] = (np.concatenate(progress).tobytes(), progress), float(reward)
    return found


def _profile_step(pssms: np.ndarray, scale: float, rows: Any, event: int, _: int) -> tuple[Any, float]:
    rows = np.zeros_like(pssms[:, 0]) if rows is None else rows
    matched = pssms[:, event].copy()
    matched[:, 1:] += rows[:, :-1]
    extended = np.maximum.accumulate(np.maximum(rows, matched), axis=1)
    return extended, float(scale * (extended[:, -1].max() - rows[:, -1].max()))


def _lstm_step(weights: Any, carry: Any, event: int, _: int) -> tuple[Any, float]:
    memory, before = carry or (np.zeros_like(weights.readout), 0.0)
    gate = expit(weights.gate[event] + np.tanh(memory) @ weights.recurrent + weights.gate_bias)
    memory = memory + np.tanh(weights.content[event]) * gate
    prediction = float(np.tanh(memory) @ weights.readout + weights.bias)
    return (memory, prediction), prediction - before


def defined_event(clusters: StateEvents | FeatureEvents | DeltaEvents | None, before: Any, after: Any) -> Hashable:
    """Returns the event of one step as an `EventDefinition` would, or None. `before` is None at the start."""
    if clusters is None:
        return int(after)
    if isinstance(clusters, StateEvents):
        label = clusters.label([after])[0]
    elif isinstance(clusters, FeatureEvents):
        futures = (as_row(after) - np.asarray(clusters.mean)) @ np.asarray(clusters.projection)
        label = np.asarray(clusters.labels)[_distances(futures, clusters.prototypes).argmin()]
    elif before is None:
        return None
    else:
        delta = as_row(after) - as_row(before)
        change = np.where(clusters.counted, np.sign(delta), delta / np.asarray(clusters.unit))
        distances = _distances(change, clusters.prototypes)
        label = np.asarray(clusters.labels)[distances.argmin() if distances.min() <= REACH**2 else -1]
    return None if label < 0 else clusters.names[label]


def _distances(point: Float[np.ndarray, " d"], prototypes: Float[np.ndarray, "n d"]) -> Float[np.ndarray, " n"]:
    return np.square(np.asarray(prototypes) - point).sum(axis=1)
