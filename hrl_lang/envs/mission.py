"""A mission: text in an observation, which the high level and the flat agent read and the low level does not."""

import re
import zlib

import numpy as np
from jaxtyping import Int

from hrl_lang.errors import InputError, check_type

MISSION, MISSION_WORDS, MISSION_VOCABULARY = "mission", 32, 4096


def encode_mission(text: str) -> Int[np.ndarray, " words"]:
    """Encodes text for an observation's "mission". Words are hashed, so that no agent's tokenizer is needed."""
    check_type("The mission", text, str, "a string")
    words = re.findall(r"\w+", text.casefold())
    if len(words) > MISSION_WORDS:
        raise InputError(f"The mission {text[:40]!r}... has {len(words)} words; shorten it to {MISSION_WORDS}.")
    numbers = [1 + zlib.crc32(word.encode()) % (MISSION_VOCABULARY - 1) for word in words]
    return np.array(numbers + [0] * (MISSION_WORDS - len(words)), np.int32)
