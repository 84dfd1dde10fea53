"""Checks of `--out` and `--plots`, made before the work."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace

from align.errors import InputError
from align.io.reading import files_in
from align.io.stored import FORMAT


def check_outputs(paths: Sequence[str], options: SimpleNamespace, writes_model: bool = False) -> None:
    """Refuses an output that cannot be written, or that would destroy an input or a file of another kind."""
    if options.out:
        inputs = [*paths, *(getattr(options, name, "") for name in ("model", "matrix", "rollouts"))]
        _check_out(options.out, [path for path in inputs if path], writes_model)
    if getattr(options, "plots", None):
        Path(options.plots).mkdir(parents=True, exist_ok=True)


def _check_out(name: str, inputs: Sequence[str], writes_model: bool) -> None:
    out = Path(name)
    if out.is_dir() or name.endswith(("/", os.sep)):
        raise InputError(f"--out={name} is a folder; name a file")
    if blocker := next((parent for parent in out.parents if parent.is_file()), None):
        raise InputError(f"--out={name} lies under {blocker}, which is a file; name another folder")
    if not out.is_file() or not out.stat().st_size:
        return
    if any(os.path.samestat(out.stat(), status) for status in _statuses(inputs)):
        raise InputError(f"--out={name} is also an input; name another file")
    with out.open("rb") as file:
        is_model = f'"{FORMAT.name}"'.encode() in file.read(4096)
    if is_model and not writes_model:
        raise InputError(f"--out={name} holds a model; name another file, or delete it first")
    if writes_model and not is_model and not _may_be_a_damaged_model(out):
        raise InputError(f"--out={name} exists and is not a model; name another file, or delete it first")


def _statuses(inputs: Sequence[str]) -> Iterator[os.stat_result]:
    for path in map(Path, inputs):
        with contextlib.suppress(OSError):  # The reader reports a missing input.
            if str(path) == "-":
                yield os.fstat(sys.stdin.fileno())
            else:
                yield from (file.stat() for file in (files_in(path)[0] if path.is_dir() else [path]))


def _may_be_a_damaged_model(path: Path) -> bool:
    """A `.json` file without one whole value. `load` advises fitting again, so that must work."""
    if path.suffix != ".json":
        return False
    data = path.read_bytes()
    try:
        json.JSONDecoder().raw_decode(data.decode(json.detect_encoding(data), "replace").lstrip())
    except (ValueError, RecursionError):
        return True
    return False
