"""Trains one method on people's games of one layout, and writes the soups that it serves in 400 steps.

python -m experiments.overcooked.run --games=games.csv.gz --layout=cramped_room --method=hierarchy --out=runs/overcooked
"""

import tempfile
from pathlib import Path
from typing import Any

from absl import flags

import hrl_lang
from experiments import launch, tables
from experiments.overcooked import PLAYERS, games, kitchen

METHODS = ("hierarchy", "flat", "cloning")
_EPISODES, _TURN_STEPS = 128, 2
_NETWORK = {"network.width": 96, "network.memory": 4, "network.text_width": 32}
_CLONING = {"batch": 64, "unroll": 4, "learning_rate": 4e-3, "weight_decay": 0.2}
_RL = {"w_bc": 0.1, "w_entropy": 0.0, "reward_scale": 1 / kitchen.SOUP_REWARD, "envs": 64}


def settings(method: str, cloning: int, reinforcing: int) -> dict[str, Any]:
    """Every network first clones for `cloning` updates. Each update of RL then takes 2,048 steps in the kitchen."""
    schedule = {"updates": cloning + reinforcing, "warm_up_share": cloning / (cloning + reinforcing)}
    low = _NETWORK | _CLONING | {"updates": cloning}
    high = _NETWORK | _RL | schedule | {"network.width": 64, "batch": 16, "unroll": 16, "learning_rate": 8e-3}
    flat = _NETWORK | _CLONING | _RL | schedule | {"batch": 8, "unroll": 32, "w_language": 0.0}
    stages = {
        "hierarchy": {"low": low, "high": high | {"discount": 0.97}},
        "flat": {"flat": flat | {"discount": 0.97 ** (1 / _TURN_STEPS), "trace_decay": 0.9 ** (1 / _TURN_STEPS)}},
        # Without RL, it serves the most after half as many updates, and then overfits.
        "cloning": {"flat": low | {"updates": (cloning + 1) // 2, "w_rl": 0.0, "w_language": 0.0}},
    }[method]
    shared = {"env.time_limit": kitchen.STEPS, "evaluation.episodes": _EPISODES, "evaluation.curve_points": 4}
    shared |= {"turn.steps": _TURN_STEPS} if method == "hierarchy" else {"agent": "flat"}  # type: ignore[dict-item]
    return shared | {f"{role}.{key}": value for role, stage in stages.items() for key, value in stage.items()}


def main(_: list[str]) -> None:
    options = flags.FLAGS
    out, env = Path(options.out).expanduser(), kitchen.make(options.layout)
    folder = out / f"{options.layout}-{options.method}-{options.seed}"
    with tempfile.TemporaryDirectory() as demos:
        played = games.demonstrations(Path(options.games).expanduser(), env)
        hrl_lang.save_demos(demos, played, played_by="person", **PLAYERS)
        config = settings(options.method, options.cloning, options.reinforcing)
        agent = hrl_lang.train(folder, env=env, demos=demos, config=config, seed=options.seed)
    soups = hrl_lang.evaluate(agent, _EPISODES, seed=options.seed).returns[options.layout] / kitchen.SOUP_REWARD
    row = {"layout": options.layout, "method": options.method, "seed": options.seed}
    tables.replace_rows(out / "overcooked.csv", row, [{"soups": f"{soups:.2f}"}], (*row, "soups"))
    print(f"{soups:.2f} soups in {kitchen.STEPS} steps; the run is in {folder}")


if __name__ == "__main__":
    flags.DEFINE_string("games", None, "A CSV of games, plain or gzipped.", required=True)
    flags.DEFINE_enum("layout", kitchen.LAYOUTS[0], kitchen.LAYOUTS, "The kitchen.")
    flags.DEFINE_enum("method", METHODS[0], METHODS, "The hierarchy, a flat agent with RL, or cloning alone.")
    flags.DEFINE_integer("seed", 0, "The random seed.")
    flags.DEFINE_string("out", "runs/overcooked", "The folder for runs and their table. The same command resumes.")
    flags.DEFINE_integer("cloning", 1000, "Updates of each network that only clone.", lower_bound=1)
    flags.DEFINE_integer("reinforcing", 800, "Updates that add RL.", lower_bound=1)
    launch.run(main)
