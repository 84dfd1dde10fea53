"""Splits what a person typed into clauses, in the order in which they are to be done, and refuses what is no order."""

import re
from collections.abc import Collection, Sequence

from hrl_lang.errors import InputError
from hrl_lang.language import english
from hrl_lang.language.menu import folded

MOST_CHARACTERS = 500
_POLITE = re.compile(
    r"^(?:(?:please|hey|ok|okay|now|uh|um|robot|so)\b\W*)*"
    r"(?:(?:can|could|would|will) you(?: mind)?|i(?: want| need| would like|'d like) you to"
    r"|you (?:should|must|need to)|let's)\b"
)
_JOINTS = re.compile(r"\b(?:afterwards|(?<!hundred )and(?! a half))\b|[,;!]|\.(?!\d)")
_STOP = re.compile(
    r"(?:(?:stay|stand|keep|hold|remain) (?:still|put|on|by|where you are)|stay|do not move|don'?t move|do nothing"
    r"|hang on|(?:that's|is) enough|wait (?:second|moment|minute)|stop (?:turning|walking))"
)


class NotUnderstood(InputError):
    """The text is no order that the agent can follow. `nearest` has the sentences that come closest to it."""

    def __init__(self, message: str, nearest: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.nearest = list(nearest)


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:'[^\W_]+)?", folded(text))


def content(text: str) -> tuple[str, ...]:
    """The words that carry meaning, with "pick it up" as the one word "pick up"."""
    kept = list[str]()
    for word in words(folded(text).replace("each other", "")):
        verb = next((at for at, one in enumerate(kept) if f"{one} {word}" in english.ALL_VERBS), None)
        if verb is not None:
            kept[verb] += f" {word}"
        elif word not in english.FILLERS:
            kept.append(word)
    return tuple(kept)


def stem(word: str) -> str:
    return re.sub(r"(\w)\1$", r"\1", re.sub(r"(?<=\w{3})(ing|ers?|(?<!e)ed|es|s|e)$", "", word))


def is_stop(text: str) -> bool:
    said = [word for word in words(text) if word not in {*english.FILLERS, "moving", "right", "everything"}]
    is_plain = bool(said) and set(said) <= english.STOPS
    return (is_plain or bool(_STOP.fullmatch(" ".join(said)))) and "?" not in text


def negates(said: Collection[str], negations: frozenset[str] = english.NEGATIONS) -> bool:
    return any(word.endswith("n't") or word in negations for word in said)


def objection(text: str, own_words: frozenset[str] = frozenset()) -> str:
    """Returns why the text is not an order, or "" if it is one. The agent's `own_words` never cause an objection."""
    order = _POLITE.sub("", folded(text))
    said = words(re.sub("but (first|before)", "", order))
    foreign = set(said) - own_words
    if negates(foreign):
        return "it says what not to do"
    if said[:1] == ["do"] and not english.SUBJECTS & set(said):  # As in "do the laundry".
        own_words |= {"do"}
    opening = next((word for word in said if word not in english.FILLERS), "")
    is_question = "?" in order and order == folded(text)
    if is_question or foreign & english.QUESTION_WORDS or opening in english.AUXILIARIES - own_words:
        return "it is a question"
    if foreign & english.CONDITIONS:
        return "it has a condition or a choice"
    main = words(re.sub(r"\bthat (is|are|was)\b|\b(thank you|you can)\b", "", order))
    is_statement = (set(main) - own_words) & (english.SUBJECTS | english.AUXILIARIES)
    return (
        "it is a statement"
        if is_statement or any(word.endswith(("'s", "'m", "'re", "'ve")) for word in main[:1])
        else ""
    )


def clauses(text: str) -> list[str]:
    """Returns the clauses in the order of execution: "B after A" and "before B, A" both give A and then B."""
    text = re.sub(r"\bafter(?: that\b| this\b|(?=,))", "then", _POLITE.sub("", folded(text)))
    text = re.sub(r"\b(?:but )?before (?:that|this)\b", "but first", text)
    if match := re.fullmatch(r"(after|before) (.+?), ?(.+)", text):
        first, second = (match[2], match[3]) if match[1] == "after" else (match[3], match[2])
        return clauses(first) + clauses(second)
    if re.search(r"\bthen\b", text):
        return [clause for part in re.split(r"\bthen\b", text) for clause in clauses(part.strip())]
    if match := re.fullmatch(r"(.+?)\b(after|before|but first)\b(.+)", text):
        first, second = (match[1], match[3]) if match[2] == "before" else (match[3], match[1])
        return clauses(first) + clauses(second)
    parts = (part.strip() for part in _JOINTS.split(text))
    return [part for part in parts if set(words(part)) - english.FILLERS and part not in ("thanks", "thank you")]
