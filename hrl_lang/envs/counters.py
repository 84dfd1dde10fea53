"""Counters and flags in an observation. Each rise of one is an event."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from hrl_lang.envs import observations
from hrl_lang.envs.protocol import Environment


class Counter(NamedTuple):
    """Where to read one."""

    name: str
    part: str | None  # Of the observation. None for the entry of `event_features` that has this name.
    entries: tuple[int, int, int] = (0, 1, 1)  # The start, stop and step of a slice of the flattened part.
    value: float | None = None  # It counts the entries that have this value. With None, it adds them up.
    sign: int = 1  # -1 for one that counts down.

    @property
    def event(self) -> str:
        return f"{'+' if self.sign > 0 else '-'}{self.name}"


def levels(counters: Sequence[Counter], env: Environment, observation: PyTree) -> Float[Array, " counters"]:
    """The counters' values, each signed so that it rises with progress."""
    parts, features = observations.named(observation), env.event_features(observation) or {}

    def level(counter: Counter) -> Array:
        source = features[counter.name] if counter.part is None else parts[counter.part]
        entries = jnp.ravel(source)[slice(*counter.entries)].astype(jnp.float32)
        return counter.sign * jnp.sum(entries if counter.value is None else entries == counter.value, dtype=jnp.float32)

    return jnp.stack([level(counter) for counter in counters])
