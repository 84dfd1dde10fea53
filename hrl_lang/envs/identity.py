"""Tells one environment from another, so that a run is never resumed on a different task."""

import dataclasses
import zlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from hrl_lang.envs.protocol import Environment


def name_of(env: Environment) -> str:
    """Returns the class name, or the `label` by which an adapter names what it wraps."""
    return str(getattr(env, "label", type(env).__name__))


def fingerprint(env: Environment) -> int:
    """Returns a checksum of the classes, settings and arrays, also of wrapped objects. `source_code` covers code."""
    return checksum(env, of_object)


def checksum(value: Any, describe: Callable[[Any, Callable[[Any], Any]], Any]) -> int:
    """Returns a checksum of `value`. `describe(thing, summary)` handles all but containers, arrays and scalars."""

    def summary(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): summary(part) for key, part in value.items()}
        if isinstance(value, tuple | list):
            return [summary(part) for part in value]
        if isinstance(value, np.ndarray | np.generic | jax.Array):
            is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
            return zlib.crc32(np.asarray(jax.random.key_data(value) if is_key else value).tobytes())  # type: ignore[arg-type]
        return value if isinstance(value, str | int | float | None) else describe(value, summary)

    return zlib.crc32(repr(summary(value)).encode())


def fields_of(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def of_object(value: Any, summary: Callable[[Any], Any]) -> Any:
    if dataclasses.is_dataclass(value):
        return [type(value).__name__, summary(fields_of(value))]
    if hasattr(value, "fingerprint"):
        return summary(value.fingerprint())
    # Another library's environment, or a function.
    plain = {name: part for name, part in getattr(value, "__dict__", {}).items() if isinstance(part, str | int | float)}
    return [getattr(value, "__name__", type(value).__name__), plain]
