"""Helpers for everything that is stored: a folder of its own, atomic writes, and a versioned JSON header."""

import functools
import os
import typing
from pathlib import Path
from typing import Any, TypeVar

from align.plumbing.atomic import PARTIAL_SUFFIX, atomic_write, in_place, make_folder, write_bytes
from align.plumbing.documents import Format, reading
from hrl_lang.errors import InputError

__all__ = [
    "atomic_write",
    "check_unused",
    "checked",
    "in_place",
    "make_folder",
    "read_header",
    "reading",
    "state_folder",
    "write_bytes",
    "write_header",
]

Record = TypeVar("Record")


def check_unused(folder: Path, what: str, but: str = "") -> None:
    """Refuses to put a new `what` where it would mix with, or replace, other files than those that match `but`."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a new or empty folder for the {what}.")
    if folder.exists() and any(
        path.suffix != PARTIAL_SUFFIX and not (but and path.match(but)) for path in folder.iterdir()
    ):
        raise InputError(f"{folder} already holds other files; give a new or empty folder for the {what}.")


def state_folder(name: str) -> Path:
    """Returns a folder in the user's state directory. The temporary folder and the cache may get emptied."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "hrl-lang", name)


def write_header(path: Path, what: str, version: int, fields: dict[str, Any]) -> None:
    Format(f"hrl-lang {what}", version, f"a {what}").write(path, fields, indent=2)


def read_header(path: Path, what: str, version: int, cure: str) -> dict[str, Any]:
    """Reads a header of `version` or older. `cure` tells the user how to get a `what`."""
    if not path.is_file():
        raise InputError(f"There is no {what} in {path.parent} ({path.name} is missing); {cure}.")
    return Format(f"hrl-lang {what}", version, f"a {what}", cure).read(path)


def checked(record: Record) -> Record:
    """For use within `reading`: raises unless the record's strings and numbers are what its class declares."""
    for name, kinds in _plain_fields(type(record)):  # type: ignore[arg-type]
        if not isinstance(value := getattr(record, name), kinds):
            raise TypeError(f"{name} is {value!r}")
        if isinstance(value, str):
            value.encode()  # This raises on a lone surrogate, which JSON allows.
    return record


@functools.cache
def _plain_fields(cls: type) -> list[tuple[str, tuple[type, ...]]]:
    accepted = {str: (str,), int: (int,), float: (int, float), bool: (bool,)}
    return [(name, accepted[kind]) for name, kind in typing.get_type_hints(cls).items() if kind in accepted]
