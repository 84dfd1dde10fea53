"""JSON files that name their format and its version."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from align.errors import InputError
from align.plumbing.atomic import write_bytes


@dataclasses.dataclass(frozen=True)
class Format:
    """A kind of file. Error messages use `what` (its content, as in "a run") and `cure` (how to get a valid one)."""

    name: str
    version: int
    what: str
    cure: str = "restore it from a copy"

    def write(self, path: str | os.PathLike[str], fields: Mapping[str, Any], indent: int | None = None) -> None:
        """Writes the fields atomically: an existing file is replaced only once the new one is complete."""
        write_bytes(path, f"{self.text(fields, indent)}\n".encode(errors="backslashreplace"))

    def text(self, fields: Mapping[str, Any], indent: int | None = None) -> str:
        document = {"format": self.name, "version": self.version, **fields}
        return json.dumps(document, indent=indent, ensure_ascii=False, allow_nan=False)

    def read(self, path: str | os.PathLike[str], *others: "Format") -> dict[str, Any]:
        """The fields of a file of this format or one of `others`, in any version so far. Use them within `reading`."""
        return self.parse(Path(path).read_bytes(), path, *others)

    def parse(self, content: bytes | str, path: str | os.PathLike[str], *others: "Format") -> dict[str, Any]:
        """Like `read`, but for `content` in memory. `path` is used only in error messages."""
        try:
            document = json.loads(content)  # From bytes, it detects the encodings and marks that editors save.
        except (ValueError, RecursionError):
            raise InputError(f"{path} is damaged or is not {self.what} (not JSON); {self.cure}.") from None
        return self.checked(document, path, *others)

    def checked(self, document: Any, path: str | os.PathLike[str], *others: "Format") -> dict[str, Any]:
        """`read`, for a file that has been parsed already."""
        named = [one for one in (self, *others) if isinstance(document, dict) and document.get("format") == one.name]
        if not named:
            raise InputError(f"{path} is not {self.what}; {self.cure}.")
        with reading(path):
            if (version := document["version"]) > named[0].version:
                newer = f"has format version {version}, newer than this release's {named[0].version}"
                raise InputError(f"{path} {newer}; upgrade hrl-lang.")
            if version not in range(1, named[0].version + 1):
                raise ValueError("unknown version")
        return document


@contextlib.contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns any error in decoding `path` into an `InputError` that says the file is damaged or missing."""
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
