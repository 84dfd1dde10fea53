"""Concatenates arrays: in memory while they fit, and otherwise in memory-mapped temporary files."""

import contextlib
import mmap
import tempfile
from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np
import psutil

_MEMORY_SHARE = 0.25
_LEAST_MAPPED = 2**20  # Bytes. A process may have only so many maps.


def concatenate(parts: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Concatenates each column over `parts`. Only one part at a time needs to fit in memory."""
    room, parts = _MEMORY_SHARE * psutil.virtual_memory().total, iter(parts)
    held: list[list[np.ndarray]] = []
    for part in parts:
        held.append([_in_own_pages(np.asarray(column)) for column in part])
        room -= sum(column.nbytes for column in part)
        if room < 0:
            return _mapped(held, parts)
    # Joining one column at a time frees the parts' memory as the result grows.
    return [np.concatenate([part.pop(0) for part in held]) for _ in range(len(held[0]))]


def _in_own_pages(array: np.ndarray) -> np.ndarray:
    """Returns a copy whose memory goes back to the system when it is freed. The heap would keep it."""
    if array.nbytes < _LEAST_MAPPED:
        return array
    copy = np.ndarray(array.shape, array.dtype, mmap.mmap(-1, array.nbytes))
    copy[...] = array
    return copy


def _mapped(held: list[list[np.ndarray]], rest: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    empty, rows = [column[:0].copy() for column in held[0]], 0
    with contextlib.ExitStack() as stack:
        # The files have no names, so that even a killed process does not leave them behind.
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in empty]
        while held:
            rows += _append(files, held.pop(0))
        rows += sum(_append(files, part) for part in rest)
        return [
            np.memmap(file, like.dtype, "r", shape=(rows, *like.shape[1:]))
            for file, like in zip(files, empty, strict=True)
        ]


def _append(files: Sequence[IO[bytes]], part: Sequence[np.ndarray]) -> int:
    try:
        for file, column in zip(files, part, strict=True):
            file.write(np.ascontiguousarray(column).data)
            file.flush()
    except OSError as error:
        raise OSError(error.errno, error.strerror, f"TMPDIR ({tempfile.gettempdir()})") from error
    return len(part[0])
