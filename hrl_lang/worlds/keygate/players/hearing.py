"""Recognises the orders that the low level was trained on, using the patterns that generated them.

The low level ignores words that it does not know, so without this it would act on any text, and jump on "don't jump".
"""

import functools
import itertools
import re
import reprlib
from collections.abc import Sequence

from rapidfuzz.distance import OSA

from hrl_lang.errors import InputError
from hrl_lang.language import english, requests
from hrl_lang.language.menu import folded
from hrl_lang.language.own_words import OwnWords
from hrl_lang.worlds.keygate import layout
from hrl_lang.worlds.keygate.players import amounts, grammar, menu, named_amounts, orders, patterns, wordings
from hrl_lang.worlds.keygate.players.grammar import KEY_INTENTS, TURNS, WALKS, Intent

_HUES = "|".join([*layout.COLOURS, *wordings.COLOURS.values()])
_NOUNS = "|".join(wordings.NOUNS.values())
_KEY = (
    f"(the|that|this|a|another|) (nearest|closest|little|big|bright|other|) ({_HUES}|) (coloured|colored|) ({_NOUNS})"
    f" (key|(that is|that's|which is|in) ({_HUES})|)"
)
_NAMES = wordings.NAMES | {"KEY": _KEY, "HUE": f"{_HUES}|", "AMOUNT": "", "COMMAND": ""}
_COMMANDS: dict[Intent, str] = {
    intent: "|".join(own[intent] for own in tables if intent in own)
    for tables in [(wordings.PATTERNS, wordings.BRIEF, wordings.POINTING, grammar.PATTERNS)]
    for intent in Intent
    if intent != Intent.WAIT
}
_ASIDES = (
    f"{wordings.BEFORE}|{wordings.AFTER}|you|go|(you're|we're|i'm) (gonna|going to)|(i|we) (need|want|would like)"
    "|(take|send|have) (a|an|me a|another|) (picture|photo|image|look)|with you"
)
_MEASURES = (
    "hundred point half quarter few couple several degree degrees deg foot feet ft inch inches yard yards m metre "
    "metres meter meters cm centimetres centimeters steps pace paces"
)
_AMOUNT_WORDS = {*amounts.ONES, *amounts.TENS, *requests.words(f"{amounts.LITTLE} {_MEASURES}")} - {
    "a",
    "more",
    "further",
    "",
}
_VOCABULARY = _AMOUNT_WORDS.union(
    requests.words(re.sub("[A-Z]{2,}", "", " ".join([*_NAMES.values(), *_COMMANDS.values(), _ASIDES])))
)
# What follows these only says where or why.
_LINKS = requests.words("to toward towards until till so into through past along at from by near on in for with")
_STEERING = *WALKS, *TURNS, Intent.TURN_AROUND
_ENDLESS = {intent: 8 for intent in Intent if Intent.LOOK_UP <= intent <= Intent.SPIN} | {Intent.LOOK_AROUND: 24}
_WAYS = frozenset(["forward", "forwards", "backward", "backwards"])
_AS_VERBS = frozenset(["do", "have"])
_NOT = r"(?:not|don'?t|do not)"
_CONTRASTS = (
    re.compile(rf"{_NOT} (?P<wrong>[^,]+?)(?:,| but| just) (?:just |but )?(?P<meant>[^,]+?)(?: instead)?"),
    re.compile(rf"(?P<meant>[^,]+?),? (?:and |but )?(?:{_NOT}|instead of|rather than) (?P<wrong>[^,]+)"),
)
_CORRECTION = re.compile(
    r"(.*\w.*)\b(?:no(?! (?:\w+ing|need|more|longer|further)\b)|wait|sorry|i meant?|actually|oops|whoops"
    r"|scratch that|or rather|hang on|make that|correction|my mistake|my bad"
    r"|never mind|cancel that)\b\W*(\w.*?)(?: instead)?"
)
_NEGATIONS = english.NEGATIONS - {"keep", "stay", "away", "rid", "zero", "stop"}
_HARMLESS = re.compile(r"\bwithout turning\b|\bbut (keep facing|first)\b|^no,")
# Common orders that the low level was not taught, each with a taught one that means the same.
_REWORDED = {
    rf"\b(drop|release|put|put down|place|set|let go of) (?:the|that|your) (?:{_HUES}) (?:{_NOUNS})\b": r"\1 the key",
    rf"^(?:find|go near) (the (?:{_HUES}) (?:{_NOUNS}))$": r"go to \1",
    r"^(?:i|we) (?:need|want) you (?:at|by|near|next to) ": "go to ",
    r"^(?:now )?(the [\w ]+), (\w+ (?:to|towards?)) it$": r"\2 \1",
    r"\bwhat(?:ever)? you(?: are|'re) (?:holding|carrying)\b": "it",
    r"^(it|that|the key) (?:goes|belongs) (on|onto) ": r"put \1 \2 ",
    rf"\b({_HUES}) one's\b": r"\1",
}


class KeyGateListener(OwnWords):
    def _parse(self, text: str) -> list[str]:
        try:
            return self._orders(text)
        except InputError:
            taught = (self._knows(word) for word in requests.words(text) if word not in _VOCABULARY)
            if self.sentences and any(taught):  # The user's own demonstrations taught these words.
                return super()._parse(text)
            raise

    def duration(self, sentence: str) -> int | None:
        return _ENDLESS.get(_intent(sentence) or Intent.WAIT)

    def _nearest(self, text: str, among: Sequence[str] = ()) -> list[str]:
        return super()._nearest(text, [*self.sentences, *(entry.sentence for entry in menu.COMMANDS)])

    def _orders(self, text: str) -> list[str]:
        said = folded(text).rstrip(".! ")
        if "?" in said and not re.search(r"\b(can|could|would|will) (you|u|we)\b", said):
            raise InputError("it is a question")
        for contrast in filter(None, (pattern.fullmatch(said) for pattern in _CONTRASTS)):
            wrong, meant = (_intent(contrast[part]) for part in ("wrong", "meant"))
            if wrong and meant and (wrong != meant or set(layout.COLOURS) & set(requests.words(contrast["meant"]))):
                return self._orders(contrast["meant"])
        correction = None if re.search(rf"\b({_NOT}|never(?! mind))\b", said) else _CORRECTION.fullmatch(said)
        if correction and any(map(_intent, re.split(r"\b(?:no|wait|sorry|oops|then|and)\b|,", correction[1]))):
            has_several = sum(bool(_intent(part)) for part in re.split(r"\band\b", correction[1])) > 1
            if has_several or "then" in (*requests.words(correction[1]), requests.words(correction[2])[0]):
                raise InputError("it is not clear which of its commands is taken back")
            rest = [] if requests.is_stop(correction[2]) else self._orders(correction[2])
            return [text] if len(rest) == 1 and self._tokenizer.fits(text) else rest
        for pattern, taught in _REWORDED.items():
            if re.search(pattern, said):
                text = said = re.sub(pattern, taught, said)
        if requests.negates(requests.words(_HARMLESS.sub("", said)), _NEGATIONS):
            raise InputError("it says what not to do")
        if _intent(said, is_whole=True):
            return [self._fitted(text, said)]
        commands = _commands(said)
        intents = [intent for intent, _ in commands]
        is_in_order = not re.search(r"\b(after(?! that)|before|but first)\b", said)
        if len(commands) == 1 and is_in_order:
            return [self._fitted(text, commands[0][1])]
        if _is_drilled(intents) and is_in_order and self._tokenizer.fits(text):
            return [text]
        ended = [_with_an_end(*command) for command in commands[:-1]]
        return [self._fitted(clause) for clause in (*ended, commands[-1][1])]

    def _fitted(self, *texts: str) -> str:
        """Returns the first text that fits the token limit, or else the last one without its unknown words."""
        known = " ".join(word for word in _corrected_words(texts[-1]) if word in _VOCABULARY or _is_amount(word))
        for text in (*texts, known):
            if self._tokenizer.fits(text):
                return text
        raise InputError("it is too long for one command")


def _commands(text: str) -> list[tuple[Intent, str]]:
    """Splits `text` into commands. A bare amount joins the one before it. Asides ("take a picture") are skipped."""
    commands: list[tuple[Intent, str]] = []
    for clause in requests.clauses(text):
        words = requests.words(clause)
        is_amount = all(_is_amount(word) or word in _padding() for word in words)
        if (intent := _intent(clause)) and not (is_amount and commands):
            commands.append((intent, clause))
        elif is_amount and commands:
            commands[-1] = commands[-1][0], f"{commands[-1][1]} {clause}"
        elif not (_is_aside(words) or requests.is_stop(clause)):
            raise InputError(
                requests.objection(clause, _AS_VERBS) or f"{reprlib.repr(clause)} is not a command that it was taught"
            )
    if not commands:
        raise InputError(requests.objection(text) or "it is not a command that it was taught")
    return commands


def _intent(clause: str, is_whole: bool = False) -> Intent | None:
    """Returns the intent whose pattern covers the most words, if the rest are harmless or, with `is_whole`, asides."""
    words = _corrected_words(clause)
    if _is_aside(words) and words not in (["right"], ["go", "right"]):
        return None
    bare = [word for word in words if not _is_amount(word)]
    readings = [(words, _COMMANDS)]
    readings += [(bare, _COMMANDS), (bare, wordings.MEASURED)] if bare != words else []
    spans = [
        (end - start + len(words) - len(own), intent, own[:start], own[start:end], own[end:])
        for own, table in readings
        for intent, pattern in table.items()
        for start, end in patterns.spans(pattern, own, _NAMES)
    ]
    if not spans:  # "ten inches" goes forward.
        return Intent.FORWARD if set(bare) <= _padding() and named_amounts.distance(clause) and not is_whole else None
    size, intent, before, span, after = max(spans, key=lambda span: span[0])
    before, after = _without_asides(before), _without_asides(after)
    if not (before or after):
        return intent
    if is_whole or {"if", "unless"} & {*after}:
        return None
    if intent not in _STEERING:
        is_linked = not before and after[0] in _LINKS and set(after) <= _VOCABULARY
        return intent if is_linked and not requests.objection(" ".join(after)) else None
    strays = [*before, *itertools.takewhile(lambda word: word not in _LINKS, after)]
    # People steer with all sorts of verbs and landmarks, which an amount or a plain direction makes safe to pass over.
    is_plain = bare != words or _WAYS & {*span} or (size > 1 and not before and {"left", "right"} & {*span})
    has_landmark = after[1:2] == ["the"] and not before
    if not (is_plain or has_landmark or set(before + after) <= _VOCABULARY) or len(strays) >= size + bool(is_plain):
        return None
    return None if requests.objection(" ".join(strays), _AS_VERBS) else intent


def _is_drilled(intents: Sequence[Intent]) -> bool:
    """Whether the low level has learned to follow them as one sentence."""
    is_pair = len(intents) == len(set(intents)) == 2 and set(intents) <= set(orders.PAIRED)
    return is_pair and not set(intents) <= set(KEY_INTENTS)


def _with_an_end(intent: Intent, clause: str) -> str:
    """Adds an amount to a walk or a turn that has none, since it would otherwise go on for ever."""
    if any(map(_is_amount, requests.words(clause))):
        return clause
    return clause + (" 1 metre" if intent in WALKS else " 90 degrees" if intent in TURNS else "")


def _is_amount(word: str) -> bool:
    return word in _AMOUNT_WORDS or word[0].isdecimal()


@functools.cache
def _padding() -> frozenset[str]:
    return english.FILLERS.union(requests.words(wordings.NAMES["ROUGHLY"]), ["more", "so", "or"])


def _is_aside(words: Sequence[str]) -> bool:
    return not _without_asides(words)


def _without_asides(words: Sequence[str]) -> list[str]:
    covered = {at for start, end in patterns.spans(_ASIDES, words, _NAMES) for at in range(start, end)}
    return [word for at, word in enumerate(words) if at not in covered and (word in _LINKS or word not in _padding())]


def _corrected_words(clause: str) -> list[str]:
    """Returns the words without hesitations, and with typing errors of one key corrected.

    People rarely miss the first key, so "night" is not corrected to "right".
    """

    def corrected(word: str) -> str:
        near = (own for own in sorted(_VOCABULARY) if OSA.distance(word, own) == 1 and {*own[:2]} & {word[0]})
        is_known = word in _VOCABULARY or word in english.NEGATIONS or _is_amount(word)
        return word if is_known or len(word) < 4 else next(near, word)

    return [corrected(word) for word in requests.words(clause) if not re.fullmatch(r"u+[hm]+|e+r+m?|h?m+m|a+h", word)]
