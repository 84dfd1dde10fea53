"""Counters and flags in an observation. Each rise of one is an event."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

import align
from hrl_lang.envs import observations
from hrl_lang.envs.protocol import Environment


class Patterns(NamedTuple):
    """One event of `align.events.ImageEvents`, in a form that can be hashed."""

    prototypes: tuple[tuple[float, ...], ...]
    thresholds: tuple[float, ...]
    appears: tuple[bool, ...]
    least_length: float

    @classmethod
    def of(cls, prototypes: Any, thresholds: Any, appears: Any, least_length: Any) -> "Patterns":
        rows = tuple(tuple(map(float, row)) for row in prototypes)
        return cls(rows, tuple(map(float, thresholds)), tuple(map(bool, appears)), float(least_length))

    def happened(self, features: Float[Array, "*places channels"]) -> Array:
        prototypes, thresholds, appears = (np.array([part]) for part in self[:3])
        events = align.events.ImageEvents(
            ("",), np.zeros(1, int), prototypes, thresholds, appears, np.array(self.least_length), jnp.asarray
        )
        return events.happened(features)


class Counter(NamedTuple):
    """Where to read one."""

    name: str
    part: str | None  # Of the observation. None for the entry of `event_features` that has this name.
    entries: tuple[int, int, int] = (0, 1, 1)  # The start, stop and step of a slice of the flattened part.
    value: float | None = None  # It counts the entries that have this value. With None, it adds them up.
    sign: int = 1  # -1 for one that counts down.
    patterns: Patterns | None = None  # For a flag that is read off a frame.

    @property
    def event(self) -> str:
        return f"{'+' if self.sign > 0 else '-'}{self.name}"


def levels(counters: Sequence[Counter], env: Environment, observation: PyTree) -> Float[Array, " counters"]:
    """The counters' values, each signed so that it rises with progress."""
    parts, features = observations.named(observation), env.event_features(observation) or {}

    def level(counter: Counter) -> Array:
        source = features[counter.name] if counter.part is None else parts[counter.part]
        source = counter.patterns.happened(env.image_features(jnp.asarray(source))) if counter.patterns else source
        entries = jnp.ravel(source)[slice(*counter.entries)].astype(jnp.float32)
        return counter.sign * jnp.sum(entries if counter.value is None else entries == counter.value, dtype=jnp.float32)

    return jnp.stack([level(counter) for counter in counters])
