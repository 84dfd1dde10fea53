"""Trains on the robot tasks with the defaults, and adds a row for each run to a table. A repeat resumes it."""

import itertools
import json
import time
from pathlib import Path

from absl import flags

import hrl_lang
from experiments import launch, tables
from experiments.robots import peer, tasks
from hrl_lang.config import ReplayConfig
from hrl_lang.demos import store
from hrl_lang.errors import check_choice
from hrl_lang.goals import find, plan_file
from hrl_lang.training import folder, metrics

METHODS = "subgoals", "no_names", "no_goals", "cloning", "sbx_sac"
COLUMNS = "env", "method", "seed", "demos", "steps", "seconds", "success", "obeyed", "plan"
_UNSEEN_GOALS, _EPISODES = 1000, 100  # Added to the seed, it gives Meta-World's goals for the evaluation.
_PEER_STEPS = 50_000

FLAGS = flags.FLAGS
flags.DEFINE_list("tasks", list(tasks.NAMES[:6]), f"Of {', '.join(tasks.NAMES)}.")
flags.DEFINE_list("methods", ["subgoals"], f"Of {', '.join(METHODS)}.")
flags.DEFINE_list("seeds", ["0", "1", "2"], "Each has its own demonstrations.")
flags.DEFINE_integer("demos", 10, "How many scripted demonstrations.", lower_bound=1)
flags.DEFINE_string("door_data", None, "The person's episodes, for the door.")
flags.DEFINE_string("out", "runs/robots", "The folder for demonstrations and runs.")
flags.DEFINE_string("csv", str(launch.RESULTS / "robots.csv"), "The table.")


def trial(task: str, method: str, seed: int, demos: Path, run: Path) -> dict[str, object]:
    """`seconds` runs from making the environment to the finished report, in the last sitting."""
    started, options = time.monotonic(), dict[str, object]()
    if method == "sbx_sac":
        success = peer.trial(task, seed, demos, seed + _UNSEEN_GOALS, _PEER_STEPS, _EPISODES)
        return {"steps": _PEER_STEPS, "seconds": round(time.monotonic() - started), "success": success}
    if method == "no_goals":
        plan_file.write_new(plan := run.with_name("one-step.json"), find.ONE_STEP)
        options["plan"] = plan
    if method == "cloning":
        options["config"] = {"low.updates": ReplayConfig().cloning_updates}
    env = tasks.environment(task, seed, is_named=method != "no_names")
    hrl_lang.train(run, env=env, demos=demos, seed=seed, **options)  # type: ignore[arg-type]
    seconds, result = time.monotonic() - started, folder.read_evaluation(run)

    agent = hrl_lang.load(run, tasks.environment(task, seed + _UNSEEN_GOALS, is_named=method != "no_names"))
    if task in tasks.meta_world.TASKS:  # The run's own evaluation has only the goals that it trained on.
        result = hrl_lang.evaluate(agent, _EPISODES, seed=seed)
    return {
        "steps": metrics.steps_taken(metrics.read(run))[0],
        "seconds": round(seconds),
        "success": min(result.success.values()),
        "obeyed": round(min(share for share in result.obeyed if share is not None), 3),
        "plan": json.dumps(agent.subgoals),
    }


def main(_: list[str]) -> None:
    table, out = Path(FLAGS.csv), Path(FLAGS.out)
    for task, method, seed in itertools.product(FLAGS.tasks, FLAGS.methods, launch.numbers("seeds", int)):
        check_choice("task", task, tasks.NAMES)
        check_choice("method", method, METHODS)
        count = 25 if task == "door" else FLAGS.demos
        owner = {"env": task, "method": method, "seed": seed, "demos": count}
        if tables.read_rows(table, **owner):
            continue
        if not store.is_finished(demos := out / f"{task}-{count}-{seed}-demos"):
            tasks.record(task, count, seed, demos, FLAGS.door_data)
        row = trial(task, method, seed, demos, out / f"{task}-{count}-{seed}-{method}")
        tables.replace_rows(table, owner, [row], COLUMNS)
        print(*{**owner, **row}.values(), flush=True)


if __name__ == "__main__":
    launch.run(main)
