"""sbx's SAC with the demonstrations in its buffer. It gets our inputs, networks, returns and pace of updates."""

from pathlib import Path
from typing import Any

import gymnasium
import jax
import numpy as np

from experiments.robots import meta_world, tasks
from hrl_lang.agents import vector
from hrl_lang.config import OffPolicyConfig
from hrl_lang.demos import store
from hrl_lang.envs import names
from hrl_lang.goals import play


class _UntilSuccess(gymnasium.Wrapper):
    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, _, truncated, info = self.env.step(action)
        return observation, float(reward), bool(reward), truncated, info


def trial(task: str, seed: int, folder: Path, unseen_goals: int, steps: int, episodes: int) -> float:
    """Its success after `steps`, on other goals than it trained on."""
    import sbx

    ours, config = tasks.environment(task, seed), OffPolicyConfig().low
    demos = store.load(folder)
    seen = play.observed(demos, ours)
    inputs = jax.jit(vector.fit(seen, names.spans(ours)).__call__)
    x, actions = np.asarray(inputs(seen)), np.asarray(demos.frames.target_action())

    def make(goals: int) -> gymnasium.Env:
        space = gymnasium.spaces.Box(-np.inf, np.inf, x.shape[1:])
        env = _UntilSuccess(meta_world.make(task, goals))
        return gymnasium.wrappers.TransformObservation(env, lambda one: np.asarray(inputs(one[None]))[0], space)

    # Our episodes are cut off once they stall, and these at twice the longest demonstration.
    training = gymnasium.wrappers.TimeLimit(make(seed), 2 * int(np.diff(demos.starts).max()))
    networks = {"net_arch": [config.network.width] * 2, "layer_norm": True}
    pace = {"train_freq": 4 * config.steps_per_update, "gradient_steps": 4, "learning_starts": 0, "tau": 0.01}
    options = {"learning_rate": config.learning_rate, "batch_size": config.batch, "gamma": config.discount, **pace}
    model = sbx.SAC(
        "MlpPolicy", training, n_steps=3, ent_coef="auto_0.01", policy_kwargs=networks, seed=seed, **options
    )
    # Copies make the demonstrations half of the buffer in the middle of the run.
    rows = np.setdiff1d(np.arange(len(x)), demos.starts[1:] - 1)
    for row in np.tile(rows, max(1, steps // 2 // len(rows))):
        ends = np.array([row + 2 in demos.starts])
        model.replay_buffer.add(x[row][None], x[row + 1][None], actions[row][None], ends * 1.0, ends, [{}])
    model.learn(steps)

    env, wins = make(unseen_goals), 0
    for _ in range(episodes):
        observation, won, truncated = env.reset()[0], False, False
        while not (won or truncated):
            observation, _, won, truncated, _ = env.step(model.predict(observation, deterministic=True)[0])
        wins += bool(won)
    return wins / episodes
