"""Measures success in episodes whose seeds neither the demonstrations nor training have used."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from hrl_lang import progress, seeds, trees
from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.envs import success
from hrl_lang.errors import InputError, check_count
from hrl_lang.goals import honesty
from hrl_lang.goals.agent import PlanAgent

_Z = 1.959963984540054  # The normal distribution's 97.5% point.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """`success`, `interval` and `returns` are by task, and `table()` prints them.

    With a plan, `reached`, `kept` and `obeyed` have the report's three shares for each step.
    """

    episodes: int  # For each task.
    seed: int
    successes: dict[str, int]  # Empty where success is undefined.
    _: dataclasses.KW_ONLY
    returns: dict[str, float] = dataclasses.field(default_factory=dict)  # Means.
    steps: int = 0  # Environment steps in all these episodes.
    first_failure: dict[str, int] = dataclasses.field(default_factory=dict)  # The number of a level, by task.
    # For each step of the plan, if there is one. The last two are None for a sentence that was never said.
    reached: list[float] = dataclasses.field(default_factory=list)  # The share of episodes in which it happened.
    kept: list[float | None] = dataclasses.field(default_factory=list)  # How often, once said, it happened next.
    obeyed: list[float | None] = dataclasses.field(default_factory=list)  # How often it was done while commanded.

    @property
    def success(self) -> dict[str, float]:
        return {task: count / self.episodes for task, count in self.successes.items()}

    @property
    def interval(self) -> dict[str, tuple[float, float]]:
        """Wilson's 95% confidence intervals."""
        return {task: _wilson(count, self.episodes) for task, count in self.successes.items()}

    @property
    def distinct_returns(self) -> dict[str, float]:
        """The mean returns that differ from their task's success rate."""
        return {
            task: mean for task, mean in self.returns.items() if not np.isclose(mean, self.success.get(task, np.nan))
        }

    def as_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in dataclasses.asdict(self).items() if value != []}
        return {"success": self.success, "interval": self.interval, **fields}

    def summary(self) -> str:
        measures = {"success": self.success, "return": self.distinct_returns}
        return ", ".join(" ".join([name, *(f"{v:.2f}" for v in by.values())]) for name, by in measures.items() if by)

    def table(self) -> str:
        rows = [
            f"{task:<18} {self.success[task]:7.3f}  {low:.3f} to {high:.3f}"
            for task, (low, high) in self.interval.items()
        ]
        header = [f"{'task':<18} success  95% interval ({self.episodes} episodes each, from new seeds)"] if rows else []
        means = [
            f"{task}: mean return {mean:.4g} in {self.episodes} episodes"
            for task, mean in self.distinct_returns.items()
        ]
        return "\n".join([*header, *rows, *means])


def evaluate(
    agent: Agent, episodes: int, seed: int, first_level: int = 0, on_progress: Callable[[int], object] = lambda _: None
) -> Evaluation:
    """Plays `episodes` levels of each task."""
    tasks = agent.world.tasks
    played: dict[str, list[success.Played]] = {task: [] for task in tasks}
    reached, words = np.zeros(len(agent.subgoals)), np.zeros((3, len(agent.subgoals)), int)
    for task in tasks:
        for steps in _episodes(agent, task, seed, range(first_level, first_level + episodes)):
            played[task].append(rollout.played(steps))
            if agent.subgoals:
                reached += steps.happened[steps.running][-1]
                words += honesty.tally(steps.sentence[steps.running, 0] - 1, steps.reached[steps.running])
            on_progress(1)
    returns = {task: float(np.mean([one.rewards.sum() for one in own])) for task, own in played.items()}
    if not trees.is_finite(returns):
        raise InputError("The environment's reward became NaN or infinite; keep it finite.")
    won = success.by_task(played, agent.world.success)
    kept, obeyed = (
        [int(n) / int(said) if said else None for n, said in zip(row, words[0], strict=True)] for row in words[1:]
    )
    return Evaluation(
        episodes,
        seed,
        {task: sum(own) for task, own in won.items()},
        returns=returns,
        steps=sum(len(one.rewards) for own in played.values() for one in own),
        first_failure={task: first_level + own.index(False) for task, own in won.items() if not all(own)},
        reached=(reached / episodes / len(tasks)).tolist(),
        kept=kept,
        obeyed=obeyed,
    )


def with_progress(agent: Agent, episodes: int, seed: int) -> Evaluation:
    """Evaluates with a progress bar. With a plan, `obeyed` is from extra episodes that command due steps at random."""
    seed, episodes = seeds.check(seed), check_count("episodes", episodes)
    with progress.bar("evaluation", episodes * len(agent.world.tasks), "level") as bar:
        result = evaluate(agent, episodes, seed, on_progress=bar.update)
    if not isinstance(agent, PlanAgent) or agent.insists:
        return result
    commanded = evaluate(dataclasses.replace(agent, insists=True), min(episodes, rollout.BATCH), seed)
    return dataclasses.replace(result, obeyed=commanded.obeyed, steps=result.steps + commanded.steps)


def warm_up(agent: Agent) -> None:
    """Plays a few steps, so that the programs of `evaluate` are compiled."""
    env = agent.world.make(task := agent.world.tasks[0])
    keys = rollout.level_keys(agent.world, task, 0, count=agent.episodes_at_once)
    next(rollout.play(env, agent.pure_policy(env), keys))


def _wilson(successes: int, episodes: int) -> tuple[float, float]:
    """Returns Wilson's 95% interval. `scipy.stats` has it too, but takes most of a second to import."""
    if not 0 <= successes <= episodes or not episodes:
        raise ValueError(f"it has {successes} successes in {episodes} episodes")
    centre, radius = successes + _Z**2 / 2, _Z * math.sqrt(successes * (1 - successes / episodes) + _Z**2 / 4)
    low, high = ((centre + sign * radius) / (episodes + _Z**2) for sign in (-1, 1))
    return low if successes else 0.0, high if successes < episodes else 1.0


def _episodes(agent: Agent, task: str, seed: int, levels: range) -> Iterator[Any]:
    """Yields the `rollout.Steps` of each whole episode, on the host and without the environment's states."""
    env = agent.world.make(task)
    policy = agent.pure_policy(env)
    batch = agent.episodes_at_once
    for first in levels[::batch]:
        pieces, count = [], min(batch, levels.stop - first)
        # In a hosted environment each extra level costs time, and an unfinished one keeps its instance in use.
        keys = rollout.level_keys(agent.world, task, seed, first, count if env.is_hosted else batch)
        for steps in rollout.play(env, policy, keys):
            pieces.append(trees.index(jax.device_get(steps.replace(state=None)), slice(count)))
            if not pieces[-1].running[:, -1].any():
                break
        whole = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *pieces)
        yield from (trees.index(whole, number) for number in range(count))
