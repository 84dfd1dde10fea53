"""Versioned JSON files, written atomically, and the checks that reading one needs."""

import dataclasses
import json
import os
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from align.errors import InputError, shown
from align.io.text import decode, replacing

Stored = TypeVar("Stored")


@dataclasses.dataclass(frozen=True)
class Format:
    """A kind of file. `what` it holds and the `writer` that makes one are for messages."""

    name: str
    version: int
    what: str
    writer: str

    def write(self, path: str | os.PathLike[str], fields: dict[str, Any]) -> None:
        """An existing file is replaced only once the new one is whole."""
        document = {"format": self.name, "version": self.version, **fields}
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="ascii")

    def read(self, path: str | os.PathLike[str], build: Callable[[dict[str, Any]], Stored]) -> Stored:
        """What `build` makes of the file. A failure of `build` is reported as damage."""
        try:
            document = json.loads(decode(Path(path).read_bytes(), path))
        except (ValueError, RecursionError):
            raise InputError(f"{path} is damaged or not a model (not JSON); write one with {self.writer}") from None
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise InputError(f"{path} is not {self.what}; write one with {self.writer}")
        if isinstance(version := document.get("version"), int) and version > self.version:
            raise InputError(
                f"{path} has the newer format {version}, and this release reads {self.version}; upgrade hrl-lang"
            )
        try:
            require(document["version"] == self.version, "unknown version")
            return build(document)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, AssertionError) as error:
            cause = f"no {error}" if isinstance(error, KeyError) else shown(str(error), 100)
            raise InputError(f"{path} is damaged ({cause}); restore it or fit again") from None


def event_to_json(event: Hashable) -> Any:
    if isinstance(event, tuple):
        return [event_to_json(part) for part in event]
    if isinstance(event, np.integer):  # Left inside named tuples, which `fit` does not rebuild.
        return int(event)
    if not isinstance(event, str | int):
        raise InputError(f"cannot save the event {shown(event)}; use strings, integers or tuples of them")
    return event


def finite(values: Any, dtype: Any) -> np.ndarray:
    require(bool(np.all(np.abs(np.asarray(values, np.float64)) < 1e38)), "a number is missing or not finite")
    return np.asarray(values, dtype)


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
