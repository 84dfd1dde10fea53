"""Raw results as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from hrl_lang import files


def write_rows(path: str | None, rows: Sequence[Mapping[str, object]]) -> None:
    """Replaces the CSV file, if one was asked for."""
    if path:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        files.write_bytes(Path(path), text.getvalue().encode())
