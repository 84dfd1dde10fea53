"""What a world's scripted players offer to training and to the browser. They are found through the registry."""

import pkgutil
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hrl_lang.config import Config
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs.protocol import Environment, State
from hrl_lang.envs.worlds import World

DRILLS = "drills"  # The goal of scripted episodes that only the low level learns from.


class MenuEntry(NamedTuple):
    """A command that the scripted Solver knows. Those with one `button` differ in the `variant` that is picked."""

    group: str
    button: str
    variant: str
    sentence: str


class ScriptedPair(Protocol):
    """The scripted Setter and Solver of one live episode."""

    def speak(self, state: State) -> str | None:
        """The Setter's sentence for the next turn, from the menu. None gives the level up."""

    def hear(self, state: State, sentence: str) -> None:
        """Takes note of a new order, whoever gave it."""

    def act(self, state: State) -> np.ndarray:
        """The Solver's action under the last order."""


class Scripts(Protocol):
    menu: Sequence[MenuEntry]
    scarce_task: str  # The task whose episodes `demos.chain_share` repeats.

    def demonstrations(self, config: Config, seed: int) -> Demonstrations: ...

    def rewordings(self, count: int, rng: random.Random, drilled: bool) -> Iterator[tuple[str, str]]:
        """Pairs of a Setter's sentence and another way to say it; if `drilled`, of the drills' sentences too."""

    def hand_shaped(self, env: Environment) -> Environment: ...

    def pair(self) -> ScriptedPair: ...


def scripts_of(world: World) -> Scripts | None:
    return pkgutil.resolve_name(world.scripts)() if world.scripts else None
