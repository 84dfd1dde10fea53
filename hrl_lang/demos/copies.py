"""Lists where this user's commands have copied people's episodes, so that a withdrawal can find every copy.

The list is stored per user and not in a set, because sets are shared and may be read-only.
"""

import hashlib
import os
from pathlib import Path

from hrl_lang import files


def note(*folders: Path) -> None:
    """Lists `folders`. Call it before copying. Each folder gets its own file, so that no lock is needed."""
    for folder in folders:
        path = os.fsencode(folder.resolve())
        files.write_bytes(files.state_folder("copies") / f"{hashlib.sha256(path).hexdigest()[:16]}.path", path)


def places() -> list[Path]:
    return sorted(Path(os.fsdecode(entry.read_bytes())) for entry in files.state_folder("copies").glob("*.path"))
