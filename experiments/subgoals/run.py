"""Trains one method on one task, and adds its success to `subgoals.csv`. The same command resumes.

python -m experiments.subgoals.run --env=bakery --method=subgoals --seed=0 --out=runs/subgoals
"""

import dataclasses
import time
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from experiments import launch, overcooked, provenance, tables
from hrl_lang import compilation

if TYPE_CHECKING:
    from experiments.subgoals.tasks import Task
    from hrl_lang.agents.agent import Agent

# The flat agents with RL, and the settings that did best for them in `subgoals_tuning.csv`.
FLAT: dict[str, dict[str, Any]] = {
    "cloning_rl": {},
    "curriculum": {},
    "profile_reward": {"flat.discount": 0.95},
    "plan_reward": {"flat.discount": 0.95},
}
# Each takes one part of the method away. `ablations.without` does those that have no setting.
ABLATIONS: dict[str, dict[str, Any]] = {
    "no_chooser": {"high.updates": 0},
    "no_revisit_cost": {"high.updates": 0, "low.revisit_cost": 0},
    "no_carry_over": {"high.updates": 0},
    "plain_grids": {"high.updates": 0},
}
METHODS = ("subgoals", *ABLATIONS, "cloning", *FLAT)
_OWNER = ("env", "method", "demos", "seed")
_CLONING_UPDATES = 300
_NO_CURVE = {"evaluation.curve_points": 1, "evaluation.episodes": 128}  # For a run whose own evaluation is not used.


def settings(method: str) -> dict[str, Any]:
    """Changes to the preset."""
    if method == "cloning":
        return {"agent": "flat", "flat.updates": _CLONING_UPDATES, "flat.w_rl": 0, "flat.batch": 32}
    return {"agent": "flat", **FLAT[method]} if method in FLAT else ABLATIONS.get(method, {})


def train(
    run: Path, task: "Task", method: str, demos: Path, config: dict[str, Any], seed: int, steps: int | None
) -> "Agent":
    """The agent is in the task as it is, whatever it was trained in."""
    import hrl_lang
    from experiments.subgoals import ablations, curriculum, rewards
    from hrl_lang.demos import store
    from hrl_lang.envs.worlds import open_world
    from hrl_lang.training import recipes, request
    from hrl_lang.training.run import Job
    from hrl_lang.training.run import train as train_runs

    world = open_world({}, task.env)
    if method == "curriculum":
        if not task.with_states:
            raise hrl_lang.InputError("The curriculum needs the demonstrations' states, and this task keeps none.")
        cloning = request.settle(run, "subgoals", settings("cloning") | _NO_CURVE, demos, seed, env=task.env)
        cloned, stages = train_runs(Job(run, cloning))[0], recipes.prepare(run, cloning)[1]
        wanted = request.settle(run, "subgoals", config, demos, seed, env=task.env, steps=steps).config
        paths = [states for _, states in task.with_states(cloning.fields["demos"]["episodes"], seed)]
        agent = dataclasses.replace(cloned, config=wanted)
        return curriculum.train(agent, stages["flat"](agent), paths, task.env, seed)
    if method.endswith("_reward"):
        env = rewards.paying(task.env, store.load(demos).fitted(world), profile=method == "profile_reward")
        paid = request.settle(run, "subgoals", config | _NO_CURVE, demos, seed, env=env, steps=steps)
        return dataclasses.replace(train_runs(Job(run, paid))[0], world=world)
    with ablations.without(method):
        return hrl_lang.train(run, "subgoals", env=task.env, demos=demos, config=config, seed=seed, steps=steps)


def main(_: list[str]) -> None:
    compilation.speed_up()  # Before JAX is imported.
    import hrl_lang
    from experiments.subgoals import curriculum
    from experiments.subgoals.tasks import TASKS
    from hrl_lang.demos import store
    from hrl_lang.envs.worlds import open_world
    from hrl_lang.errors import check_choice
    from hrl_lang.training import folder, metrics
    from hrl_lang.training.settings import build

    given = flags.FLAGS
    check_choice("env", given.env, TASKS)
    out, task = Path(given.out).expanduser(), TASKS[given.env](Path(given.games).expanduser())
    owner = {name: getattr(given, name) for name in _OWNER}
    owner["demos"] = "all" if task.played_by == "person" else given.demos
    owner |= {"tried": " ".join(given.tried)} if given.tried else {}
    demos, run = out / f"demos-{given.env}-{owner['demos']}-{given.seed}", out / "-".join(map(str, owner.values()))
    if task.played_by == "person":
        checksum = zlib.crc32(Path(given.games).expanduser().read_bytes())
        provenance.claim(demos, "episodes", {"games_checksum": checksum}, store.is_finished(demos))
    if not store.is_finished(demos):
        player = overcooked.PLAYERS if task.played_by == "person" else {}
        hrl_lang.save_demos(demos, task.demonstrations(given.demos, given.seed), played_by=task.played_by, **player)

    episodes = given.episodes or build("subgoals").evaluation.episodes
    config = settings(given.method) | ({"evaluation.episodes": given.episodes} if given.episodes else {})
    limit = {"env.time_limit": task.time_limit} if task.time_limit else {}
    # With only the late reward, an agent learns more from long episodes, so it meets the limit only in the evaluation.
    is_limited_later = bool(limit) and given.method == "cloning_rl"
    config |= {} if is_limited_later else limit
    config |= {key: float(value) for key, _, value in (one.partition("=") for one in given.tried)}
    started, steps = time.monotonic(), None if given.method == "cloning" else given.steps or task.steps or None
    agent = train(run, task, given.method, demos, config, given.seed, steps)
    seconds, has_own_evaluation = time.monotonic() - started, given.method in ("subgoals", "cloning_rl", *ABLATIONS)
    if is_limited_later:
        agent, has_own_evaluation = dataclasses.replace(agent, world=open_world(limit, task.env)), False
    result = folder.read_evaluation(run) if has_own_evaluation else hrl_lang.evaluate(agent, episodes, seed=given.seed)

    def least(shares: list[float | None]) -> str:
        return f"{min(share for share in shares if share is not None):.3f}" if shares else ""

    row = {
        "steps": metrics.steps_taken(metrics.read(run))[0],
        "success": f"{next(iter(result.success.values())):.3f}",
        "episodes": result.episodes,
        "seconds": round(seconds),
        "kept": least(result.kept),
        "obeyed": least(result.obeyed),
        "on_shown_levels": "",
    }
    if given.method == "curriculum" and task.with_states:
        firsts = tuple(states[0] for _, states in task.with_states(given.demos, given.seed))
        world = open_world({}, curriculum.ShownLevels(task.env, firsts))
        (success,) = hrl_lang.evaluate(dataclasses.replace(agent, world=world), 128).success.values()
        steps = agent.config.stage("flat").updates * agent.config.steps_per_update("flat")
        row |= {"steps": steps, "on_shown_levels": f"{success:.3f}"}
    table = "ablations" if given.method in ABLATIONS else "subgoals_tuning" if given.tried else "subgoals"
    tables.replace_rows(out / f"{table}.csv", owner, [row], (*owner, *row))
    if table == "subgoals" and agent.subgoals:
        shares = enumerate(zip(agent.subgoals, result.reached, strict=True), 1)
        rows = [{"step": at, "sentence": sentence, "reached": f"{share:.3f}"} for at, (sentence, share) in shares]
        tables.replace_rows(out / "subgoals_steps.csv", owner, rows, (*owner, *rows[0]))
    print(owner | row)


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("env", None, "A task of experiments/subgoals/tasks.py.", required=True, flag_values=values)
    flags.DEFINE_enum("method", METHODS[0], METHODS, "Ours, or a flat agent of the same size.", flag_values=values)
    flags.DEFINE_integer(
        "seed", 0, "Of the demonstrations, the training and the levels of evaluation.", flag_values=values
    )
    flags.DEFINE_integer(
        "demos", 10, "How many a script plays. The kitchens take all their games.", lower_bound=1, flag_values=values
    )
    flags.DEFINE_integer("steps", 0, "The budget of RL, if not the task's.", lower_bound=0, flag_values=values)
    flags.DEFINE_integer(
        "episodes", 0, "Levels to evaluate on, if not the preset's.", lower_bound=0, flag_values=values
    )
    flags.DEFINE_list(
        "tried",
        [],
        "Settings to try, such as flat.discount=0.95. The row goes to subgoals_tuning.csv.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "games", "games.csv.gz", "For the kitchens: a CSV of people's Overcooked games.", flag_values=values
    )
    flags.DEFINE_string("out", "runs/subgoals", "The folder for demonstrations, runs and tables.", flag_values=values)


if __name__ == "__main__":
    define_flags(flags.FLAGS)
    launch.run(main)
