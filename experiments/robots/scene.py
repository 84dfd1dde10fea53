"""OGBench's scene, task 4: unlock the drawer, open it, put the cube in, and close it. Only the end pays."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from experiments.robots.meta_world import PaidOnSuccess
from hrl_lang import Demonstration

NAMES = {"hand": slice(12, 15), "gripper": 17, "cube": slice(19, 22), "drawer unlocked": 29, "drawer": 36, "window": 38}
NOISE = 0.1  # As in OGBench's own noisy data.
_TRAVEL, _ABOVE = 0.16, 0.18  # Of the drawer, and of a hand that is clear of everything, in metres.
_IN_THE_OPEN_DRAWER = np.array([0.33, -0.356 + _TRAVEL, 0.066])


def make(render_mode: str | None = None) -> gymnasium.Env:
    import ogbench  # noqa: F401  # It registers the id.

    return PaidOnSuccess(gymnasium.make("scene-singletask-task4-v0", render_mode=render_mode, disable_env_checker=True))


def demonstrations(seed: int) -> Iterator[Demonstration]:
    """The successes of OGBench's scripted skills, one after another, with noise on their actions."""
    env, rng = make(), np.random.default_rng(seed)
    while True:
        observations, actions, rewards = [env.reset(seed=int(rng.integers(2**31)))[0]], [], []
        for action in _script(env):
            actions.append(np.clip(action + rng.normal(0, NOISE, 5), -1, 1))
            observation, reward, terminated, truncated, _ = env.step(actions[-1])
            observations.append(observation)
            rewards.append(float(reward))
            if terminated or truncated:
                break
        if rewards[-1]:
            yield Demonstration(observations, actions, rewards)


def _script(env: gymnasium.Env) -> Iterator[np.ndarray]:
    """Each skill runs until it is done and the hand is clear. Its own last move, to a random place, is left out."""
    from ogbench.manipspace.oracles.markov import button_markov, cube_markov, drawer_markov

    scene: Any = env.unwrapped
    start = scene.compute_ob_info()
    shut = start["privileged/drawer_handle_pos"] + np.array([0, start["privileged/drawer_pos"][0], 0])
    button = {"button": 0, "button_state": 1, "button_top_pos": scene._data.site_xpos[scene._button_site_ids[0]].copy()}
    wide = shut + np.array([0, _TRAVEL, 0])
    skills = [
        (button_markov.ButtonMarkovOracle, button, ("button_0_state", 1)),
        (drawer_markov.DrawerMarkovOracle, {"drawer_handle_pos": wide}, ("drawer_handle_pos", wide)),
        (
            cube_markov.CubeMarkovOracle,
            {"block": 0, "block_pos": _IN_THE_OPEN_DRAWER, "block_yaw": [0]},
            ("block_0_pos", _IN_THE_OPEN_DRAWER),
        ),
        (drawer_markov.DrawerMarkovOracle, {"drawer_handle_pos": shut}, ("drawer_handle_pos", np.inf)),
    ]
    for kind, targets, (measured, wanted) in skills:
        skill = kind(env=env)
        skill.reset(None, start)
        skill._final_yaw = 0.0
        while True:
            info = scene.compute_ob_info() | {f"privileged/target_{name}": value for name, value in targets.items()}
            is_done = np.linalg.norm(info[f"privileged/{measured}"] - wanted) <= 0.02
            if is_done and info["proprio/effector_pos"][2] > _ABOVE:
                break
            skill._final_pos = info["proprio/effector_pos"] + [0, 0, 1]
            yield skill.select_action(None, info)
