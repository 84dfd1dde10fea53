"""Tells one environment from another, so that a run is never resumed on a different task."""

import dataclasses
import functools
import zlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from hrl_lang.envs.protocol import Environment

# Our own classes that have gained fields since format 1, as its checksum saw them.
_FORMER_FIELDS: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {
    "align.model.Model": lambda fields: {name: part for name, part in fields.items() if name != "plan"},
    "hrl_lang.envs.redistribution.RedistributeReward": lambda fields: {
        name: bool(part) if name == "keep_reward" else part
        for name, part in fields.items()
        if name not in ("profile", "reversals")
    },
}


def name_of(env: Environment) -> str:
    """Its class, or the `label` by which an adapter names what it wraps."""
    return str(getattr(env, "label", type(env).__name__))


def checksums(env: Environment) -> dict[str, int]:
    """Of its settings and arrays, for a run's header. Code is not covered.

    The fingerprint also covers the classes within it and what an adapter wraps. Runs of format 1 have only the other.
    """
    kinds = {"env_checksum": False, "env_fingerprint": True}
    return {name: zlib.crc32(repr(_summary(env, thorough)).encode()) for name, thorough in kinds.items()}


def _summary(value: Any, thorough: bool) -> Any:
    summary = functools.partial(_summary, thorough=thorough)
    if dataclasses.is_dataclass(value):
        fields = {field.name: summary(getattr(value, field.name)) for field in dataclasses.fields(value)}
        if thorough:
            return [type(value).__name__, fields]
        former = _FORMER_FIELDS.get(f"{type(value).__module__}.{type(value).__name__}", lambda fields: fields)
        return former(fields)
    if isinstance(value, dict):
        return {str(key): summary(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return [summary(part) for part in value]
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        return zlib.crc32(np.asarray(jax.random.key_data(value) if is_key else value).tobytes())  # type: ignore[arg-type]
    if isinstance(value, str | int | float | None):
        return value
    if not thorough:
        return type(value).__name__
    if hasattr(value, "fingerprint"):
        return summary(value.fingerprint())
    # Another library's environment, or a function.
    plain = {name: part for name, part in getattr(value, "__dict__", {}).items() if isinstance(part, str | int | float)}
    return [getattr(value, "__name__", type(value).__name__), plain]
