"""A tiny robot: a hand grasps a block, and carries it to a target. It reports success, and never terminates."""

import gymnasium
import numpy as np

from hrl_lang import Demonstration

NAMES = {"hand": slice(0, 3), "gripper": 3, "block": slice(4, 7), "target": slice(7, 10)}


class Arm(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (10,))
    action_space = gymnasium.spaces.Box(-1, 1, (4,))
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    max_steps = 80

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        block, target = np.array([[0.5, 0, 0], [0, 0.5, 0.5]]) + self.np_random.uniform(-0.1, 0.1, (2, 3)) * [1, 1, 0]
        self.state = np.concatenate([[0, 0, 0.4], [1], block, target]).astype(np.float32)
        return self.state.copy(), {}

    def step(self, action):
        hand, opening, block, target = (self.state[part] for part in NAMES.values())
        if opening < 0.4 and np.linalg.norm(hand - block) < 0.12:
            block += 0.05 * action[:3]
        else:
            block[2] = 0
        hand += 0.05 * action[:3]
        self.state[3] = np.clip(opening + 0.2 * (0.3 - action[3]), 0, 1)
        return self.state.copy(), 0.0, False, False, {"success": np.linalg.norm(block - target) < 0.08}

    def render(self):
        picture = np.zeros((32, 32, 3), np.uint8)
        for colour, name in enumerate(["hand", "block", "target"]):
            picture[(*np.clip(8 + 32 * self.state[NAMES[name]][:2], 0, 31).astype(int), colour)] = 255
        return picture


def demonstrate(seed, noise=0.2, steps=80):
    env, rng = Arm(), np.random.default_rng(seed)
    observations, actions, flags = [env.reset(seed=seed)[0]], [], []
    while not any(flags) and len(actions) < steps:
        hand, opening, block, target = (observations[-1][part] for part in NAMES.values())
        is_there = np.linalg.norm(hand - block) < 0.07
        way = target - block if is_there and opening < 0.3 else block - hand
        actions.append(np.clip(np.append(8 * way, 1 if is_there else -1) + rng.normal(0, noise, 4), -1, 1))
        observation, _, _, _, info = env.step(actions[-1])
        observations.append(observation)
        flags.append(info["success"])
    return Demonstration(observations, actions, [0] * len(actions), terminated=False, success=flags)
