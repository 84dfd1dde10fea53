"""What all the games of a server share."""

import dataclasses
import itertools
import secrets
from typing import Any

import jax
import numpy as np

from hrl_lang import seeds
from hrl_lang.agents.agent import Agent
from hrl_lang.demos.scripts import scripts_of
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError
from hrl_lang.web.episode import Episode, Pairing
from hrl_lang.web.saver import Saver
from hrl_lang.web.settings import TIME_LIMIT, Settings


class Venue:
    """The world, agent and saver of a server. Without an agent or scripts, only people play."""

    def __init__(self, settings: Settings, world: World, agent: Agent | None, agent_name: str) -> None:
        self.settings, self.agent, self.agent_name = settings, agent, agent_name
        limit = settings.time_limit or (TIME_LIMIT if world.entry.tasks else max(TIME_LIMIT, world.time_limit))
        self._world = dataclasses.replace(world, tasks=settings.tasks or world.tasks, time_limit=limit)
        self.env, self.scripts = self._world.make(), scripts_of(world)
        self.menu = self.scripts.menu if self.scripts else ()
        self.follows = agent is not None and "low" in agent.params
        # In a world with scripts, people who want to move the avatar use the Solver's link.
        self.can_take_over = self.follows and bool(self.env.keyboard_controls.keys) and not self.scripts
        if not (agent or self.env.keyboard_controls.keys):
            raise InputError("This environment has too many actions for a keyboard; give it `keyboard_controls`.")
        seed = secrets.randbits(32) if settings.seed is None else settings.seed
        self._key = seeds.key(seed, seeds.Stream.DEMONSTRATIONS)
        self._numbers = itertools.count()
        self.saver = None if settings.out is None else Saver(settings.out, self._world)
        if self.saver and self.saver.checksum is not None:
            # The set's checksum changes as the set grows, so a restart does not repeat the levels that it holds.
            self._key = jax.random.fold_in(self._key, np.uint32(self.saver.checksum))

    @property
    def is_held(self) -> bool:
        """Whether a failed save blocks new episodes."""
        return self.saver is not None and self.saver.is_refused

    @property
    def pairings(self) -> list[Pairing]:
        """The pairings that this server can play."""
        scripted = ["scripted"] if self.scripts else []
        setters = ["person", *(["agent"] if self.agent and self.agent.speaks else []), *scripted]
        solvers = [
            *(["person"] if self.env.keyboard_controls.keys else []),
            *(["agent"] if self.follows else []),
            *scripted,
        ]
        # A flat agent is both at once, and can only be watched.
        flat = [Pairing("agent", "agent")] if self.agent and not self.follows else []
        return [*itertools.starmap(Pairing, itertools.product(setters, solvers)), *flat]

    def warm_up(self) -> None:
        """Compiles all that play needs, so that no game stalls."""
        if self.agent and self.follows:
            _ = self.agent.idling
        for pairing in self.pairings:
            episode = self._episode(pairing, 0)
            # Twice, since what a compiled function returns may differ in type from what it was first given.
            for _ in range(2):
                episode.hear(episode.consult() or (self.menu[0].sentence if self.menu else ""))
                episode.step(self.env.sample_action(self._key) if pairing.solver == "person" else None)  # type: ignore[arg-type]
                episode.picture()

    def begin(self, pairing: Pairing) -> Episode:
        return self._episode(pairing, next(self._numbers))

    def describe(self) -> dict[str, Any]:
        """Returns what a page needs to know of the world."""
        briefing, controls = self.env.briefing, self.env.keyboard_controls
        return {
            "rules": briefing.rules,
            "example": briefing.example or next(iter(self.agent.sentences if self.agent else ()), ""),
            "won": briefing.won,
            "goals": [goal._asdict() for goal in briefing.goals],
            "time_limit": min(self._world.time_limit, self.env.own_time_limit or self._world.time_limit),
            "pairings": self.pairings,
            "follows": self.follows,
            "can_take_over": self.can_take_over,
            "prefers_agent": self.agent is not None and self.agent_name != "shipped",
            "keys": [[key.code, key.label] for key in controls.keys],
            "turn_based": controls.idle is None,
            "mouse": bool(controls.mouse),
            "wheel": controls.wheel,
            "sentences": self.agent.sentences if self.agent else (),
            "menu": [entry._asdict() for entry in self.menu],
        }

    def _episode(self, pairing: Pairing, number: int) -> Episode:
        task_key, key = jax.random.split(jax.random.fold_in(self._key, number))
        task = self._world.tasks[int(jax.random.randint(task_key, (), 0, len(self._world.tasks)))]
        return Episode(self._world, task, self.agent, self.scripts, pairing, key)
