"""Phrases orders as a person might, and pairs them with the Setter's words.

The low level learns to treat both alike. The high level never sees the other wordings.

A second loss pulls a rewording's embedding toward that of the Setter's words. It needs no frames, so it is cheap. All
rewordings get typing errors and made-up words, which teach the encoder to ignore what it does not know.
"""

import itertools
import random
from collections.abc import Iterator

from hrl_lang.language import noise
from hrl_lang.worlds.keygate import layout
from hrl_lang.worlds.keygate.players import orders, patterns, wordings
from hrl_lang.worlds.keygate.players.grammar import KEY_INTENTS, SENSOR_INTENTS, Intent
from hrl_lang.worlds.keygate.players.orders import Order, Part

_ALL_THINGS = orders.Things(list(itertools.product(layout.COLOURS, layout.SHAPES)), layout.COLOURS)
# For each command that has an opposite: that one, and the word that is enough to correct it.
_OPPOSITES = {
    Intent.FORWARD: (Intent.BACK, "forward|forwards|ahead"),
    Intent.BACK: (Intent.FORWARD, "back|backwards"),
    Intent.TURN_LEFT: (Intent.TURN_RIGHT, "left|left|to the left"),
    Intent.TURN_RIGHT: (Intent.TURN_LEFT, "right|right|to the right"),
}
_CORRECTED_SHARE = 0.15


def pairs(count: int, rng: random.Random, drilled: bool) -> Iterator[tuple[str, str]]:
    """Yields orders in the Setter's words and a person's. Unless `drilled`, only those the Setter gives in a game."""
    while count:
        order = orders.draw(_ALL_THINGS, rng)
        first = order[0]
        meant = order if drilled else (Part(first.intent, *(first[1:3] if first.intent in KEY_INTENTS else ())),)
        if drilled or first.intent <= Intent.EAT_APPLE:
            count -= 1
            yield orders.plain(meant, rng), reworded(order, rng)


def reworded(order: Order, rng: random.Random) -> str:
    if len(order) > 1:
        first, second = (_command(part, rng, brief=rng.random() < 0.7) for part in order)
        text = _spell(wordings.SEQUENCE, rng).format(first, second)
    elif rng.random() < _CORRECTED_SHARE:
        text = _corrected(order[0], rng)
    else:
        text = _command(order[0], rng, brief=rng.random() < 0.2)
    before, after = rng.choice([0, 0, 0, 1, 1, 2]), rng.choice([0, 0, 0, 0, 1, 1, 2])
    if len(text.split()) > 9:  # The whole must fit the tokens of a sentence.
        before, after = before // 2, after // 2
    text = _spell(f"({wordings.BEFORE})(,||) " * before + "{}" + f"(,||) ({wordings.AFTER})" * after, rng).format(text)
    while "\0" in text:
        text = text.replace("\0", noise.made_up_word(rng), 1)
    return noise.garble(text, rng)


def _corrected(part: Part, rng: random.Random) -> str:
    """Returns a wrong command followed by its correction, or the right command contrasted with a wrong one."""
    wrong, right = orders.draw(_ALL_THINGS, rng)[0], _command(part, rng, brief=rng.random() < 0.7)
    if part.intent in _OPPOSITES and rng.random() < 0.7:
        opposite, word = _OPPOSITES[part.intent]
        wrong = part._replace(intent=opposite)
        right = _spell(word, rng) if rng.random() < 0.5 else right
    elif part.intent in KEY_INTENTS and part.colour and rng.random() < 0.7:
        wrong = part._replace(colour=rng.choice([other for other in layout.COLOURS if other != part.colour]))
        right = _spell(_key(part), rng) if rng.random() < 0.6 else right
    elif wrong.intent == part.intent or Intent.WAIT in (wrong.intent, part.intent):
        return right
    if rng.random() < 0.2:
        wrong, right = wrong._replace(amount=None), _command(part, rng, brief=True)
        return _spell(wordings.CONTRAST, rng).format(_command(wrong, rng, brief=True), right)
    return _spell(wordings.CORRECTION, rng).format(_command(wrong, rng, brief=rng.random() < 0.8), right)


def _command(part: Part, rng: random.Random, brief: bool) -> str:
    names = {"KEY": _key(part), "AMOUNT": part.amount.pattern if part.amount else ""}
    if part.intent in SENSOR_INTENTS and part.colour:
        names["HUE"] = _hue(part.colour)
    if brief and part.intent in wordings.BRIEF:
        pattern = wordings.BRIEF[part.intent]
    else:
        pattern = (wordings.MEASURED if part.amount else wordings.PATTERNS)[part.intent]
    if part.intent in KEY_INTENTS and not (part.colour or part.shape) and rng.random() < 0.6:
        pattern = wordings.POINTING.get(part.intent, pattern)
    return _spell(pattern, rng, **names)


def _spell(pattern: str, rng: random.Random, **names: str) -> str:
    return patterns.spell(pattern, rng, wordings.NAMES | names)


def _hue(colour: str) -> str:
    return f"({'|'.join([colour] * 5)}|({wordings.COLOURS[colour]}))"


def _key(part: Part) -> str:
    article, noun = "(the|the|the|the|that|this|a|)", f"({wordings.NOUNS[part.shape]})"
    if part.colour is None:
        return f"{article} (nearest |closest |||)" + (noun if part.shape else "(key|object)")
    plain = f"{article} (little |big |bright |||||||){_hue(part.colour)}( coloured| colored|||||||||) {noun}"
    return "|".join([plain] * 8 + [f"{article} {noun} (that is|that's|which is|in) {_hue(part.colour)}"])
