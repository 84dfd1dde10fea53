"""Reads episodes from any supported file, by its content."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

from align.errors import InputError, shown, warn
from align.io import minari
from align.io.episode import Episode
from align.io.fasta import read_fasta
from align.io.jsonl import read_jsonl
from align.io.rows import Columns
from align.io.states import read_states
from align.io.tables import read_table
from align.plumbing.text import decode

FASTA_SUFFIXES = {".fa", ".fasta", ".faa", ".fna", ".fas", ".afa"}
JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
TABLE_SUFFIXES = {".csv", ".tsv"}


def read(
    path: str | os.PathLike[str],
    *,
    episode_column: str = "episode",
    event_column: str = "event",
    step_column: str | None = None,
    reward_column: str | None = None,
) -> list[Episode]:
    """Reads a JSONL, CSV, TSV, FASTA or `.npz` file, a folder of them, standard input for "-", or a Minari data set.

    The column names are for logs with one event a row; `step` and `reward` are used where the file has them.
    """
    if minari.is_minari(Path(path)):
        return minari.read(path)
    columns = Columns(episode_column, event_column, step_column, reward_column)
    files, others = files_in(Path(path)) if Path(path).is_dir() else ([Path(path)], [])
    if others:
        warn(f"{path}: skipped {len(others)} file(s) of other kinds, such as {others[0].name}")
    parts = [(file, _read_file(file, columns)) for file in files]
    warn_of_shared_names(parts)
    if not (episodes := [episode for _, own in parts for episode in own]):
        raise InputError(f"{path} holds no episodes; give a JSONL, CSV, TSV, FASTA or .npz file that has some")
    return episodes


def files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files that `read` takes from a folder, and those of other kinds."""
    # Hidden folders, such as .ipynb_checkpoints, hold copies that would count twice.
    visible = (file for file in folder.rglob("*") if not any(part[0] == "." for part in file.relative_to(folder).parts))
    files = sorted(file for file in visible if file.is_file())
    # Recordings come with metadata in JSON, which is not a log.
    logs = FASTA_SUFFIXES | TABLE_SUFFIXES | JSON_SUFFIXES - {".json"}
    kinds = {".npz"} if any(_suffix(file) == ".npz" for file in files) else logs
    return [file for file in files if _suffix(file) in kinds], [file for file in files if _suffix(file) not in kinds]


def warn_of_shared_names(parts: Sequence[tuple[object, Sequence[Episode]]]) -> None:
    """A log that was split by day may have cut an episode in two, and nothing here can tell."""
    first_seen: dict[str, int] = {}
    for place, (source, episodes) in enumerate(parts):
        for episode in episodes:
            if (first := first_seen.setdefault(str(episode.name), place)) != place:
                where = f"episode {shown(episode.name)} is in both {parts[first][0]} and {source}"
                warn(f"{where}; kept them apart, so join the files if they are one episode")
                return


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_file(path: Path, columns: Columns) -> list[Episode]:
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error):
            raise InputError(f"{path} is a damaged gzip file; compress it again") from None
    if data.startswith(b"PK\x03\x04"):
        return read_states(data, path)
    text, suffix = decode(data, path), _suffix(path)
    if not text.strip():
        raise InputError(f"{path} is empty; give a file with at least one episode")
    if re.match(r'\s*(\[\s*)?\{\s*"', text) or suffix in JSON_SUFFIXES:
        return read_jsonl(text, path, columns)
    if suffix in FASTA_SUFFIXES or (suffix not in TABLE_SUFFIXES and re.match(r"(\s*[;#].*\n)*\s*>", text)):
        return read_fasta(text, path)
    return read_table(text, path, columns)
