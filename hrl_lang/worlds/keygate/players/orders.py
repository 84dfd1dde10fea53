"""Draws the orders that a person might give: any command, with an amount, a thing in view, or a second to follow."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from hrl_lang.worlds.keygate import actions
from hrl_lang.worlds.keygate.players import amounts, grammar
from hrl_lang.worlds.keygate.players.amounts import Amount
from hrl_lang.worlds.keygate.players.grammar import KEY_INTENTS, SENSOR_INTENTS, TURNS, WALKS, Intent

# People mostly steer and fetch, and those commands have the most wordings.
_WEIGHTS = dict.fromkeys(Intent, 1) | {Intent.WAIT: 2, Intent.GO_TO: 4, Intent.LOOK_AT: 3, Intent.STACK_ON: 2}
_WEIGHTS |= {Intent.FORWARD: 16, Intent.BACK: 13, Intent.TURN_LEFT: 14, Intent.TURN_RIGHT: 14}
_WEIGHTS |= {Intent.STEP_LEFT: 3, Intent.STEP_RIGHT: 3, Intent.TURN_AROUND: 7, Intent.DROP: 7, Intent.PICK_UP: 18}
_WEIGHTS |= {Intent.JUMP_DOWN: 5, Intent.GO_TO_SENSOR: 7, Intent.USE_SENSOR: 7}
PAIRED = (*WALKS, *TURNS, Intent.TURN_AROUND, Intent.DROP, Intent.PICK_UP, Intent.GO_TO, Intent.JUMP_DOWN)
_PAIR_SHARE, _AMOUNT_SHARE, _PAIRED_AMOUNT_SHARE = 0.25, 0.65, 0.35


class Things(NamedTuple):
    """What there is to refer to."""

    keys: Sequence[tuple[str, str]]  # Colours and shapes.
    sensors: Sequence[str]


class Part(NamedTuple):
    """One command of an order."""

    intent: Intent
    colour: str | None = None
    shape: str | None = None
    amount: Amount | None = None


Order = tuple[Part, ...]


def draw(things: Things, rng: random.Random) -> Order:
    if rng.random() >= _PAIR_SHARE:
        return (_part(list(Intent), things, _AMOUNT_SHARE, rng),)
    first = _part(PAIRED, things, _PAIRED_AMOUNT_SHARE, rng)
    # The low level attends to one key for as long as a sentence stands.
    taken = {first.intent, *(KEY_INTENTS if first.intent in KEY_INTENTS else ())}
    return first, _part([intent for intent in PAIRED if intent not in taken], things, _PAIRED_AMOUNT_SHARE, rng)


def plain(order: Order, rng: random.Random) -> str:
    """The order in the Setter's words."""
    if len(order) == 1 and not order[0].amount:
        return grammar.phrase(*order[0][:3], rng)
    return " then ".join(
        grammar.phrase(*part[:3], rng, polite=False) + _measure(part.intent, part.amount) for part in order
    )


def _part(intents: Sequence[Intent], things: Things, amount_share: float, rng: random.Random) -> Part:
    (intent,) = rng.choices(intents, [_WEIGHTS[intent] for intent in intents])
    if intent in KEY_INTENTS:
        colour, shape = rng.choice(things.keys)
        return Part(
            intent, *rng.choices([(colour, None), (colour, shape), (None, shape), (None, None)], [9, 4, 2, 5])[0]
        )
    if intent in SENSOR_INTENTS and rng.random() < 0.75:
        return Part(intent, rng.choice(things.sensors))
    if intent in (*WALKS, *TURNS) and rng.random() < amount_share:
        return Part(intent, amount=amounts.distance(rng) if intent in WALKS else amounts.angle(rng))
    return Part(intent)


def _measure(intent: Intent, amount: Amount | None) -> str:
    if amount is None:
        return ""
    if intent in TURNS:
        return f" {amount.steps * amounts.DEGREES_PER_STEP} degrees"
    return f" {round(100 * amount.steps * actions.STRIDE)} cm"
