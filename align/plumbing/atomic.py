"""Atomic file writes, which never leave a partly written file."""

import contextlib
import errno
import os
import secrets
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import psutil

from align.errors import InputError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
PARTIAL_SUFFIX = ".partial"  # A killed process leaves such a file, until the next write to the same path removes it.
_IN_PLACE: list[tuple[Path, os.stat_result]] = []


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Opens a file that appears at `path` whole or not at all. Missing folders are made, and links are followed."""
    if Path(path).exists() and not Path(path).is_file():  # A pipe or a device can only be written to.
        with Path(path).open("wb") as file:
            yield file
        return
    check_writable(path)
    target = Path(path).resolve()
    make_folder(target.parent)
    stem = f".{zlib.crc32(os.fsencode(target.name)):x}"  # A hash, since the name may already have the maximum length.
    for left in target.parent.glob(f"{stem}-*-*{PARTIAL_SUFFIX}"):
        if not psutil.pid_exists(int(left.name.split("-")[1])):
            left.unlink(missing_ok=True)
    partial = target.with_name(f"{stem}-{os.getpid()}-{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


@contextlib.contextmanager
def in_place(folder: Path) -> Iterator[None]:
    """Makes writes into `folder` raise if it is moved. They would otherwise recreate it with only some of the files."""
    _IN_PLACE.append(entry := (folder.resolve(), folder.stat()))
    try:
        yield
    except (OSError, InputError):
        _check_in_place(*entry)  # Report the move, and not the first file that was found missing.
        raise
    finally:
        _IN_PLACE.remove(entry)


def make_folder(path: Path) -> None:
    for folder, status in _IN_PLACE:
        if path.resolve().is_relative_to(folder):
            _check_in_place(folder, status)
    path.mkdir(parents=True, exist_ok=True)


def _check_in_place(folder: Path, status: os.stat_result) -> None:
    if not (folder.exists() and os.path.samestat(folder.stat(), status)):
        raise InputError(f"{folder} was moved or deleted while in use; repeat the command with its new name.") from None


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raises for a read-only file, which a rename would otherwise replace."""
    if Path(path).exists() and not (Path(path).stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
