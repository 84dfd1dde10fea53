"""One live episode: the world, its machines, and what is said. Pace and people are `game`'s business."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray

from hrl_lang.agents.agent import Agent
from hrl_lang.demos import menu, store
from hrl_lang.demos.store import Player, Utterance
from hrl_lang.envs.keygate import actions
from hrl_lang.envs.keygate.env import KeyGate
from hrl_lang.web import machines
from hrl_lang.web.machines import Order
from hrl_lang.web.world import World

KINDS = ("person", "scripted", "agent")
GOALS = ("apple", "errands")


class Pairing(NamedTuple):
    """The kind of player in each role."""

    setter: str
    solver: str


class Cast(NamedTuple):
    setter: Player
    solver: Player
    watcher: Player | None = None  # A person who may overrule a Setter that is a machine.


class Episode:
    """Making one blocks on JAX, and so do `consult`, `step` and `record`."""

    def __init__(self, env: KeyGate, agent: Agent, pairing: Pairing, key: PRNGKeyArray) -> None:
        level_key, machine_key = jax.random.split(key)
        self.world = World(env, level_key)
        self._setter, self._solver = machines.cast(agent, *pairing, machine_key)
        self.utterances: list[Utterance] = []
        self.order, self._yaw_at_order = Order(""), self._yaw

    @property
    def _yaw(self) -> float:
        return float(self.world.scene.yaw)

    def consult(self) -> Order | None:
        """What a machine Setter would say. It must be asked once a turn, overruled or not, since it remembers."""
        return self._setter.speak(self.world.scene, self._yaw - self._yaw_at_order) if self._setter else None

    def hear(self, order: Order, seconds: float, role: str = "setter", overrules: bool = False) -> None:
        self.utterances.append(Utterance(self.world.steps, round(seconds, 3), role, order.text, overrules))
        if role == "setter":
            self.order, self._yaw_at_order = order, self._yaw

    def step(self, persons_action: Int[np.ndarray, "10"]) -> bool:
        """Tells whether the picture has changed."""
        if self._solver is None:
            return self.world.step(persons_action)
        return self.world.step(self._solver.act(self.world.scene, self.order, self._yaw - self._yaw_at_order))

    @property
    def is_overruled(self) -> bool:
        return any(said.overrules for said in self.utterances)

    def record(self, cast: Cast, goal: str) -> store.Demonstrations:
        world = self.world
        episode = store.Episode(
            world.task, goal, world.steps, world.status.success, cast.setter, cast.solver, tuple(self.utterances)
        )
        overruler = cast.watcher if self.is_overruled else None
        return store.Demonstrations([dataclasses.replace(episode, overruler=overruler)], world.frames())


def warm_up(env: KeyGate, agent: Agent, key: PRNGKeyArray) -> None:
    """Compiles all that play needs, so that no game stalls."""
    for pairing in (Pairing("agent", "agent"), Pairing("agent", "scripted"), Pairing("scripted", "person")):
        episode = Episode(env, agent, pairing, key)
        # Twice, since what a compiled function returns may differ in type from what it was first given.
        for _ in range(2):
            episode.hear(episode.consult() or Order.of(menu.ENTRIES[0]), 0)
            episode.step(actions.IDLE)
            episode.world.picture()
