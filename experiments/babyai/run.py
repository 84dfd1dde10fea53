"""Trains both agents on the bot's play of the same levels, and prints their success as CSV.

python -m experiments.babyai.run --out=runs/babyai > experiments/results/babyai.csv
"""

import csv
import sys
from pathlib import Path
from typing import Any

from absl import flags

import hrl_lang
from experiments import launch, provenance
from experiments.babyai import level
from hrl_lang.demos import store
from hrl_lang.training.folder import read_evaluation


def settings(agent: str, cloning: int, reinforcing: int, episodes: int) -> dict[str, Any]:
    """Both agents get the same updates, and 512 steps in the level for each that has RL."""
    shared = {"agent": agent, "evaluation.episodes": episodes, "evaluation.curve_points": 2}
    if agent == "flat":
        updates = cloning + reinforcing
        return shared | {"flat.updates": updates, "flat.warm_up_share": cloning / updates, "flat.envs": 32}
    speaking = max(1, cloning // 10)  # The high level has far less to learn than the low.
    updates = speaking + reinforcing
    high = {"updates": updates, "warm_up_share": speaking / updates, "envs": 16, "unroll": 4, "batch": 64}
    return shared | {"low.updates": cloning - speaking} | {f"high.{key}": value for key, value in high.items()}


def main(_: list[str]) -> None:
    options, env = flags.FLAGS, level.environment()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["level", "agent", "seed", "demos", "episodes", "success", "mean_return"])
    for seed in launch.numbers("seeds", int):
        for agent in ("hierarchical", "flat"):
            folder = Path(options.out, f"{agent}-{seed}")
            is_played = store.is_finished(folder / "demos")
            provenance.claim(folder / "demos", "episodes", {"demos": options.demos}, is_played)
            if not is_played:
                played = level.demonstrations(options.demos, seed, waits=agent == "hierarchical")
                hrl_lang.save_demos(folder / "demos", list(played), played_by="scripted")
            config = settings(agent, options.cloning, options.reinforcing, options.episodes)
            hrl_lang.train(folder / "run", env=env, demos=folder / "demos", config=config, seed=seed)
            result = read_evaluation(folder / "run")
            figures = (f"{value:.3f}" for table in (result.success, result.returns) for value in table.values())
            writer.writerow([level.LEVEL, agent, seed, options.demos, result.episodes, *figures])
            sys.stdout.flush()


if __name__ == "__main__":
    flags.DEFINE_string("out", "runs/babyai", "The folder for the sets and runs. The same command resumes them.")
    flags.DEFINE_list("seeds", ["0"], "One pair of runs for each.")
    flags.DEFINE_integer("demos", 10000, "Episodes of the bot's play.", lower_bound=2)
    flags.DEFINE_integer("cloning", 2000, "Updates that only clone.", lower_bound=2)
    flags.DEFINE_integer("reinforcing", 100, "Updates that add RL.", lower_bound=1)
    flags.DEFINE_integer("episodes", 500, "Unseen levels in the evaluation.", lower_bound=1)
    launch.run(main)
