"""Episodes that Q-learning needs on MiniGrid's DoorKey, with and without a profile's reward.

    python -m experiments.bridges.doorkey [--size=8] [--csv=FILE]

Each arm first searches the same grid of settings, on seeds of its own. Needs the `minigrid` and `minari` extras.
"""

import functools
import itertools
import os
import statistics
import tempfile

import gymnasium
from absl import flags

import align.minari
from align.gymnasium import RedistributeReward
from experiments import launch
from experiments.bridges.doorkey import demos, world
from experiments.bridges.doorkey.learner import Result, Settings, learn
from experiments.bridges.doorkey.tuning import tune
from experiments.tables import write_rows
from hrl_lang import progress

CORRECTION = {"plain": None, "redistributed": False, "corrected": True}
TARGET_SHARE = 0.8  # Of the demonstrations' mean return, as in the rooms.
FIRST_TUNING_SEED, FIRST_DEMO_SEED = 100_000, 200_000

_SIZE = flags.DEFINE_enum("size", "8", ["5", "6", "8", "16"], "The side of the grid.")
_ARMS = flags.DEFINE_multi_enum("arm", ["plain", "redistributed"], list(CORRECTION), "What to run. May be repeated.")
_DEMOS = flags.DEFINE_integer("demos", 5, "Scripted demonstrations, new for each seed.", lower_bound=1)
_SEEDS = flags.DEFINE_integer("seeds", 5, "Trials of each arm.", lower_bound=1, upper_bound=FIRST_TUNING_SEED)
_TUNING_SEEDS = flags.DEFINE_integer("tuning_seeds", 2, "Trials of each setting.", lower_bound=1)
_MAX_EPISODES = flags.DEFINE_integer("max_episodes", 3000, "Where a trial is given up.", lower_bound=1)
_GRID = [
    flags.DEFINE_multi_float("rate", [1.0, 0.3], "Learning rates to try."),
    flags.DEFINE_multi_float("epsilon", [0.01], "Shares of random actions to try."),
    flags.DEFINE_multi_float("discount", [0.95, 0.8], "Discounts to try."),
    flags.DEFINE_multi_float("initial_value", [0.01, 0.2, 0.0], "First Q-values to try."),
]
_CSV = flags.DEFINE_string("csv", None, "A file for every trial, those of tuning too.")


@functools.cache
def _from_demonstrations(seed: int) -> tuple[align.Model, float]:
    """The model, and the return that counts as solving the task."""
    dataset = demos.record(f"doorkey/scripted{seed}-v0", int(_SIZE.value), _DEMOS.value, FIRST_DEMO_SEED + seed)
    model = align.minari.fit(dataset, world.event)
    progress.note(f"Seed {seed}: the sub-goals are {', '.join(map(str, model.subgoals()))}.")
    return model, TARGET_SHARE * statistics.mean(episode.rewards.sum() for episode in dataset)


def main(_: list[str]) -> None:
    env = world.CachedDoorKey(int(_SIZE.value))
    rows: list[dict[str, object]] = []

    def trial(arm: str, stage: str, settings: Settings, seed: int, max_episodes: int) -> Result:
        model, target = _from_demonstrations(seed)
        correction = CORRECTION[arm]
        seen: gymnasium.Env = env
        if correction is not None:
            seen = RedistributeReward(env, model, world.event, correction=correction, profile=True, keep_reward=False)
        result = learn(seen, settings, target, max_episodes, seed)
        case = {"size": _SIZE.value, "arm": arm, "stage": stage, "seed": seed, "target": round(target, 4)}
        rows.append(case | settings._asdict() | result._asdict() | {"solved": int(result.solved)})
        write_rows(_CSV.value, rows)
        return result

    grid = list(itertools.starmap(Settings, itertools.product(*(flag.value for flag in _GRID))))
    tuning_seeds = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + _TUNING_SEEDS.value)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MINARI_DATASETS_PATH"] = scratch
        for arm in _ARMS.value:
            tuning = functools.partial(trial, arm, "tuning")
            settings = tune(tuning, grid, tuning_seeds, _MAX_EPISODES.value) if len(grid) > 1 else grid[0]
            results = [trial(arm, "final", settings, seed, _MAX_EPISODES.value) for seed in range(_SEEDS.value)]
            mean = statistics.mean(result.episodes for result in results)
            each = ", ".join(f"{result.episodes}{'' if result.solved else ' (unsolved)'}" for result in results)
            print(f"{arm}: {mean:,.0f} episodes on average ({each}), with {settings}", flush=True)


if __name__ == "__main__":
    launch.run(main)
