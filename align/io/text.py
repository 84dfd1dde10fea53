"""Text as people save it: encodings, numbers, spreadsheet cells, and writing that never leaves half a file."""

import codecs
import contextlib
import math
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path

from align.errors import InputError, shown, warn

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[., '\u2019\u00a0\u202f])\d{3}((?P=group)\d{3})*([.,]\d+)?")


def decode(data: bytes, source: object, save_as: str = "CSV, JSONL or FASTA") -> str:
    """Decodes UTF-8, UTF-16 or UTF-32, and failing those Windows-1252. Lines end in a line feed."""
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8")
    even, odd = data[0:400:2].count(0), data[1:400:2].count(0)
    if encoding == "utf-8" and max(even, odd) > len(data[:400]) / 8:
        encoding = "utf-16-be" if even > odd else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        text = data.decode("cp1252", errors="replace")
        if encoding != "utf-8" or "\0" in text or "\ufffd" in text:
            raise InputError(f"{source}, line {line}: not valid {encoding} text; save the file as UTF-8") from None
        warn(f"{source}, line {line}: not UTF-8, so read as Windows-1252; save it as UTF-8 if names look wrong")
    if "\0" in text:
        raise InputError(f"{source} is not a text file; save it as {save_as}")
    # Joined files carry a byte-order mark at each seam, and old DOS tools end with Ctrl-Z.
    return re.sub(r"\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n").lstrip("\ufeff").removesuffix("\x1a")


def numbers(cells: Mapping[str, str], delimiter: str) -> list[float]:
    """Reads one column's cells, keyed by where each stands, with a decimal point or a decimal comma.

    The other cells settle whether `1,234` has decimals or thousands; where they cannot, that is an error.
    """
    texts = {where: cell.strip().replace("\u2212", "-") for where, cell in cells.items()}
    marks = {mark for text in texts.values() if not _MAYBE_THOUSANDS.fullmatch(text) and (mark := _decimal_mark(text))}
    values = []
    for where, text in texts.items():
        mark = _decimal_mark(text)
        if _MAYBE_THOUSANDS.fullmatch(text):
            if len(marks) == 1:
                (mark,) = marks
            elif (mark == ",") != (delimiter == ";"):
                raise InputError(f"{where}: {text} may have decimals or thousands; write it without a thousands mark")
        if grouped := _GROUPED.fullmatch(text):
            text = text if grouped["group"] == mark else text.replace(grouped["group"], "")
        if not _PLAIN_NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise InputError(f"{where}: {shown(cells[where])} is not a finite number; write one such as 1 or -0.5")
        values.append(value)
    return values


def _decimal_mark(text: str) -> str | None:
    found = re.findall("[.,]", text)
    return found[-1] if found and found.count(found[-1]) == 1 else None


def guard_cell(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard_cell(text: str) -> str:
    """Undoes `guard_cell`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block succeeds. Missing folders are made."""
    if Path(path).exists() and not Path(path).is_file():  # A pipe or a device can only be written to.
        yield Path(path)
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{secrets.token_hex(8)}{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        scratch.unlink(missing_ok=True)
