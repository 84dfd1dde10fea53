"""Finds the sentence in a chatty reply. What the sentence means is left to the low level."""

import re

MAX_CHARACTERS = 200  # More than the low level reads.

# A reasoning model may be cut off before the closing tag, and its chat template may hold the opening one.
_TAG = r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|scratchpad)"
_THOUGHTS = re.compile(
    rf"\A.*(?:[<\[◁]/{_TAG}[>\]▷]|<\|channel\|>final<\|message\|>)|(?:[<\[◁]{_TAG}[>\]▷]|<\|channel\|>analysis).*",
    re.DOTALL | re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"(?:(?:I.?m |I am )?(?:\w+ )?sorry|I apologi[sz]e|Unfortunately|As an AI[^,]*)?[\s,.]*(?:but )?"
    r"I(?: can.?t| cannot| can not| won.?t| will not|(?:.m| am) (?:unable|not able) to| must decline to) "
    r"(?:help|assist|comply|do that|fulfil|provide|continue|participate|engage|play|answer)",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"^\s*(```\w*\s*$|[-+>#•]+\s|\d+[.)]\s)|[*`]")
_LABEL = re.compile(r"\b(?:command|instruction|action|answer)(?: is)?:", re.IGNORECASE)
_QUOTED = re.compile(r'(?:^|:|\bsay)\s*["“]([^"“”]+)(?:["”]|$)')
_PLEASANTRY = re.compile(r"(sure|certainly|of course|okay|ok|got it|understood)( thing)?[\s,.!]*", re.IGNORECASE)


def sentence_of(reply: str, cut_off: bool = False) -> str:
    """Returns the sentence, or "" if there is none, the reply is a refusal, or a token limit `cut_off` the sentence.

    It is what follows the last label such as "Command:", or else the first line that is more than a preamble.
    A quotation that opens that line, or follows a colon or "say", is taken alone.
    """
    sentence = _find(reply)
    if is_refusal(reply) or (cut_off and sentence != _find(reply.rpartition("\n")[0])):
        return ""
    return sentence


def is_refusal(reply: str) -> bool:
    """Whether the reply declines to take part, in the usual English words."""
    return bool(_REFUSAL.match(_find(reply)))


def _find(reply: str) -> str:
    text = "\n".join(_MARKUP.sub("", line) for line in _THOUGHTS.sub("", reply).splitlines())
    for line in _LABEL.split(text)[-1].splitlines():
        line = "".join(character for character in " ".join(line.split()) if character.isprintable())
        if any(map(str.isalnum, line)) and not line.endswith(":") and not _PLEASANTRY.fullmatch(line):
            quoted = _QUOTED.search(line)
            return (quoted[1] if quoted else line)[:MAX_CHARACTERS].strip()
    return ""
