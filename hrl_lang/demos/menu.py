"""The scripted Solver's commands, each under one plain sentence, for play with partners that are not scripts.

The script cannot read. Whoever commands it picks an entry by number, and the sentence is for the record.
"""

from typing import NamedTuple

import numpy as np

from hrl_lang.demos.solver import Command, Intent
from hrl_lang.envs.keygate import layout
from hrl_lang.envs.keygate.scene import NONE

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


class Entry(NamedTuple):
    group: str
    sentence: str
    intent: int
    colour: int

    @property
    def command(self) -> Command:
        return Command(*np.array([self.intent, self.colour, NONE], np.int32))


ENTRIES = tuple(
    Entry(group, " ".join(sentence.format(colour=name).split()), intent, colour)
    for group, sentences in _GROUPS.items()
    for intent, sentence in sentences.items()
    for colour, name in [(NONE, ""), *(enumerate(layout.COLOURS) if "{colour}" in sentence else ())]
)
_BY_MEANING = {(entry.intent, entry.colour): entry for entry in ENTRIES}


def entry_for(command: Command) -> Entry:
    return _BY_MEANING[int(command.intent), int(command.colour)]
