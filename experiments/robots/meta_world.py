"""Meta-World's tasks, paid only on success, and demonstrations from its own scripted policies."""

import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from hrl_lang import Demonstration

TASKS = "pick-place", "assembly", "stick-pull", "bin-picking", "hammer", "box-close"
NAMES = {
    "hand": slice(0, 3),
    "gripper": 3,
    "object": slice(4, 7),
    "other object": slice(11, 14),
    "target": slice(36, 39),
}
NOISE = 0.3


class PaidOnSuccess(gymnasium.Wrapper):
    """Hides the simulator's own reward, which is shaped."""

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation, float(info["success"]), terminated, truncated, {"success": info["success"]}


def make(task: str, goals: int, render_mode: str | None = None) -> gymnasium.Env:
    """`goals` seeds the 50 goals that the simulator draws from."""
    import metaworld  # noqa: F401  # It registers the id.

    options: dict[str, Any] = {"seed": goals, "render_mode": render_mode, "disable_env_checker": True}
    return PaidOnSuccess(gymnasium.make("Meta-World/MT1", env_name=f"{task}-v3", **options))


def demonstrations(task: str, goals: int) -> Iterator[Demonstration]:
    """The script's successes, with noise on its actions."""
    from metaworld.policies import ENV_POLICY_MAP

    env, script, rng = make(task, goals), ENV_POLICY_MAP[f"{task}-v3"](), np.random.default_rng(goals)
    while True:
        observations, actions, rewards, truncated = [env.reset()[0]], [], [0.0], False
        while not (rewards[-1] or truncated):
            with warnings.catch_warnings(action="ignore"):  # That its actions are out of bounds.
                actions.append(np.clip(script.get_action(observations[-1].copy()) + rng.normal(0, NOISE, 4), -1, 1))
            observation, reward, _, truncated, _ = env.step(actions[-1])
            observations.append(observation)
            rewards.append(float(reward))
        if rewards[-1]:
            yield Demonstration(observations, actions, rewards[1:])
