"""Bytes to text."""

import math
import re

import charset_normalizer

from align.errors import InputError, shown

# charset_normalizer accepts the first two only after a byte-order mark. It ranks code pages at random on short files.
_ENCODINGS = ["utf_16", "utf_32", "utf_8", "cp1252", "cp1250", "cp1254", "iso8859_2", "iso8859_15"]
_WITH_ZERO_BYTES = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_CONTROLS = re.compile("[\x80-\x9f]")  # The ISO code pages decode Windows' quotes and dashes as these.


def decode(
    data: bytes, source: object, save_as: str = "CSV, JSONL or FASTA", encoding: str | None = None, flag: str = ""
) -> str:
    """Decodes `encoding`; or else Unicode, or text on which the Latin code pages agree. Lines end in a line feed.

    `flag` is the one with which the user can name an encoding, if there is one.
    """
    try:
        text = data.decode(encoding) if encoding else _detected(data, source, save_as, flag)
        # Joined files carry a byte-order mark at each seam, and old DOS tools end with Ctrl-Z.
        return re.sub(r"\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n").lstrip("\ufeff").removesuffix("\x1a")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{source} cannot be read as {shown(encoding)} ({error}); correct {flag}") from None


def _detected(data: bytes, source: object, save_as: str, flag: str) -> str:
    candidates = _WITH_ZERO_BYTES if b"\0" in data else _ENCODINGS
    matches = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=math.inf)
    # Valid UTF-8 is never anything else, and the wrong byte order has no line ends.
    best = max(matches, key=lambda match: (match.encoding == "utf_8", "\n" in str(match)), default=None)
    or_name_it = f", or name its encoding with {flag}" if flag else ""
    if best and best.encoding.startswith("utf"):
        if "\0" not in str(best) and not (best.encoding.endswith(("_le", "_be")) and data.count(0) < len(data) / 8):
            return str(best)
    elif readings := {str(match): match.encoding for match in matches if not _CONTROLS.search(str(match))}:
        if len(readings) == 1:
            return next(iter(readings))
        columns = zip(*(re.split(r"[\s,;]", text, flags=re.ASCII) for text in readings), strict=True)
        words = dict(zip(next(word for word in columns if len(set(word)) > 1), readings.values(), strict=True))
        listed = " or ".join(f"{shown(word, 40)} ({name})" for word, name in words.items())
        raise InputError(f"{source} is not UTF-8, and may say {listed}; save it as UTF-8{or_name_it}")
    raise InputError(f"{source} is not UTF-8, or not a text file; save it as {save_as}{or_name_it}")
