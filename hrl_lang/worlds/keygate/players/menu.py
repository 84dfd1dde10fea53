"""The scripted Solver's commands, each under one plain sentence, for play with partners that are not scripts.

The script cannot read. Whoever commands it picks an entry, and it looks that sentence up.
"""

import numpy as np

from hrl_lang.demos.scripts import MenuEntry
from hrl_lang.worlds.keygate import layout
from hrl_lang.worlds.keygate.players.solver import Command, Intent
from hrl_lang.worlds.keygate.scene import NONE

_GROUPS = {
    "Move": {
        Intent.FORWARD: "move forward",
        Intent.BACK: "move back",
        Intent.STEP_LEFT: "step left",
        Intent.STEP_RIGHT: "step right",
        Intent.TURN_LEFT: "turn left",
        Intent.TURN_RIGHT: "turn right",
        Intent.TURN_AROUND: "turn around",
        Intent.WAIT: "stop",
    },
    "Look": {
        Intent.LOOK_AROUND: "look around",
        Intent.LOOK_UP: "look up",
        Intent.LOOK_DOWN: "look down",
        Intent.LOOK_AHEAD: "look ahead",
        Intent.INSPECT_SENSORS: "check the sensors",
    },
    "Keys": {
        Intent.PICK_UP: "pick up the {colour} key",
        Intent.GO_TO: "go to the {colour} key",
        Intent.LOOK_AT: "look at the {colour} key",
        Intent.STACK_ON: "put it on the {colour} key",
    },
    "Hand": {
        Intent.DROP: "drop it",
        Intent.USE_SENSOR: "put it on the sensor",
        Intent.RAISE: "raise it",
        Intent.LOWER: "lower it",
        Intent.EXTEND: "hold it out",
        Intent.RETRACT: "pull it in",
        Intent.ROLL: "roll it",
        Intent.TILT: "tilt it",
        Intent.SPIN: "spin it",
    },
    "Go": {
        Intent.ENTER_LEFT_BAY: "jump down on the left",
        Intent.ENTER_RIGHT_BAY: "jump down on the right",
        Intent.EAT_APPLE: "eat the apple",
        Intent.GO_TO_START: "go back to the start",
        Intent.GO_TO_LEFT_CORNER: "go to the left corner",
        Intent.GO_TO_RIGHT_CORNER: "go to the right corner",
    },
}


def _sentence(pattern: str, colour: str) -> str:
    return " ".join(pattern.format(colour=colour).split())


# The intent and the colour of each entry.
COMMANDS = {
    MenuEntry(group, _sentence(pattern, ""), variant, _sentence(pattern, name)): (int(intent), colour)
    for group, patterns in _GROUPS.items()
    for intent, pattern in patterns.items()
    for colour, name in [(NONE, ""), *(enumerate(layout.COLOURS) if "{colour}" in pattern else ())]
    for variant in [f"{name or 'any'} key" if "{colour}" in pattern else ""]
}
_MEANINGS = {entry.sentence: meaning for entry, meaning in COMMANDS.items()}
_SENTENCES = {meaning: sentence for sentence, meaning in _MEANINGS.items()}


def sentence_for(command: Command) -> str:
    return _SENTENCES[int(command.intent), int(command.colour)]


def command_for(sentence: str) -> Command | None:
    return Command(*np.array([*_MEANINGS[sentence], NONE, 0], np.int32)) if sentence in _MEANINGS else None
