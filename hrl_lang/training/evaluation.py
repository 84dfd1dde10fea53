"""Success on levels that neither the demonstrations nor training have seen."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray
from scipy import stats

from hrl_lang import progress, seeds, trees
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.policy import Policy
from hrl_lang.envs.protocol import Environment
from hrl_lang.errors import InputError, check_count
from hrl_lang.goals import honesty
from hrl_lang.goals.agent import PlanAgent


@dataclasses.dataclass(frozen=True)
class Evaluation:
    episodes: int  # For each task.
    seed: int
    successes: dict[str, int]  # Empty where success is undefined.
    _: dataclasses.KW_ONLY
    returns: dict[str, float] = dataclasses.field(default_factory=dict)  # Means.
    steps: int = 0  # Of the environment, in all these episodes.
    first_failure: dict[str, int] = dataclasses.field(default_factory=dict)  # The number of a level, by task.
    # For each step of the plan, if there is one. The last two are None for a sentence that was never said.
    reached: list[float] = dataclasses.field(default_factory=list)  # The share of episodes in which it happened.
    kept: list[float | None] = dataclasses.field(default_factory=list)  # How often, once said, it happened next.
    obeyed: list[float | None] = dataclasses.field(default_factory=list)  # How often it was done while it stood.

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
        fields = {name: value for name, value in dataclasses.asdict(self).items() if value != []}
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
    steps, first_failure = 0, dict[str, int]()
    reached, words = np.zeros(len(agent.subgoals)), np.zeros((3, len(agent.subgoals)), int)
    for task in tasks:
        env = agent.world.make(task)
        policy = agent.pure_policy(env)
        for done in range(0, episodes, rollout.BATCH):
            count = min(rollout.BATCH, episodes - done)
            played = _played(env, policy, rollout.level_keys(agent.world, task, seed, first_level + done), count)
            running, outcome, won = played.running, played.outcome, played.success.any(axis=1)
            steps += int(running.sum())
            successes[task] += int(won.sum())
            returns[task] += float(np.sum(outcome.reward, where=running, dtype=float))
            paid_before_the_end |= bool(np.any(running & ~outcome.last & (outcome.reward != 0)))
            if not won.all():
                first_failure.setdefault(task, first_level + done + int(won.argmin()))
            if agent.subgoals:
                reached += played.happened[running & outcome.last].sum(axis=0)
                for own, sentence, now in zip(running, played.sentence, played.reached, strict=True):
                    words += honesty.tally(sentence[own, 0] - 1, now[own])
            on_progress(count)
    if not trees.is_finite(returns):
        raise InputError("The environment's reward became NaN or infinite; keep it finite.")
    if not has_success(env, paid_before_the_end):
        successes, first_failure = {}, {}
    kept, obeyed = (
        [int(n) / int(said) if said else None for n, said in zip(row, words[0], strict=True)] for row in words[1:]
    )
    return Evaluation(
        episodes,
        seed,
        successes,
        returns={task: total / episodes for task, total in returns.items()},
        steps=steps,
        first_failure=first_failure,
        reached=(reached / episodes / len(tasks)).tolist(),
        kept=kept,
        obeyed=obeyed,
    )


def with_progress(agent: Agent, episodes: int, seed: int) -> Evaluation:
    """With a plan, `obeyed` comes from further episodes, in which the steps that are due are ordered at random."""
    seed, episodes = seeds.check(seed), check_count("episodes", episodes)
    with progress.bar("evaluation", episodes * len(agent.world.tasks), "level") as bar:
        result = evaluate(agent, episodes, seed, on_progress=bar.update)
    if not isinstance(agent, PlanAgent):
        return result
    commanded = evaluate(dataclasses.replace(agent, insists=True), min(episodes, rollout.BATCH), seed)
    return dataclasses.replace(result, obeyed=commanded.obeyed, steps=result.steps + commanded.steps)


def _played(env: Environment, policy: Policy, keys: PRNGKeyArray, count: int) -> Any:
    """The `rollout.Steps` of the first `count` episodes, whole, on the host and without their states."""
    pieces = []
    for steps in rollout.play(env, policy, keys):
        pieces.append(trees.index(jax.device_get(steps.replace(state=None)), slice(count)))
        if not pieces[-1].running[:, -1].any():
            break
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *pieces)
