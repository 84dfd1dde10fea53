"""Pairs each of the Setter's commands with another way to give it.

The low level learns to hear both alike. The high level never sees the other wordings.
"""

import random
from collections.abc import Iterator, Sequence

from hrl_lang.language import noise
from hrl_lang.players import grammar, patterns, wordings
from hrl_lang.players.grammar import Intent

# People mostly steer and fetch, and those commands have the most wordings.
_WEIGHTS = dict.fromkeys(Intent, 1) | {Intent.WAIT: 2, Intent.GO_TO: 3, Intent.LOOK_AT: 3, Intent.STACK_ON: 3}
_WEIGHTS |= dict.fromkeys([Intent.FORWARD, Intent.BACK, Intent.TURN_LEFT, Intent.TURN_RIGHT], 12)
_WEIGHTS |= {Intent.TURN_AROUND: 10, Intent.DROP: 8, Intent.PICK_UP: 20}

# Commands that people take back or add on, in their short forms.
_BRIEF = {
    Intent.FORWARD: "(go |move |)(forward|ahead)",
    Intent.BACK: "((go |move |)(back|backwards)|reverse)",
    Intent.TURN_LEFT: "(turn |)left",
    Intent.TURN_RIGHT: "(turn |)right",
    Intent.TURN_AROUND: "turn around",
    Intent.DROP: "drop it",
    Intent.PICK_UP: "(pick it up|grab it)",
}


def pairs(count: int, colours: Sequence[str], rng: random.Random) -> Iterator[tuple[str, str]]:
    """Commands as the scripted Setter words them, each with a wording that a person might give it."""
    for intent in rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=count):
        colour = rng.choice(colours) if rng.random() < 0.85 else None
        shape = rng.choice([*wordings.NOUNS, None, None, None])
        plain = grammar.phrase(intent, colour, shape, rng)
        names = wordings.NAMES | {"KEY": _key(colour, shape)}
        command = plain if rng.random() < 0.15 else patterns.spell(wordings.PATTERNS[intent], rng, names)
        text = patterns.spell(_surroundings(intent, rng), rng, names | {"COMMAND": "\1"}).replace("\1", command)
        while "\0" in text:
            text = text.replace("\0", noise.made_up_word(rng), 1)
        yield plain, noise.garble(text, rng)


def _key(colour: str | None, shape: str | None) -> str:
    article, noun = "(the|the|the|the|that|this|a|)", f"({wordings.NOUNS[shape]})"
    if colour is None:
        return f"{article} (nearest |closest |||)" + (noun if shape else "(key|object)")
    hue = f"({'|'.join([colour] * 5)}|({wordings.COLOURS[colour]}))"
    plain = f"{article} (little |big |bright |||||||){hue}( coloured| colored|||||||||) {noun}"
    return "|".join([plain] * 8 + [f"{article} {noun} (that is|that's|which is|in) {hue}"])


def _surroundings(intent: Intent, rng: random.Random) -> str:
    """A pattern for all that is said around COMMAND: openers, a false start, a later step, an afterthought."""
    pattern, draw = "COMMAND", rng.random()
    if intent in _BRIEF and draw < 0.1:
        other = rng.choice([brief for gesture, brief in _BRIEF.items() if gesture != intent])
        pattern = rng.choice(
            [
                f"{other}(,| -|...|) ({wordings.CORRECTION})(,|) (i mean |||)COMMAND",
                f"(COMMAND(,|) not {other}|(don't|do not|not) {other}(,|) COMMAND)",
                "(don't|do not) (stop|turn|wait|move)(,|) (just|only|) COMMAND",
                f"COMMAND(,|) (and|then|and then) {other}",
            ]
        )
    opener, closer = f"({wordings.BEFORE})(,||) ", f"(,||) ({wordings.AFTER})"
    return opener * rng.choice([0, 0, 0, 1, 1, 2]) + pattern + closer * rng.choice([0, 0, 0, 0, 1, 1, 2])
