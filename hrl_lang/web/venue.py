"""What all the games of a server share."""

import itertools
import secrets

import jax
from jaxtyping import PRNGKeyArray

from hrl_lang import envs, seeds
from hrl_lang.agents.agent import Agent
from hrl_lang.errors import InputError
from hrl_lang.web.episode import Episode, Pairing, warm_up
from hrl_lang.web.recorder import Recorder
from hrl_lang.web.settings import Settings


class Venue:
    def __init__(self, settings: Settings, agent: Agent, agent_name: str) -> None:
        if "high" not in agent.params:
            raise InputError("A flat agent neither speaks nor listens; give a hierarchical run, or drop --run.")
        self.settings, self.agent, self.agent_name = settings, agent, agent_name
        self.env = envs.make(settings.tasks, "objects", time_limit=settings.time_limit)
        seed = secrets.randbits(32) if settings.seed is None else settings.seed
        self._key = seeds.key(seed, seeds.Stream.DEMONSTRATIONS)
        self._numbers = itertools.count()
        self.recorder = None if settings.out is None else Recorder(settings.out)

    def warm_up(self) -> None:
        warm_up(self.env, self.agent, self._level_key(0))

    def begin(self, pairing: Pairing) -> Episode:
        return Episode(self.env, self.agent, pairing, self._level_key(next(self._numbers)))

    def _level_key(self, number: int) -> PRNGKeyArray:
        return jax.random.fold_in(self._key, number)
