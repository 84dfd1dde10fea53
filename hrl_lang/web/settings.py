"""What the researcher decides about a server."""

import dataclasses
import unicodedata
from pathlib import Path

from align.plumbing.text import decode
from hrl_lang.errors import InputError

MAX_NAME = 32
_MAX_FILE_BYTES = 200_000
DEFAULT_CONSENT = (
    "Each episode that you finish is recorded on the computer that serves this page: your pseudonym, your moves, "
    "everything that you type, and the time at which you agreed. It may be used to train agents. "
    "Do not type anything personal. You may discard an episode before it ends, and leave at any time."
)


TIME_LIMIT = 1200


@dataclasses.dataclass(frozen=True)
class Settings:
    tasks: tuple[str, ...] = ()  # Without them, the world's own.
    out: Path | None = None  # Without it, nothing is recorded.
    consent: str = DEFAULT_CONSENT
    pseudonyms: tuple[str, ...] = ()  # Without them, people choose their own.
    time_limit: int | None = None  # Without it, a user's environment's own, or else `TIME_LIMIT`.
    games: int = 8
    seed: int | None = None


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(_MAX_FILE_BYTES + 1)
    if len(content) > _MAX_FILE_BYTES or content.startswith((b"%PDF", b"PK\x03\x04", b"{\\rtf", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is not plain text of at most {_MAX_FILE_BYTES // 1000} kB; save it as a .txt file.")
    try:
        text = decode(content, path)
    except InputError as error:
        raise InputError(f"{path} is not plain text; save it as a .txt file in UTF-8.") from error
    if not text.strip():
        raise InputError(f"{path} is empty; write the text into it, or drop the flag.")
    return text.rstrip()


def read_pseudonyms(path: Path) -> tuple[str, ...]:
    from hrl_lang.demos.roster import tidy  # It loads JAX, and `--help` imports this module.

    names = {number: tidy(line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()}
    for number, name in names.items():
        if not is_name(name):
            raise InputError(
                f"{path}, line {number}: {name[:60]!r} is not a pseudonym; "
                f"write one on each line, of at most {MAX_NAME} letters, digits, spaces and -_."
            )
    return tuple(names.values())


def is_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME and all(unicodedata.category(c)[0] in "LMN" or c in " -_." for c in name)
