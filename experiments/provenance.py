"""Notes the settings that results were made with, so that no launcher takes them for those of other settings."""

import json
from collections.abc import Mapping
from pathlib import Path

import filelock

from hrl_lang import files
from hrl_lang.errors import InputError


def claim(path: Path, part: str, settings: Mapping[str, object], is_there: bool) -> None:
    """Call it before `part` of the table or folder at `path` is made or reused. `is_there` if any of it is made.

    It raises if that was with other settings. Results that have no note yet are taken to be of these.
    """
    notes, wanted = path.with_name(f"{path.name}.settings.json"), json.loads(json.dumps(settings))
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(notes.with_suffix(".lock")):
        noted = {}
        if notes.exists():
            with files.reading(notes):
                noted = dict(json.loads(notes.read_bytes()))
        if (before := noted.get(part)) == wanted:
            return
        if is_there and before is not None:
            name = next(name for name in {**wanted, **before} if before.get(name) != wanted.get(name))
            raise InputError(
                f"{path} has {part} with {name}={before.get(name)}, not {wanted.get(name)}; "
                "write to another place, or delete those results."
            )
        lines = (f"  {json.dumps(name)}: {json.dumps(one)}" for name, one in sorted({**noted, part: wanted}.items()))
        files.write_bytes(notes, ("{\n" + ",\n".join(lines) + "\n}\n").encode())
