"""The scripted players, as the registry hands them to training and to the browser."""

import itertools
import random
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from hrl_lang.config import Config
from hrl_lang.demos.scripts import MenuEntry
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs.keygate import actions, layout
from hrl_lang.envs.keygate.env import KeyGateState
from hrl_lang.envs.keygate.scene import Scene
from hrl_lang.envs.keygate.shaping import HandShaped
from hrl_lang.envs.keygate.view import view_of
from hrl_lang.envs.protocol import Environment
from hrl_lang.envs.registry import CHAIN
from hrl_lang.players import menu, phrasebook, scripted, setter, solver


class KeyGateScripts:
    menu: Sequence[MenuEntry] = tuple(menu.COMMANDS)
    scarce_task = CHAIN

    def demonstrations(self, config: Config, seed: int) -> Demonstrations:
        parts = scripted.collect(config.demos.episodes, seed, config.demos.on_task_share)
        if CHAIN in config.env.task_names and config.demos.chains:
            parts = itertools.chain(parts, [scripted.solved_chains(config.demos.chains, seed, config.env.stages)])
        return Demonstrations.join(parts)

    def rewordings(self, count: int, rng: random.Random) -> Iterator[tuple[str, str]]:
        return phrasebook.pairs(count, layout.COLOURS, rng)

    def hand_shaped(self, env: Environment) -> Environment:
        return HandShaped(env)

    def pair(self) -> "LivePair":
        return LivePair()


class LivePair:
    """They go for the apple, without the mistakes that they make on purpose in `collect`."""

    def __init__(self) -> None:
        self._knowledge = setter.Knowledge.blank()
        self._command: solver.Command | None = None
        self._yaw_at_order: float | None = None

    def speak(self, state: KeyGateState) -> str | None:
        self._knowledge, command, lost = _plan(self._knowledge, state.scene, self._turned(state))
        return None if lost else menu.sentence_for(command)

    def hear(self, state: KeyGateState, sentence: str) -> None:
        self._command, self._yaw_at_order = menu.command_for(sentence), float(state.scene.yaw)

    def act(self, state: KeyGateState) -> Int[np.ndarray, "10"]:
        if self._command is None:
            return actions.IDLE
        return np.asarray(_obey(state.scene, self._command, self._turned(state)))

    def _turned(self, state: KeyGateState) -> float:
        return 0.0 if self._yaw_at_order is None else float(state.scene.yaw) - self._yaw_at_order


@jax.jit
def _plan(
    knowledge: setter.Knowledge, scene: Scene, turned: Float[Array, ""]
) -> tuple[setter.Knowledge, solver.Command, Bool[Array, ""]]:
    view = view_of(scene)
    knowledge = setter.notice(knowledge, view)
    return knowledge, *setter.plan(knowledge, view, turned)


@jax.jit
def _obey(scene: Scene, command: solver.Command, turned: Float[Array, ""]) -> Int[Array, "10"]:
    return solver.act(view_of(scene), command, turned)[0]
