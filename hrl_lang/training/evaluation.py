"""Success on levels that neither the demonstrations nor training have seen."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray
from scipy import stats

from hrl_lang import envs, seeds
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.errors import InputError

_BATCH = 128  # Fixed, so that one compilation serves every number of episodes.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    episodes: int  # For each task.
    seed: int
    successes: dict[str, int]

    @property
    def success(self) -> dict[str, float]:
        return {task: count / self.episodes for task, count in self.successes.items()}

    @property
    def interval(self) -> dict[str, tuple[float, float]]:
        """Wilson's 95% confidence intervals."""
        tests = {task: stats.binomtest(count, self.episodes) for task, count in self.successes.items()}
        return {
            task: (float(low), float(high))
            for task, test in tests.items()
            for low, high in [test.proportion_ci(method="wilson")]
        }

    def as_dict(self) -> dict[str, Any]:
        return {"success": self.success, "interval": self.interval, **dataclasses.asdict(self)}

    def table(self) -> str:
        rows = [
            f"{task:<18} {self.success[task]:7.3f}  {low:.3f} to {high:.3f}"
            for task, (low, high) in self.interval.items()
        ]
        return "\n".join([f"{'task':<18} success  95% interval ({self.episodes} unseen levels each)", *rows])


@jax.jit
def _fold(key: PRNGKeyArray, task: int, numbers: Int[Array, " levels"]) -> PRNGKeyArray:
    return jax.vmap(lambda number: jax.random.fold_in(jax.random.fold_in(key, task), number))(numbers)


def level_keys(seed: int, task: str, first: int = 0, count: int = _BATCH) -> PRNGKeyArray:
    """The keys of a task's evaluation levels, from number `first` on."""
    return _fold(seeds.key(seed, seeds.Stream.EVALUATION), envs.TASKS.index(task), jnp.arange(first, first + count))


def evaluate(
    agent: Agent, episodes: int, seed: int, first_level: int = 0, on_progress: Callable[[int], object] = lambda _: None
) -> Evaluation:
    """Plays `episodes` levels of each task."""
    if episodes < 1:
        raise InputError(f"The number of episodes must be at least 1, not {episodes}.")
    successes = dict.fromkeys(envs.TASKS, 0)
    for task in envs.TASKS:
        for done in range(0, episodes, _BATCH):
            count, keys = min(_BATCH, episodes - done), level_keys(seed, task, first_level + done)
            for decision in rollout.play(agent.environment(task), *agent.policy, keys):
                running, reward = np.asarray(decision.running)[:count], np.asarray(decision.outcome.reward)[:count]
                successes[task] += int(np.sum(running & (reward > 0)))
            on_progress(count)
    return Evaluation(episodes, seed, successes)
