"""BC+Q."""

from typing import Self

from jaxtyping import PRNGKeyArray

from experiments.rooms.learners.base import EPSILON, UNSET, Learner, Table, cloned, greedy, towards
from experiments.rooms.tables import Settings
from hrl_lang.envs import rooms
from hrl_lang.envs.rooms import Rooms, Steps


def q_learning(q: Table, step: Steps, settings: Settings) -> Table:
    target = settings.gain * step.reward + settings.discount * ~step.last * q[step.next_cell].max()
    return towards(q, step, target, settings.rate)


class CloningAndQ(Learner):
    """One-step Q-learning from Q-values initialised by behavioural cloning."""

    @classmethod
    def create(cls, env: Rooms, demos: Steps, key: PRNGKeyArray) -> Self:
        return cls(cloned(env, demos, key), UNSET)

    def play(self, env: Rooms, key: PRNGKeyArray) -> tuple[Self, Steps]:
        q, episode = rooms.play(env, key, self.q, greedy, EPSILON, lambda q, step: q_learning(q, step, self.settings))
        return self.replace(q=q), episode
