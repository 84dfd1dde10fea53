"""Where results go, and the checks of `--out` and `--plots` that are made before the work."""

import codecs
import contextlib
import json
import os
import re
import sys
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TextIO, cast

from align.errors import InputError
from align.events.plain import text_of
from align.io import stored_plan
from align.io.folders import SUFFIXES, files_in, suffix_of
from align.io.stored import FORMAT
from align.plumbing.atomic import atomic_write, check_writable
from align.plumbing.documents import Format

MAX_BYTES_READ = 2**26


def check_outputs(paths: Sequence[str], options: SimpleNamespace, writes: Format | None = None) -> None:
    """Refuses an output that cannot be written, or that would destroy an input or a file of another kind."""
    if options.out:
        inputs = [*paths, *(getattr(options, name, "") for name in ("model", "plan", "matrix", "rollouts"))]
        _check_out(options.out, [path for path in inputs if path], writes)
    if getattr(options, "plots", None):
        Path(options.plots).mkdir(parents=True, exist_ok=True)


def _check_out(name: str, inputs: Sequence[str], writes: Format | None) -> None:
    out = Path(name)
    if out.is_dir() or name.endswith(("/", os.sep)):
        raise InputError(f"--out={name} is a folder; name a file")
    if blocker := next((parent for parent in out.parents if parent.is_file()), None):
        raise InputError(f"--out={name} lies under {blocker}, which is a file; name another folder")
    if not out.is_file() or not out.stat().st_size:
        return
    check_writable(out)
    stored = _format_of(out)
    if writes and stored == writes.name:
        return
    if any(os.path.samestat(out.stat(), status) for status in _statuses(inputs)):
        raise InputError(f"--out={name} is also an input; name another file")
    if writes:
        kind = "a model of fit's" if writes is FORMAT else writes.what
        raise InputError(f"--out={name} exists and is not {kind}; name another file, or delete it first")
    if stored:
        raise InputError(f"--out={name} holds a model or other saved data; name another file, or delete it first")


def _statuses(inputs: Sequence[str]) -> Iterator[os.stat_result]:
    for path in map(Path, inputs):
        with contextlib.suppress(OSError):  # The reader reports a missing input.
            if str(path) == "-":
                yield os.fstat(sys.stdin.fileno())
            else:
                files = [one for one in files_in(path) if suffix_of(one) in SUFFIXES] if path.is_dir() else [path]
                yield from (file.stat() for file in files)


def _format_of(path: Path) -> str | None:
    """Returns the name of the file's stored format, or None.

    A truncated model is recognised too, because `load` advises the user to fit it again.
    """
    with path.open("rb") as file:
        start = file.read(MAX_BYTES_READ)
    for known in FORMAT, stored_plan.FORMAT:
        opening = json.dumps({"format": known.name}).encode()[:-1]
        if start.startswith(opening) or opening.startswith(start):
            return known.name
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        if re.fullmatch(r"(align-)?rudder-(model|plan)|hrl-lang .*", name := json.loads(start)["format"]):
            return name
    cut_short = re.match(rb'\s*\{\s*"format": "(rudder-model|hrl-lang [^"]*)"', start)
    return cut_short[1].decode(errors="replace") if cut_short else None


@contextlib.contextmanager
def output(path: str | None) -> Iterator[TextIO]:
    if not path:
        yield sys.stdout
        return
    with atomic_write(path) as file:
        yield cast(TextIO, codecs.getwriter("utf-8")(file, "backslashreplace"))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(event: Hashable) -> str:
    return text if (text := text_of(event)).isprintable() else repr(text)
