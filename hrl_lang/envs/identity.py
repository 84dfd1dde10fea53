"""Tells one environment from another, so that a run is never resumed on a different task."""

import dataclasses
import zlib
from typing import Any

import jax
import numpy as np

from hrl_lang.envs.protocol import Environment


def name_of(env: Environment) -> str:
    """Its class, or the `label` by which an adapter names what it wraps."""
    return str(getattr(env, "label", type(env).__name__))


def checksum(env: Environment) -> int:
    """Of its settings and arrays. Code is not covered."""
    return zlib.crc32(repr(_settings(env)).encode())


def _settings(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _settings(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(key): _settings(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return [_settings(part) for part in value]
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        return zlib.crc32(np.asarray(jax.random.key_data(value) if is_key else value).tobytes())  # type: ignore[arg-type]
    return value if isinstance(value, str | int | float | None) else type(value).__name__
