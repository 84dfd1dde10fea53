"""Puts the scripted Setter's commands into words. It only writes: no agent reads sentences back with it."""

import enum
import random

from hrl_lang.worlds.keygate.players import patterns


class Intent(enum.IntEnum):
    WAIT = 0
    FORWARD = enum.auto()
    BACK = enum.auto()
    STEP_LEFT = enum.auto()
    STEP_RIGHT = enum.auto()
    TURN_LEFT = enum.auto()
    TURN_RIGHT = enum.auto()
    TURN_AROUND = enum.auto()
    LOOK_AROUND = enum.auto()
    LOOK_UP = enum.auto()
    LOOK_DOWN = enum.auto()
    LOOK_AHEAD = enum.auto()
    RAISE = enum.auto()
    LOWER = enum.auto()
    EXTEND = enum.auto()
    RETRACT = enum.auto()
    ROLL = enum.auto()
    TILT = enum.auto()
    SPIN = enum.auto()
    DROP = enum.auto()
    LOOK_AT = enum.auto()
    GO_TO = enum.auto()
    PICK_UP = enum.auto()
    STACK_ON = enum.auto()
    INSPECT_SENSORS = enum.auto()
    GO_TO_START = enum.auto()
    GO_TO_LEFT_CORNER = enum.auto()
    GO_TO_RIGHT_CORNER = enum.auto()
    USE_SENSOR = enum.auto()
    ENTER_LEFT_BAY = enum.auto()
    ENTER_RIGHT_BAY = enum.auto()
    EAT_APPLE = enum.auto()
    # Only drills have these.
    JUMP_DOWN = enum.auto()
    GO_TO_SENSOR = enum.auto()


WALKS = Intent.FORWARD, Intent.BACK, Intent.STEP_LEFT, Intent.STEP_RIGHT
TURNS = Intent.TURN_LEFT, Intent.TURN_RIGHT
KEY_INTENTS = Intent.LOOK_AT, Intent.GO_TO, Intent.PICK_UP, Intent.STACK_ON
SENSOR_INTENTS = Intent.USE_SENSOR, Intent.GO_TO_SENSOR


def both_sides(left: Intent, right: Intent, pattern: str) -> dict[Intent, str]:
    return {left: pattern.replace("SIDE", "left"), right: pattern.replace("SIDE", "right")}


# KEY stands for the key that is meant, and HUE for the colour of a sensor, if one is named.
PATTERNS = {
    Intent.WAIT: "stop|wait|stay (there|still)|hold on|do not move",
    Intent.FORWARD: "(move|go|walk|step) (forward|ahead|straight)|keep going|forward",
    Intent.BACK: "(move|go|walk|step) (back|backwards)|back (up|away)|reverse",
    **both_sides(Intent.STEP_LEFT, Intent.STEP_RIGHT, "(move|step|slide) (to the |to your ||)SIDE|sidestep SIDE"),
    **both_sides(Intent.TURN_LEFT, Intent.TURN_RIGHT, "(turn|turn|rotate|face|look) (to the |to your ||)SIDE"),
    Intent.TURN_AROUND: "(turn|spin) around|face the other way|look behind you|turn back",
    Intent.LOOK_AROUND: "look around|(search|scan) the room|look for (more|other) keys",
    Intent.LOOK_UP: "look (up|higher)|look at the ceiling|raise your head",
    Intent.LOOK_DOWN: "look (down|lower)|look at (the floor|your feet)|lower your head",
    Intent.LOOK_AHEAD: "look (ahead|straight ahead|forward)|level your head",
    Intent.RAISE: "(raise|lift) it( up| higher|)|hold it (up|higher)",
    Intent.LOWER: "lower it( a bit|)|hold it lower",
    Intent.EXTEND: "hold it (out|further away)|(reach|stretch) out",
    Intent.RETRACT: "(pull|bring) it (in|closer)|hold it closer",
    Intent.ROLL: "roll it( over|)|flip it sideways",
    Intent.TILT: "(tilt|tip) it( up| back|)",
    Intent.SPIN: "(spin|twist|rotate) it",
    Intent.DROP: "drop (it|it|that|the key)|put (it|that) down|let (it go|go)|release it|wrong (one|key), drop it",
    Intent.LOOK_AT: "(look at|face|turn to|turn towards) KEY",
    Intent.GO_TO: "(go|walk|move|head) (to|towards) KEY|(approach|stand by) KEY",
    Intent.PICK_UP: "(pick up|pick up|grab|take|get|fetch|lift) KEY|(go and get|find and grab|we need) KEY|pick KEY up",
    Intent.STACK_ON: "(put|place|stack|set) it (on|on top of) KEY",
    Intent.INSPECT_SENSORS: (
        "(go|walk|head) to the (edge|ledge)( and look down|)|(check|look at|inspect) the (sensors|pads)"
        "|look over the (edge|ledge)"
    ),
    Intent.GO_TO_START: "(go back|return|walk) to the start|come back here|return to where you began",
    **both_sides(Intent.GO_TO_LEFT_CORNER, Intent.GO_TO_RIGHT_CORNER, "(go to|walk to|stand in) the SIDE corner"),
    Intent.USE_SENSOR: (
        "(put|place|set|drop|leave) (it|it|the key) on the HUE (sensor|pad|square)|(open|unlock) the HUE gate"
    ),
    **both_sides(
        Intent.ENTER_LEFT_BAY,
        Intent.ENTER_RIGHT_BAY,
        "(jump|go|hop|head) down (on|to) the SIDE( side|)|(go to|jump into|enter|take) the SIDE (bay|side)"
        "|(go|head) to the SIDE gate",
    ),
    Intent.EAT_APPLE: "(eat|get|take|go to|go and eat|walk to) the (golden |||)apple|go through the gate",
    Intent.JUMP_DOWN: "(jump|go|hop) down",
    Intent.GO_TO_SENSOR: "(go|walk|head) to the HUE (sensor|pad|square)",
}
_NOUNS = {None: "key|key|one|object", "cube": "cube|block|box", "ball": "ball|sphere", "cylinder": "cylinder|can"}
_MANNERS = "(please |now |ok |good, ||||||||||||)COMMAND"


def phrase(intent: Intent, colour: str | None, shape: str | None, rng: random.Random, polite: bool = True) -> str:
    """One of the ways to say `intent`. A key is named by whichever of its colour and shape are given."""
    return patterns.spell(_MANNERS if polite else "COMMAND", rng, _names(intent, colour, shape))


def every_phrase(intent: Intent, colour: str | None, shape: str | None) -> set[str]:
    return patterns.spell_all(_MANNERS, _names(intent, colour, shape))


def _names(intent: Intent, colour: str | None, shape: str | None) -> dict[str, str]:
    noun = _NOUNS[shape] if colour or shape else "key|key|object"
    key = f"the {colour} ({noun})" if colour else f"the ({noun})"
    return {"COMMAND": PATTERNS[intent], "KEY": key, "HUE": colour or ""}
