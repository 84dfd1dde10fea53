"""Splits what a person typed into clauses, in the order in which they are to be done, and refuses what is no order."""

import re
import unicodedata
from collections.abc import Sequence

from hrl_lang.errors import InputError
from hrl_lang.language import english

MOST_CHARACTERS = 500
_POLITE = re.compile(
    r"^(?:(?:please|hey|ok|okay|now|uh|um|robot|so)\b\W*)*"
    r"(?:(?:can|could|would|will) you(?: mind)?|i(?: want| need| would like|'d like) you to"
    r"|you (?:should|must|need to)|let's)\b"
)
_JOINTS = re.compile(r"\b(?:and then|after that|afterwards|then|and)\b|[,;.!]")


class NotUnderstood(InputError):
    """The text is no order that the agent can follow. `nearest` has the sentences that come closest to it."""

    def __init__(self, message: str, nearest: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.nearest = list(nearest)


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())  # noqa: RUF001


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:'[^\W_]+)?", folded(text))


def is_stop(text: str) -> bool:
    said = set(words(text)) - english.FILLERS - {"moving", "right", "everything"}
    return bool(said) and said <= english.STOPS and "?" not in text


def objection(text: str, own_words: frozenset[str] = frozenset()) -> str:
    """Why the text is no order, if it is none. `own_words` are those of the agent's sentences, which mean no harm."""
    order = _POLITE.sub("", folded(text))
    said = words(order.replace("but first", ""))
    foreign = set(said) - own_words
    if any(word.endswith("n't") for word in foreign) or foreign & english.NEGATIONS:
        return "it says what not to do"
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
    """ "B after A" and "before B, A" give A and then B."""
    text = re.sub(r"\bafter that\b", "then", _POLITE.sub("", folded(text)))
    if match := re.fullmatch(r"(after|before) (.+?), ?(.+)", text):
        text = f"{match[3]} {match[1]} {match[2]}"
    if match := re.fullmatch(r"(.+?)\b(after|before|but first)\b(.+)", text):
        first, second = (match[1], match[3]) if match[2] == "before" else (match[3], match[1])
        return clauses(first) + clauses(second)
    parts = (part.strip() for part in _JOINTS.split(text))
    return [part for part in parts if set(words(part)) - english.FILLERS and part not in ("thanks", "thank you")]
