"""Episodes that could not be written to their set. They stay in the user's state folder until they can be."""

import os
import secrets
from pathlib import Path

from hrl_lang import files
from hrl_lang.demos import store
from hrl_lang.demos.demonstrations import Demonstrations

_PLACE = "place"  # The file that says where the set was.


def folder_of(study: str) -> Path:
    return files.state_folder("unsaved") / study


def keep(study: str, place: Path, shard: Demonstrations) -> Path:
    folder_of(study).mkdir(0o700, parents=True, exist_ok=True)
    files.write_bytes(folder_of(study) / _PLACE, os.fsencode(place.resolve()))
    store.write_shard(path := folder_of(study) / f"{secrets.token_hex(8)}.npz", shard)
    return path


def paths(study: str) -> list[Path]:
    return sorted(folder_of(study).glob("*.npz"))


def played_for(place: Path) -> list[Path]:
    """Returns the unsaved episodes of any set that was in the folder `place` when writing them failed."""
    notes = files.state_folder("unsaved").glob(f"*/{_PLACE}")
    here = os.fsencode(place.resolve())
    return [path for note in notes if note.read_bytes() == here for path in paths(note.parent.name)]
