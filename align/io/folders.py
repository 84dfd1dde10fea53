"""Which of the files in a folder or an archive hold episodes."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

FASTA_SUFFIXES = {".fa", ".fasta", ".faa", ".fna", ".fas", ".afa"}
JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
TABLE_SUFFIXES = {".csv", ".tsv"}
TEXT_SUFFIXES = {".txt", ".tab", ".log", ".dat"}  # Logs if they have a log's header, and otherwise notes.
SUFFIXES = FASTA_SUFFIXES | JSON_SUFFIXES | TABLE_SUFFIXES | {".xes", ".npz", ".zip"}


def files_in(folder: Path) -> list[Path]:
    """The visible files under a folder, each once however many links lead to it, with "2" before "10"."""
    files = sorted(_walk(folder, set()), key=lambda file: (file.is_symlink(), natural_order(file)))
    once = {file.resolve(): file for file in reversed(files)}
    return sorted(once.values(), key=natural_order)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path)):
        if is_hidden(path.name):
            continue
        if path.is_dir() and path.resolve() not in seen:
            yield from _walk(path, seen)
        elif path.is_file():
            yield path


def is_hidden(name: str) -> bool:
    """Hidden folders, such as .ipynb_checkpoints, hold copies that would count twice."""
    return name.startswith((".", "__MACOSX", "~$"))


def natural_order(path: PurePath) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def suffix_of(path: PurePath) -> str:
    return PurePath(path.name.lower().removesuffix(".gz")).suffix
