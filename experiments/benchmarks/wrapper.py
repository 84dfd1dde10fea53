"""What `RedistributeReward` adds to a step of Taxi, its event function included.

python -m experiments.benchmarks.wrapper
"""

import time

import gymnasium
import numpy as np
from absl import flags

import align
from align.gymnasium import RedistributeReward
from experiments import launch
from experiments.bridges.rewards.worlds import taxi_event

_STEPS = flags.DEFINE_integer("steps", 4000, "Random actions in each round.", lower_bound=1)
_ROUNDS = flags.DEFINE_integer("rounds", 25, "The two take turns, and the fastest round of each counts.", lower_bound=1)


def seconds(env: gymnasium.Env, actions: list[int]) -> float:
    env.reset(seed=0)
    start = time.process_time()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return (time.process_time() - start) / len(actions)


def main(_: list[str]) -> None:
    actions = np.random.default_rng(0).integers(6, size=_STEPS.value).tolist()
    wrapped = RedistributeReward(gymnasium.make("Taxi-v4"), align.fit_plan([["pick up", "deliver"]]), taxi_event)
    pair = wrapped.env, wrapped
    plain, paid = np.min([[seconds(env, actions) for env in pair] for _ in range(_ROUNDS.value)], axis=0)
    print(f"{plain * 1e6:.1f} microseconds a step, and {paid * 1e6:.1f} with the wrapper: {paid / plain - 1:+.0%}")


if __name__ == "__main__":
    launch.run(main)
