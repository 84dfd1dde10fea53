"""FASTA: a letter per event."""

import re
import unicodedata

from align.errors import InputError, shown
from align.io.episode import Episode

_LAYOUT = re.compile(r"[\s.\-~]")


def read_fasta(text: str, source: object) -> list[Episode]:
    """Reads the records in order, in upper case and without gaps. Records that share a name are all kept."""
    episodes: list[Episode] = []
    for number, line in enumerate(map(str.strip, unicodedata.normalize("NFC", text).split("\n")), 1):
        if line.startswith(">"):
            episodes.append(Episode(line[1:].strip(), []))
        elif line and not line.startswith((";", "#")):
            if not episodes:
                raise InputError(f"{source}, line {number}: {shown(line)} comes before any record; start with >name")
            # GenBank-style listings number their lines.
            letters = _LAYOUT.sub("", re.sub(r"^\d+\s+(?=[^\d\s])|(?<=[^\d\s])\s+\d+$", "", line))
            if stray := re.search(r"[^\w*]", letters):
                raise InputError(f"{source}, line {number}: {stray[0]!r} is not a letter; use CSV or JSONL for names")
            episodes[-1].events.extend(upper if len(upper := letter.upper()) == 1 else letter for letter in letters)
    return episodes
