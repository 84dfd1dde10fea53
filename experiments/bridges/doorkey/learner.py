"""One-step tabular Q-learning, which knows nothing of demonstrations or events."""

import collections
import random
from typing import Any, NamedTuple

WINDOW = 50


class Settings(NamedTuple):
    rate: float
    epsilon: float
    discount: float
    initial_value: float  # Above zero, untried actions look better than tried ones, and exploration is systematic.


class Result(NamedTuple):
    episodes: int
    steps: int
    solved: bool


def learn(env: Any, settings: Settings, target: float, max_episodes: int, seed: int) -> Result:
    """Trains, on a new layout each episode, until the task's own return averages `target` over `WINDOW` episodes."""
    rate, epsilon, discount, initial_value = settings
    rng, actions = random.Random(seed), range(env.action_space.n)
    table: dict[tuple, list[float]] = collections.defaultdict(lambda: [initial_value] * len(actions))
    returns: collections.deque[float] = collections.deque(maxlen=WINDOW)
    steps = 0

    def values_at(observation: dict[str, Any]) -> list[float]:
        return table[observation["image"].tobytes(), observation["direction"]]

    for episode in range(max_episodes):
        q_tm1 = values_at(env.reset(seed=None if episode else seed)[0])
        earned, terminated, truncated = 0.0, False, False
        while not (terminated or truncated):
            best = max(q_tm1)
            a_tm1 = rng.choice(actions if rng.random() < epsilon else [a for a in actions if q_tm1[a] == best])
            observation, r_t, terminated, truncated, info = env.step(a_tm1)
            q_t = values_at(observation)
            q_tm1[a_tm1] += rate * (r_t + (0 if terminated else discount * max(q_t)) - q_tm1[a_tm1])
            q_tm1, earned, steps = q_t, earned + info.get("original_reward", r_t), steps + 1
        returns.append(earned)
        if len(returns) == WINDOW and sum(returns) >= target * WINDOW:
            return Result(episode + 1, steps, True)
    return Result(max_episodes, steps, False)
