"""What `RedistributeReward` adds to a step of Taxi, its event function included."""

import functools

import gymnasium
import numpy as np

import align
from align.gymnasium import RedistributeReward
from experiments.benchmarks.timing import Results, race
from experiments.bridges.rewards.worlds import taxi_event


def step_time(tiny: bool) -> Results:
    actions = np.random.default_rng(0).integers(6, size=10 if tiny else 4000).tolist()
    wrapped = RedistributeReward(gymnasium.make("Taxi-v4"), align.fit_plan([["pick up", "deliver"]]), taxi_event)

    def play(env: gymnasium.Env) -> None:
        env.reset(seed=0)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    rates = race({"plain": functools.partial(play, wrapped.env), "wrapped": functools.partial(play, wrapped)}, tiny)
    yield from ((f"{name}_microseconds", 1e6 / rate / len(actions)) for name, rate in rates.items())
