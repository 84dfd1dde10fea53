"""What a world's scripted players offer to the browser. They are found through the registry."""

import pkgutil
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hrl_lang.envs.protocol import State
from hrl_lang.envs.worlds import World


class MenuEntry(NamedTuple):
    """A command that the scripted Solver knows. Those with one `button` differ in the `variant` that is picked."""

    group: str
    button: str
    variant: str
    sentence: str


class ScriptedPair(Protocol):
    """The scripted Setter and Solver of one live episode."""

    def speak(self, state: State) -> str:
        """Returns the Setter's sentence for the next turn, from the menu."""

    def hear(self, state: State, sentence: str) -> None:
        """Takes note of a new order, whoever gave it."""

    def act(self, state: State) -> np.ndarray:
        """Returns the Solver's action under the last order."""


class Scripts(Protocol):
    menu: Sequence[MenuEntry]

    def pair(self) -> ScriptedPair: ...


def scripts_of(world: World) -> Scripts | None:
    return pkgutil.resolve_name(world.entry.scripts)() if world.entry.scripts else None
