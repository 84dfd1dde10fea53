"""Event logs as pandas tables, one event a row."""

import sys
from typing import Any

from align.io.columns import Columns
from align.io.rows import Log, from_records


def is_frame(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def read_frame(frame: Any, columns: Columns) -> Log:
    """Converts a pandas table to a log. A named index counts as a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).astype(object)
    header = list(map(str, frame.columns))
    columns.places(header, "the table")
    rows = frame.where(frame.notna(), None).to_numpy().tolist()
    return from_records(dict(enumerate(dict(zip(header, row, strict=True)) for row in rows)), "the table, row", columns)
