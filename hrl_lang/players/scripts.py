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
from hrl_lang.envs.keygate import actions
from hrl_lang.envs.keygate.env import KeyGateState
from hrl_lang.envs.keygate.scene import Scene
from hrl_lang.envs.keygate.shaping import HandShaped
from hrl_lang.envs.keygate.view import view_of
from hrl_lang.envs.protocol import Environment
from hrl_lang.envs.registry import CHAIN
from hrl_lang.players import drills, menu, phrasebook, scripted, setter, solver
from hrl_lang.players.play import Flaws


class KeyGateScripts:
    menu: Sequence[MenuEntry] = tuple(menu.COMMANDS)
    scarce_task = CHAIN

    def demonstrations(self, config: Config, seed: int) -> Demonstrations:
        flaws = Flaws(slow_share=config.demos.slow_share)
        parts = scripted.collect(config.demos.episodes, seed, config.demos.on_task_share, flaws)
        if CHAIN in config.env.task_names and config.demos.chains:
            parts = itertools.chain(parts, [scripted.solved_chains(config.demos.chains, seed, config.env.stages)])
        if config.trains_low_level and config.low.drills:
            parts = itertools.chain(parts, drills.collect(config.low.drills, seed))
        return Demonstrations.join(parts)

    def rewordings(self, count: int, rng: random.Random, drilled: bool) -> Iterator[tuple[str, str]]:
        return phrasebook.pairs(count, rng, drilled)

    def hand_shaped(self, env: Environment) -> Environment:
        return HandShaped(env)

    def pair(self) -> "LivePair":
        return LivePair()


class LivePair:
    """They go for the apple, without the mistakes that they make on purpose in `collect`."""

    def __init__(self) -> None:
        self._knowledge = setter.Knowledge.blank()
        self._command: solver.Command | None = None
        self._at_order: KeyGateState | None = None

    def speak(self, state: KeyGateState) -> str | None:
        turned = float(state.scene.yaw - (self._at_order or state).scene.yaw)
        self._knowledge, command, lost = _plan(self._knowledge, state.scene, turned)
        return None if lost else menu.sentence_for(command)

    def hear(self, state: KeyGateState, sentence: str) -> None:
        self._command, self._at_order = menu.command_for(sentence), state

    def act(self, state: KeyGateState) -> Int[np.ndarray, "10"]:
        if self._command is None or self._at_order is None:
            return actions.IDLE
        return np.asarray(_obey(state.scene, self._command, state.time - self._at_order.time))


@jax.jit
def _plan(
    knowledge: setter.Knowledge, scene: Scene, turned: Float[Array, ""]
) -> tuple[setter.Knowledge, solver.Command, Bool[Array, ""]]:
    view = view_of(scene)
    knowledge = setter.notice(knowledge, view)
    return knowledge, *setter.plan(knowledge, view, turned)


@jax.jit
def _obey(scene: Scene, command: solver.Command, taken: Int[Array, ""]) -> Int[Array, "10"]:
    return solver.act(view_of(scene), command, taken)[0]
