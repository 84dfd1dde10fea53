"""Reads episodes from any supported source, by its content."""

import functools
import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from align.errors import InputError, shown, warn
from align.io import folders, minari
from align.io.columns import Columns, NoLogError
from align.io.episode import Episode
from align.io.fasta import read_fasta
from align.io.frames import is_frame, read_frame
from align.io.grouping import group
from align.io.jsonl import read_jsonl
from align.io.rows import Log
from align.io.states import Recording, join_recordings, read_states
from align.io.tables import has_header, read_table
from align.io.xes import read_xes
from align.limits import check_memory
from align.plumbing.checks import check_path, check_type
from align.plumbing.text import decode

if TYPE_CHECKING:
    import pandas as pd

# The content of one file. An episode of a `Log` or a `Recording` may continue in another file.
Content = Log | Recording | list[Episode]


def read(
    path: "str | os.PathLike[str] | pd.DataFrame",
    *,
    episode_column: str | None = None,
    event_column: str | None = None,
    step_column: str | None = None,
    reward_column: str | None = None,
    encoding: str | None = None,
) -> list[Episode]:
    """Reads a log, a folder or archive of logs, standard input for "-", a pandas table or a Minari data set.

    A log is CSV, TSV, JSON, XES, FASTA or `.npz`. Columns that are not named here are found by their usual names.
    Rows are sorted by their step or time, or left in the file's order with `step_column=""`. `encoding` is that of
    text which is not Unicode, such as "cp1250".

    Files. Text may be UTF-8, UTF-16 or UTF-32, and may be gzipped or zipped. Other text is read only if the common
    Latin code pages agree on it. A folder is read with its subfolders, except hidden ones. Its `.txt`, `.tab`, `.log`
    and `.dat` files count if they have a log's header. An episode may go on in the next file.

    Tables. Title lines, rows of units or totals, repeated headers and `#` comments are skipped with a warning. A blank
    event is allowed only on an episode's last row, beside a reward. Decimal commas and thousands marks are read if some
    cell of the column tells which is which. `Open` and `open` are two events.

    Order. Steps may be numbers, ISO 8601, other common dates and times, or a spreadsheet's day numbers. A time without
    a zone is UTC. If the order depends on whether `01/02/2024` has the day first, and nothing in the file settles that,
    it is an error. Equal times keep the file's order,
    reversed if it is newest first. In an unsorted episode they are an error, except in XES.

    Lifecycles. If an activity has rows for its start and its end, it counts once, where it ends. An aborted one does
    not count. In XES, the first classifier that is not made of `org:` attributes names the events.

    JSON. Each line, or each item of an array, is an episode such as `{"episode": "a", "events": ["key", 7], "return":
    1}`, or one event with a log's columns as its keys.

    FASTA. Each letter is an event, and each return is 1. Gaps are removed.

    States. An `.npz` file has `states` or `observations`, as [steps, features] or [episodes, steps, features]; or the
    inventory keys of MineRL or Crafter; or one array for each column. It may also have `names`, `features`, `reward`,
    `return`, `step` and `next_observations`. `episode`, or flags such as `done`, split it into episodes. Pickled arrays
    are never loaded. The MineRL and Crafter layouts are tested only on scripted files.
    """
    check_type("encoding", encoding, str | None, "the name of an encoding")
    return read_together([path], Columns(episode_column, event_column, step_column, reward_column), encoding)


def read_together(sources: Sequence[object], columns: Columns, encoding: str | None = None) -> list[Episode]:
    """Returns the episodes of several sources. An episode may continue from one file into the next."""
    contents: list[Content] = []
    for source in sources:
        own = _read_source(source, columns, encoding)
        if not any(one[0] if isinstance(one, tuple) else one for one in own):
            name = "the table" if is_frame(source) else source
            raise InputError(f"{name} holds no episodes; give a CSV, TSV, JSONL, XES, FASTA or .npz file that has some")
        contents += own
    grouped = iter(group([one for one in contents if isinstance(one, Log)]))
    recorded = iter(join_recordings([one for one in contents if isinstance(one, Recording)]))
    parts = (next(grouped if isinstance(one, Log) else recorded) if isinstance(one, tuple) else one for one in contents)
    return [episode for part in parts for episode in part]


def _read_source(source: object, columns: Columns, encoding: str | None) -> list[Content]:
    if is_frame(source):
        return [read_frame(source, columns)]
    path = check_path("path", source)
    if minari.is_minari(path):
        _refuse_columns(columns, path)
        return [minari.read(path)]
    if path.is_dir():
        return _read_files({file: file.read_bytes for file in folders.files_in(path)}, path, columns, encoding)
    return _read_file(sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes(), path, columns, encoding)


def _read_files(
    files: Mapping[Path, Callable[[], bytes]], folder: Path, columns: Columns, encoding: str | None
) -> list[Content]:
    """Reads the files of a folder or archive, skipping files of other kinds and the metadata of recordings."""
    has_states = any(folders.suffix_of(file) == ".npz" for file in files)
    contents: dict[Path, list[Content]] = {}
    for file, content in files.items():
        try:
            if folders.suffix_of(file) in folders.SUFFIXES:
                contents[file] = _read_file(content(), file, columns, encoding)
            elif folders.suffix_of(file) in folders.TEXT_SUFFIXES and _is_table(data := content(), file, columns):
                contents[file] = _read_file(data, file, columns, encoding)
        except NoLogError:
            if not has_states and folders.suffix_of(file) != ".json":
                raise
    if others := [file for file in files if not any(contents.get(file, []))]:
        warn(f"{folder}: skipped {len(others)} file(s) that hold no episodes, such as {others[0].name}")
    kinds = {isinstance(one, Recording): file.name for file, own in contents.items() for one in own if one}
    if len(kinds) > 1:
        raise InputError(f"{folder} holds both states ({kinds[True]}) and events ({kinds[False]}); give one kind")
    return [one for own in contents.values() for one in own]


def _is_table(data: bytes, path: Path, columns: Columns) -> bool:
    data = _gunzipped(data, path)
    try:
        return has_header(decode(data, path), columns)
    except InputError:  # An unclear encoding should be an error only if the file is a log, and not if it holds notes.
        return has_header(decode(data, path, encoding="latin-1"), columns)


def _gunzipped(data: bytes, path: Path) -> bytes:
    try:
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{path} is a damaged gzip file; compress it again") from None


def _read_file(data: bytes, path: Path, columns: Columns, encoding: str | None) -> list[Content]:
    data, suffix = _gunzipped(data, path), folders.suffix_of(path)
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        if suffix != ".npz" and (members := _unzipped(data, path)):
            if len(members) == 1:  # A single file is read whatever its suffix.
                ((name, content),) = members.items()
                return _read_file(content, name, columns, encoding)
            return _read_files(
                {name: functools.partial(members.__getitem__, name) for name in members}, path, columns, encoding
            )
        _refuse_columns(columns, path)
        return [read_states(data, path)]
    if suffix == ".xes" or re.match(rb"(\xef\xbb\xbf)?\s*<(\?xml|log\b|!--)", data):
        # XML names its own encoding.
        return [read_xes(decode(data, path, encoding=encoding, flag="--encoding") if encoding else data, path, columns)]
    text = decode(data, path, encoding=encoding, flag="--encoding")
    if not text.strip():
        raise NoLogError(f"{path} is empty; give a file with at least one episode")
    if re.match(r'\s*(\[\s*)?\{\s*"', text) or suffix in folders.JSON_SUFFIXES:
        return [read_jsonl(text, path, columns)]
    if suffix in folders.FASTA_SUFFIXES or (
        suffix not in folders.TABLE_SUFFIXES and re.match(r"(\s*[;#].*\n)*\s*>", text)
    ):
        _refuse_columns(columns, path)
        return [read_fasta(text, path)]
    return [read_table(text, path, columns)]


def _unzipped(data: bytes, path: Path) -> dict[Path, bytes]:
    """Returns an archive's visible files, or nothing if it is an archive of NumPy arrays."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if {"xl/workbook.xml", "content.xml"}.intersection(archive.namelist()):
                raise InputError(f"{path} is an Excel workbook or another spreadsheet; save the sheet as CSV")
            files = {Path(f"{path}/{one.filename}"): one for one in archive.infolist() if not one.is_dir()}
            if all(name.suffix == ".npy" for name in files):
                return {}
            check_memory(8 * sum(one.file_size for one in files.values()), f"unpacking {path}")
            visible = (name for name, one in files.items() if not any(map(folders.is_hidden, Path(one.filename).parts)))
            return {name: archive.read(files[name]) for name in sorted(visible, key=folders.natural_order)}
    except InputError:
        raise
    except Exception as error:  # zipfile raises all sorts on bad bytes.
        raise InputError(f"{path} is not a readable zip file ({shown(str(error), 90)}); compress it again") from None


def _refuse_columns(columns: Columns, path: Path) -> None:
    for field in (field for field, name in columns.named.items() if name != field):
        raise InputError(f"--{field}_column has no effect for {path}, which is not a table of events; leave it out")
