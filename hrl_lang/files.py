"""Atomic writes, and the versioned JSON header that every stored thing has."""

import contextlib
import functools
import json
import os
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

from hrl_lang.errors import InputError

PARTIAL_SUFFIX = ".partial"
Record = TypeVar("Record")


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file that appears at `path` whole or not at all."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def check_unused(folder: Path, what: str, but: str = "") -> None:
    """Refuses to put a new `what` where it would mix with, or replace, other files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a new or empty folder for the {what}.")
    if folder.exists() and any(path.suffix != PARTIAL_SUFFIX and path.name != but for path in folder.iterdir()):
        raise InputError(f"{folder} already holds other files; give a new or empty folder for the {what}.")


def write_header(path: Path, what: str, version: int, fields: dict[str, Any]) -> None:
    header = {"format": f"hrl-lang {what}", "version": version, **fields}
    write_bytes(path, (json.dumps(header, indent=2, ensure_ascii=False) + "\n").encode())


def read_header(path: Path, what: str, version: int, cure: str) -> dict[str, Any]:
    """Reads a header of `version` or older. `cure` tells the user how to come by a `what`."""
    if not path.is_file():
        raise InputError(f"There is no {what} in {path.parent} ({path.name} is missing); {cure}.")
    with reading(path):
        # From bytes, `json` detects the encodings and byte-order marks that editors save.
        header = json.loads(path.read_bytes())
        if header["format"] != f"hrl-lang {what}":
            raise InputError(f"{path} does not describe a {what}; {cure}.")
        if header["version"] > version:
            raise InputError(
                f"{path} has format version {header['version']}, newer than this release's {version}; upgrade hrl-lang."
            )
    return header


def checked(record: Record) -> Record:
    """For use within `reading`: raises unless the record's strings and numbers are what its class declares."""
    for name, kinds in _plain_fields(type(record)):  # type: ignore[arg-type]
        if not isinstance(value := getattr(record, name), kinds):
            raise TypeError(f"{name} is {value!r}")
        if isinstance(value, str):
            value.encode()  # JSON can spell half of a character.
    return record


@functools.cache
def _plain_fields(cls: type) -> list[tuple[str, tuple[type, ...]]]:
    accepted = {str: (str,), int: (int,), float: (int, float), bool: (bool,)}
    return [(name, accepted[kind]) for name, kind in typing.get_type_hints(cls).items() if kind in accepted]


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Reports a failure to make sense of `path` as damage to it."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing; restore it from a copy.") from error
    except Exception as error:  # Decoders raise all sorts on bad bytes.
        lines = str(error).strip().splitlines() or [type(error).__name__]
        cause = f"it lacks {error}" if isinstance(error, KeyError) else lines[0][:160].rstrip(".")
        raise InputError(f"{path} is damaged ({cause}); restore it from a copy.") from error
