"""Success on levels that neither the demonstrations nor training have seen."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray
from scipy import stats

from hrl_lang import progress, seeds, trees
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.envs.keygate.levels import NAMES
from hrl_lang.errors import check_count

_BATCH = 128  # Fixed, so that one compilation serves every number of episodes.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    episodes: int  # For each task.
    seed: int
    successes: dict[str, int]  # Episodes that terminated on a positive reward.
    returns: dict[str, float] | None = dataclasses.field(default=None, kw_only=True)  # Means, in other environments.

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
        fields = {name: value for name, value in dataclasses.asdict(self).items() if value is not None}
        return {"success": self.success, "interval": self.interval, **fields}

    def summary(self) -> str:
        shown = {name: values for name, values in {"success": self.success, "return": self.returns}.items() if values}
        return ", ".join(" ".join([name, *(f"{v:.2f}" for v in values.values())]) for name, values in shown.items())

    def table(self) -> str:
        rows = [
            f"{task:<18} {self.success[task]:7.3f}  {low:.3f} to {high:.3f}"
            for task, (low, high) in self.interval.items()
        ]
        header = [f"{'task':<18} success  95% interval ({self.episodes} unseen levels each)"] if rows else []
        means = [
            f"{task}: mean return {mean:.4g} in {self.episodes} episodes" for task, mean in (self.returns or {}).items()
        ]
        return "\n".join([*header, *rows, *means])


@jax.jit
def _fold(key: PRNGKeyArray, task: int, numbers: Int[Array, " levels"]) -> PRNGKeyArray:
    return jax.vmap(lambda number: jax.random.fold_in(jax.random.fold_in(key, task), number))(numbers)


def level_keys(seed: int, task: str, first: int = 0, count: int = _BATCH) -> PRNGKeyArray:
    """The keys of a task's evaluation levels, from number `first` on."""
    number = NAMES.index(task) if task in NAMES else 0
    return _fold(seeds.key(seed, seeds.Stream.EVALUATION), number, jnp.arange(first, first + count))


def evaluate(
    agent: Agent, episodes: int, seed: int, first_level: int = 0, on_progress: Callable[[int], object] = lambda _: None
) -> Evaluation:
    """Plays `episodes` levels of each task."""
    successes, returns = dict.fromkeys(agent.tasks, 0), dict.fromkeys(agent.tasks, 0.0)
    only_at_the_end = True
    for task in agent.tasks:
        for done in range(0, episodes, _BATCH):
            count, keys = min(_BATCH, episodes - done), level_keys(seed, task, first_level + done)
            for decision in rollout.play(agent.environment(task), *agent.policy, keys):
                running, outcome = trees.index(jax.device_get((decision.running, decision.outcome)), slice(count))
                successes[task] += int(np.sum(running & outcome.terminated & (outcome.reward > 0)))
                returns[task] += float(np.sum(outcome.reward, where=running, dtype=float)) / episodes
                only_at_the_end &= not np.any(running & ~outcome.last & (outcome.reward != 0))
            on_progress(count)
    # Where reward flows all along, an end is no sign of success: CartPole pays for the step on which it falls.
    return Evaluation(
        episodes, seed, successes if only_at_the_end else {}, returns=None if agent.foreign is None else returns
    )


def with_progress(agent: Agent, episodes: int, seed: int) -> Evaluation:
    seeds.check(seed)
    episodes = check_count("episodes", episodes)
    with progress.bar("evaluation", episodes * len(agent.tasks), "level") as bar:
        return evaluate(agent, episodes, seed, on_progress=bar.update)
