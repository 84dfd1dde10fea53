"""Episodes that a set's disk refused. They wait in the user's own folder until the set takes them."""

import secrets
from pathlib import Path

from hrl_lang import files
from hrl_lang.demos import store


def folder_of(study: str) -> Path:
    return files.state_folder("unsaved") / study


def keep(study: str, shard: store.Demonstrations) -> Path:
    folder_of(study).mkdir(0o700, parents=True, exist_ok=True)
    store.write_shard(path := folder_of(study) / f"{secrets.token_hex(8)}.npz", shard)
    return path


def paths(study: str) -> list[Path]:
    return sorted(folder_of(study).glob("*.npz"))
