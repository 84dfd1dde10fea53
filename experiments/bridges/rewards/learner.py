"""One tabular Q-learner for every task, with textbook settings that were not searched."""

import collections
import random
from collections.abc import Hashable
from typing import Any

RATE, EPSILON, DISCOUNT = 0.5, 0.1, 0.95
WINDOW, TARGET = 50, 0.8


def key_of(observation: Any) -> Hashable:
    return (observation["image"].tobytes(), observation["direction"]) if type(observation) is dict else observation


def episodes_to_learn(env: Any, seed: int, max_episodes: int) -> tuple[int, int]:
    """Episodes until `TARGET` of the last `WINDOW` were won, or else `max_episodes`; and the wins among them."""
    rng, actions = random.Random(seed), range(env.action_space.n)
    table: dict[Hashable, list[float]] = collections.defaultdict(lambda: [0.0] * len(actions))
    wins: list[bool] = []
    for episode in range(max_episodes):
        q_tm1 = table[key_of(env.reset(seed=None if episode else seed)[0])]
        terminated = truncated = False
        while not (terminated or truncated):
            best = max(q_tm1)
            a_tm1 = rng.choice(actions if rng.random() < EPSILON else [a for a in actions if q_tm1[a] == best])
            observation, r_t, terminated, truncated, info = env.step(a_tm1)
            q_t = table[key_of(observation)]
            q_tm1[a_tm1] += RATE * (r_t + (0 if terminated else DISCOUNT * max(q_t)) - q_tm1[a_tm1])
            q_tm1 = q_t
        wins.append(info.get("original_reward", r_t) > 0)
        if sum(wins[-WINDOW:]) >= TARGET * WINDOW:
            break
    return len(wins), sum(wins)
