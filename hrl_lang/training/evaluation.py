"""Success on levels that neither the demonstrations nor training have seen."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from scipy import stats

from hrl_lang import progress, seeds, trees
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.envs.protocol import Environment
from hrl_lang.errors import InputError, check_count


@dataclasses.dataclass(frozen=True)
class Evaluation:
    episodes: int  # For each task.
    seed: int
    successes: dict[str, int]  # Empty where success is undefined.
    returns: dict[str, float] = dataclasses.field(default_factory=dict, kw_only=True)  # Means.
    # For each step of the plan, if there is one, the share of episodes in which it happened.
    reached: list[float] = dataclasses.field(default_factory=list, kw_only=True)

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

    @property
    def telling_returns(self) -> dict[str, float]:
        """Those that are not just the success rate over again."""
        return {
            task: mean for task, mean in self.returns.items() if not np.isclose(mean, self.success.get(task, np.nan))
        }

    def as_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in dataclasses.asdict(self).items() if value or name != "reached"}
        return {"success": self.success, "interval": self.interval, **fields}

    def summary(self) -> str:
        measures = {"success": self.success, "return": self.telling_returns}
        return ", ".join(" ".join([name, *(f"{v:.2f}" for v in by.values())]) for name, by in measures.items() if by)

    def table(self) -> str:
        rows = [
            f"{task:<18} {self.success[task]:7.3f}  {low:.3f} to {high:.3f}"
            for task, (low, high) in self.interval.items()
        ]
        header = [f"{'task':<18} success  95% interval ({self.episodes} unseen levels each)"] if rows else []
        means = [
            f"{task}: mean return {mean:.4g} in {self.episodes} episodes" for task, mean in self.telling_returns.items()
        ]
        return "\n".join([*header, *rows, *means])


def has_success(env: Environment, paid_before_the_end: object) -> bool:
    """Where reward flows all along, an end is no sign of success: CartPole pays for the step on which it falls."""
    return not paid_before_the_end or jax.eval_shape(lambda: env.is_success(env.start(jax.random.key(0)))) is not None


def evaluate(
    agent: Agent, episodes: int, seed: int, first_level: int = 0, on_progress: Callable[[int], object] = lambda _: None
) -> Evaluation:
    """Plays `episodes` levels of each task."""
    tasks = agent.world.tasks
    successes, returns, paid_before_the_end = dict.fromkeys(tasks, 0), dict.fromkeys(tasks, 0.0), False
    reached = np.zeros(len(agent.subgoals))
    for task in tasks:
        env = agent.world.make(task)
        policy = agent.pure_policy(env)
        for done in range(0, episodes, rollout.BATCH):
            count = min(rollout.BATCH, episodes - done)
            for steps in rollout.play(env, policy, rollout.level_keys(agent.world, task, seed, first_level + done)):
                counted = jax.device_get((steps.running, steps.outcome, steps.success, steps.happened))
                running, outcome, success, happened = trees.index(counted, slice(count))
                reached += 0 if happened is None else happened[running & outcome.last].sum(axis=0)
                successes[task] += int(success.sum())
                returns[task] += float(np.sum(outcome.reward, where=running, dtype=float))
                paid_before_the_end |= bool(np.any(running & ~outcome.last & (outcome.reward != 0)))
                if not running[:, -1].any():
                    break
            on_progress(count)
    if not trees.is_finite(returns):
        raise InputError("The environment's reward became NaN or infinite; keep it finite.")
    means = {task: total / episodes for task, total in returns.items()}
    successes = successes if has_success(env, paid_before_the_end) else {}
    return Evaluation(episodes, seed, successes, returns=means, reached=(reached / episodes / len(tasks)).tolist())


def with_progress(agent: Agent, episodes: int, seed: int) -> Evaluation:
    seed = seeds.check(seed)
    episodes = check_count("episodes", episodes)
    with progress.bar("evaluation", episodes * len(agent.world.tasks), "level") as bar:
        return evaluate(agent, episodes, seed, on_progress=bar.update)
