"""Writing that never leaves half a file."""

import contextlib
import errno
import os
import secrets
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import psutil

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
PARTIAL_SUFFIX = ".partial"  # Of what a killed process leaves behind, until the next write of that file.


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Opens a file that appears at `path` whole or not at all. Missing folders are made, and links are followed."""
    if Path(path).exists() and not Path(path).is_file():  # A pipe or a device can only be written to.
        with Path(path).open("wb") as file:
            yield file
        return
    check_writable(path)
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    stem = f".{zlib.crc32(os.fsencode(target.name)):x}"  # The name itself may be as long as a name can be.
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


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuses a read-only file, which a rename would replace all the same."""
    if Path(path).exists() and not (Path(path).stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
