"""How an environment presents itself to people and to language models."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from hrl_lang.errors import InputError

# Keys for actions that have a usual name, and then for any others.
_USUAL_KEYS = {
    **dict.fromkeys(["left", "west", "action 0 down"], "ArrowLeft"),
    **dict.fromkeys(["right", "east", "action 0 up"], "ArrowRight"),
    **dict.fromkeys(["up", "forward", "north", "action 1 up"], "ArrowUp"),
    **dict.fromkeys(["down", "back", "south", "action 1 down"], "ArrowDown"),
    **dict.fromkeys(["toggle", "interact", "fire"], "Space"),
    "pickup": "KeyE",
    "drop": "KeyQ",
}
_SPARE_KEYS = [*(f"Digit{digit}" for digit in "1234567890"), *(f"Key{letter}" for letter in "WRTYUIOPASDFGHJKLZXVBNM")]


class Key(NamedTuple):
    """Sets one entry of the action to `value`. `code` is a browser's name for the key, such as "KeyW" or "ArrowUp"."""

    code: str
    label: str
    entry: int
    value: float


class MouseAxis(NamedTuple):
    """An entry of the action that the mouse steers. `radians[i]` is the turn `i + 1` bins from the idle one."""

    entry: int
    radians: tuple[float, ...]


@dataclasses.dataclass(frozen=True)
class Controls:
    """How a person acts.

    Attributes:
        keys: The keys, which the page also shows as buttons.
        idle: The action when no key is down. With it, time runs on while a person plays, and keys are held.
            Without it, each press is one step, and the entries that it does not set are 0.
        mouse: What moving the mouse left and up does. It needs `idle`.
        wheel: The codes of the keys that rolling the wheel forward and back stands for.
    """

    keys: tuple[Key, ...]
    idle: tuple[float, ...] | None = None
    mouse: tuple[MouseAxis, ...] = ()
    wheel: tuple[str, ...] = ()

    @classmethod
    def of(cls, choices: Sequence[tuple[str, int, float]], idle: tuple[float, ...] | None = None) -> "Controls":
        """Finds a key for each label, entry and value. Where there are too many, none gets a key."""
        usual, spare = dict(_USUAL_KEYS), list(_SPARE_KEYS)
        keys: list[Key] = []
        for label, entry, value in choices:
            if (code := usual.get(label)) is None or any(key.code == code for key in keys):
                if not spare:
                    return cls((), idle)
                code = spare.pop(0)
            keys.append(Key(code, label, entry, value))
        return cls(tuple(keys), idle)


class Goal(NamedTuple):
    """What people may say that an episode is for. The recording keeps its `name`."""

    name: str
    title: str
    summary: str


@dataclasses.dataclass(frozen=True)
class Briefing:
    """What players are told before they play, and the pace at which they see the world."""

    rules: str = ""  # For people.
    instructions: str = ""  # For a language model. Without them, it gets the rules and the agent's own sentences.
    example: str = ""  # A sentence.
    won: str = "solved"  # The caption of a success.
    goals: tuple[Goal, ...] = ()  # The first is the task itself.
    step_seconds: float = 0.15


class Status(NamedTuple):
    """What a person's page shows beside the picture."""

    text: str = ""
    settling: bool = False  # The world is in motion, and should not wait for a key.
    click: str = ""  # The code of the key that a click on the view stands for.
    lost: str = ""  # Why the task can no longer be done, if it cannot. It counts only while the episode runs.
    words: str = ""  # What the world itself says, such as a mission.


def as_image(picture: Any, least_height: int, most_height: int) -> Image.Image:
    """Scales a rendered frame, up by a whole factor or down, so that its height lies within the bounds."""
    pixels = np.asarray(picture)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[-1] != 3:
        raise InputError(f"render must give uint8 [height, width, 3], not {pixels.dtype} {list(pixels.shape)}.")
    factor = -(-least_height // len(pixels))
    image = Image.fromarray(pixels.repeat(factor, axis=0).repeat(factor, axis=1))
    image.thumbnail((4 * most_height, most_height))
    return image
