"""Stable-Baselines3's PPO, with its default settings, on DoorKey with and without the wrapper. Needs the `sb3` extra.

python -m experiments.bridges.rewards.ppo --csv=experiments/results/rewards_ppo.csv
"""

from typing import Any

import gymnasium
import numpy as np
from absl import flags

import align
from align.gymnasium import RedistributeReward
from align.plumbing.extras import needs_extra
from experiments import launch
from experiments.bridges.rewards import tasks
from experiments.tables import write_rows

with needs_extra("sb3"):
    import torch
    from stable_baselines3 import PPO

_TASK = flags.DEFINE_enum("task", "DoorKey6", ["DoorKey6", "DoorKey8"], "The size of the grid.")
_STEPS = flags.DEFINE_integer("steps", 40_960, "Environment steps in each trial.", lower_bound=1)
_SEEDS = flags.DEFINE_integer("seeds", 3, "Trials of each reward.", lower_bound=1)
_CSV = flags.DEFINE_string("csv", None, "A file for every trial.")

LAST = 20
_DISCOUNT = 0.99  # PPO's default.


class Flat(gymnasium.Wrapper):
    """Flattens the agent's view to a vector, and records which episodes were won."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.observation_space = gymnasium.spaces.Box(0, 255, (7 * 7 * 3,), np.float32)
        self.wins: list[bool] = []

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        return observation["image"].ravel().astype(np.float32), info

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(int(action))
        if terminated or truncated:
            self.wins.append(info.get("original_reward", reward) > 0)
        return observation["image"].ravel().astype(np.float32), reward, terminated, truncated, info


def main(_: list[str]) -> None:
    torch.set_num_threads(1)
    task, gain = tasks.make(_TASK.value), align.reward_terms().gain
    rows: list[dict[str, object]] = []
    for seed in range(_SEEDS.value):
        plan = align.fit_plan(tasks.demonstrate(task, 5, seed)[0])
        arms = {
            "late": task.env,
            "late_scaled": gymnasium.wrappers.TransformReward(task.env, lambda reward: gain * float(reward)),
            "plan": RedistributeReward(task.env, plan, task.event),
            "plan_discounted": RedistributeReward(task.env, plan, task.event, discount=_DISCOUNT),
            "plan_uncorrected": RedistributeReward(task.env, plan, task.event, correction=False),
        }
        for arm, inner in arms.items():
            env = Flat(inner)
            PPO("MlpPolicy", env, seed=seed, device="cpu").learn(_STEPS.value)
            case = {"task": _TASK.value, "reward": arm, "seed": seed, "steps": _STEPS.value}
            rows.append(case | {"wins": sum(env.wins), "last_success": float(np.mean(env.wins[-LAST:]))})
            print(rows[-1], flush=True)
            write_rows(_CSV.value, rows)


if __name__ == "__main__":
    launch.run(main)
