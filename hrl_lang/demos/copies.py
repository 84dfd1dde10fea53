"""Where this user's commands have put people's episodes, so that a withdrawal finds them from any folder.

The list is the user's own, and in no set: sets are shared, and may be read-only.
"""

import hashlib
import os
from pathlib import Path

from hrl_lang import files


def note(*folders: Path) -> None:
    """Call it before the copy is made. Each folder has a file to itself, so that no lock is needed."""
    for folder in folders:
        path = os.fsencode(folder.resolve())
        files.write_bytes(files.state_folder("copies") / f"{hashlib.sha256(path).hexdigest()[:16]}.path", path)


def places() -> list[Path]:
    return sorted(Path(os.fsdecode(entry.read_bytes())) for entry in files.state_folder("copies").glob("*.path"))
