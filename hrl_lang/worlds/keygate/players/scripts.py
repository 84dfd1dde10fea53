"""The scripted players, as the registry hands them to the browser."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from hrl_lang.demos.scripts import MenuEntry
from hrl_lang.worlds.keygate import actions
from hrl_lang.worlds.keygate.env import KeyGateState
from hrl_lang.worlds.keygate.players import menu, setter, solver
from hrl_lang.worlds.keygate.scene import Scene
from hrl_lang.worlds.keygate.view import view_of


class KeyGateScripts:
    menu: Sequence[MenuEntry] = tuple(menu.COMMANDS)

    def pair(self) -> "LivePair":
        return LivePair()


class LivePair:
    """A Setter and a Solver that go for the apple, without the mistakes that they make on purpose in `collect`."""

    def __init__(self) -> None:
        self._knowledge = setter.Knowledge.blank()
        self._command: solver.Command | None = None
        self._at_order: KeyGateState | None = None

    def speak(self, state: KeyGateState) -> str:
        self._knowledge, command = _plan(self._knowledge, state.scene)
        return menu.sentence_for(command)

    def hear(self, state: KeyGateState, sentence: str) -> None:
        self._command, self._at_order = menu.command_for(sentence), state

    def act(self, state: KeyGateState) -> Int[np.ndarray, "10"]:
        if self._command is None or self._at_order is None:
            return actions.IDLE
        return np.asarray(_obey(state.scene, self._command, state.time - self._at_order.time))


@jax.jit
def _plan(knowledge: setter.Knowledge, scene: Scene) -> tuple[setter.Knowledge, solver.Command]:
    """Plans the next command. It ignores the script's guess that a level is lost, as people turn for many reasons."""
    view = view_of(scene)
    knowledge = setter.notice(knowledge, view)
    return knowledge, setter.plan(knowledge, view, jnp.float32(0))[0]


@jax.jit
def _obey(scene: Scene, command: solver.Command, taken: Int[Array, ""]) -> Int[Array, "10"]:
    return solver.act(view_of(scene), command, taken)[0]
