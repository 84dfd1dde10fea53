"""Finds the sentence in a chatty reply. It goes by form alone: what the words mean is left to the low level."""

import re

MAX_CHARACTERS = 200  # More than the low level hears.

# A reasoning model may be cut off before the closing tag, and its chat template may hold the opening one.
_THOUGHTS = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)
_MARKUP = re.compile(r"^\s*(```\w*\s*$|[-+>#•]+\s|\d+[.)]\s)|[*`]")
_LABEL = re.compile(r"\b(?:command|instruction|action|answer)(?: is)?:", re.IGNORECASE)
_QUOTED = re.compile(r'(?:^|:|\bsay)\s*["“]([^"“”]+)(?:["”]|$)')  # A limit on tokens may have cut off the end.
_PLEASANTRY = re.compile(r"(sure|certainly|of course|okay|ok|got it|understood)( thing)?[\s,.!]*", re.IGNORECASE)


def sentence_of(reply: str) -> str:
    """The sentence, or "" if there is none.

    It is what follows the last label such as "Command:", or else the first line that is more than a preamble.
    A quotation that opens that line, or follows a colon or "say", is taken alone.
    """
    text = "\n".join(_MARKUP.sub("", line) for line in _THOUGHTS.sub("", reply).splitlines())
    for line in _LABEL.split(text)[-1].splitlines():
        line = "".join(character for character in " ".join(line.split()) if character.isprintable())
        if any(map(str.isalnum, line)) and not line.endswith(":") and not _PLEASANTRY.fullmatch(line):
            quoted = _QUOTED.search(line)
            return (quoted[1] if quoted else line)[:MAX_CHARACTERS].strip()
    return ""
