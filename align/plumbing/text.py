"""Bytes to text."""

import math
import re

import charset_normalizer

from align.errors import InputError, warn

# Left to guess among all code pages, the library misreads short files. It takes the first two only after a mark.
_ENCODINGS = ["utf_16", "utf_32", "utf_8", "cp1252"]
_WITH_ZERO_BYTES = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]


def decode(data: bytes, source: object, save_as: str = "CSV, JSONL or FASTA") -> str:
    """Decodes UTF-8, UTF-16, UTF-32 or Windows-1252. Lines end in a line feed."""
    candidates = _WITH_ZERO_BYTES if b"\0" in data else _ENCODINGS
    matches = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=math.inf)
    # Valid UTF-8 is never anything else, and the wrong byte order has no line ends.
    best = max(matches, key=lambda match: (match.encoding == "utf_8", "\n" in str(match)), default=None)
    if best is None or "\0" in str(best) or (best.encoding.endswith(("_le", "_be")) and data.count(0) < len(data) / 8):
        raise InputError(f"{source} is not UTF-8, or not a text file; save it as {save_as}")
    if best.encoding == "cp1252":
        if any(len(set(run)) > 2 for run in re.findall(r"[^\x00-\x7f]{4,}", str(best))):  # No Western word has these.
            raise InputError(f"{source} is in a code page that it does not name; save it as UTF-8")
        warn(f"{source}: not UTF-8, so read as Windows-1252")
    # Joined files carry a byte-order mark at each seam, and old DOS tools end with Ctrl-Z.
    return re.sub(r"\r\r?\n|\r", "\n", str(best)).replace("\n\ufeff", "\n").lstrip("\ufeff").removesuffix("\x1a")
