"""Trains one method on one task, and adds its success to `subgoals.csv`. The same command resumes.

python -m experiments.subgoals.run --env=bakery --method=subgoals --seed=0 --out=runs/subgoals
"""

import dataclasses
import time
from pathlib import Path
from typing import Any

from absl import flags

from experiments import launch, tables
from hrl_lang import compilation

METHODS = ("subgoals", "subgoals_no_restarts", "cloning", "cloning_rl")
_OWNER = ("env", "method", "demos", "seed")
_CLONING_UPDATES = 300


def settings(method: str, steps: int) -> dict[str, Any]:
    """Changes to the preset. Those with RL all take `steps`, or else as many as the preset does."""
    from hrl_lang.training.settings import build

    preset = build("subgoals")
    updates = steps // (preset.low.envs * preset.low.unroll) // 25 * 25 or preset.low.updates + preset.high.updates
    budget = {"low.updates": updates - preset.high.updates} if steps else {}
    return {
        "subgoals": budget,
        "subgoals_no_restarts": budget | {"low.restart_share": 0},
        "cloning": {"agent": "flat", "flat.updates": _CLONING_UPDATES, "flat.w_rl": 0, "flat.batch": 32},
        "cloning_rl": {"agent": "flat", "flat.updates": updates},
    }[method]  # type: ignore[return-value]


def main(_: list[str]) -> None:
    compilation.speed_up()  # Before JAX is imported.
    import hrl_lang
    from experiments.subgoals import obedience
    from experiments.subgoals.tasks import TASKS
    from hrl_lang.errors import check_choice
    from hrl_lang.training import folder, metrics

    given = flags.FLAGS
    check_choice("env", given.env, TASKS)
    out, task = Path(given.out).expanduser(), TASKS[given.env](Path(given.games).expanduser())
    owner = {name: getattr(given, name) for name in _OWNER}
    owner["demos"] = "all" if task.played_by == "person" else given.demos
    demos, run = out / f"demos-{given.env}-{owner['demos']}-{given.seed}", out / "-".join(map(str, owner.values()))
    if not demos.exists():
        hrl_lang.save_demos(demos, task.demonstrations(given.demos, given.seed), played_by=task.played_by)

    config = settings(given.method, given.steps or task.steps)
    config |= {"evaluation.episodes": given.episodes} if given.episodes else {}
    started = time.monotonic()
    agent = hrl_lang.train(run, "subgoals", env=task.env, demos=demos, config=config, seed=given.seed)
    seconds, result = time.monotonic() - started, folder.read_evaluation(run)
    if task.time_limit:
        hurried = dataclasses.replace(agent, world=dataclasses.replace(agent.world, time_limit=task.time_limit))
        result = hrl_lang.evaluate(hurried, result.episodes, seed=given.seed)

    row = {
        "steps": sum({row["stage"]: row["env_steps"] for row in metrics.read(run)}.values()),
        "success": f"{next(iter(result.success.values())):.3f}",
        "episodes": result.episodes,
        "seconds": round(seconds),
        "obedience": f"{min(obedience.rates(agent, given.seed).values()):.3f}" if given.obedience else "",
    }
    tables.replace_rows(out / "subgoals.csv", owner, [row], (*owner, *row))
    if agent.subgoals:
        shares = enumerate(zip(agent.subgoals, result.reached, strict=True), 1)
        rows = [{"step": at, "sentence": sentence, "reached": f"{share:.3f}"} for at, (sentence, share) in shares]
        tables.replace_rows(out / "subgoals_steps.csv", owner, rows, (*owner, *rows[0]))
    print(owner | row)


if __name__ == "__main__":
    flags.DEFINE_string("env", None, "A task of experiments/subgoals/tasks.py.", required=True)
    flags.DEFINE_enum("method", METHODS[0], METHODS, "Ours, or a flat agent of the same size.")
    flags.DEFINE_integer("seed", 0, "Of the demonstrations, the training and the levels of evaluation.")
    flags.DEFINE_integer("demos", 10, "How many a script plays. The kitchens take all their games.", lower_bound=1)
    flags.DEFINE_integer("steps", 0, "The budget of RL, if not the task's.", lower_bound=0)
    flags.DEFINE_integer("episodes", 0, "Levels to evaluate on, if not the preset's.", lower_bound=0)
    flags.DEFINE_boolean("obedience", False, "Also measure how often the least followed sentence is followed.")
    flags.DEFINE_string("games", "games.csv.gz", "For the kitchens: a CSV of people's Overcooked games.")
    flags.DEFINE_string("out", "runs/subgoals", "The folder for demonstrations, runs and tables.")
    launch.run(main)
