"""What a page may send. Nothing from a page is used before it has passed `parse`."""

import json
import math
import unicodedata
from collections.abc import Callable
from typing import Any

from hrl_lang.web.episode import KINDS

MAX_BYTES = 4096
MAX_SENTENCE = 200

Message = dict[str, Any]


class MalformedError(Exception):
    """A message that this app's page never sends. It ends the connection."""


class RefusedError(Exception):
    """A request that cannot be met now. The text is for the person."""


def _is(kind: type) -> Callable[[Any], bool]:
    return lambda value: type(value) is kind


def _is_angle(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= math.tau


def _are_codes(value: Any) -> bool:
    return type(value) is list and all(type(code) is str for code in value)


_FIELDS: dict[str, dict[str, Callable[[Any], bool]]] = {
    "hello": {"token": _is(str), "key": _is(str), "browser_key": _is(str)},
    "consent": {"name": _is(str), "returning": _is(bool)},
    "join": {"setter": KINDS.__contains__, "solver": KINDS.__contains__, "goal": _is(str), "room": _is(str)},
    "say": {"text": _is(str), "number": lambda value: value is None or type(value) is int},
    "choose": {"entry": lambda value: type(value) is int and value >= 0},
    "keys": {"held": _are_codes},
    "aim": {"turn": _is_angle, "look": _is_angle},
    "run": {"on": _is(bool)},
    "typing": {"on": _is(bool)},
    **{name: {} for name in ("beat", "catch_up")},
    **{name: {} for name in ("turn", "hand_back", "finish", "discard", "next", "leave", "sign_out")},
}


def parse(text: str) -> Message:
    try:
        message = json.loads(text)
        if all(is_valid(message.get(name)) for name, is_valid in _FIELDS[message["type"]].items()):
            return message
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise MalformedError


def check_sentence(text: str) -> None:
    if not text.strip():
        raise RefusedError("Type a sentence first.")
    if len(text) > MAX_SENTENCE:
        raise RefusedError(f"A sentence may have {MAX_SENTENCE} characters at most.")
    # Half of a surrogate pair cannot be encoded, and a control character could drive a terminal.
    if any(unicodedata.category(character) in ("Cc", "Cs") and character != "\t" for character in text):
        raise RefusedError("That sentence holds a character that is not text.")
