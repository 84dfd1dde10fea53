"""Trains one method on one task, and adds its success to `subgoals.csv`. The same command resumes.

python -m experiments.subgoals.run --env=bakery --method=subgoals --seed=0 --out=runs/subgoals
"""

import dataclasses
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from experiments import launch, tables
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
METHODS = ("subgoals", "subgoals_no_restarts", "cloning", *FLAT)
_OWNER = ("env", "method", "demos", "seed")
_CLONING_UPDATES = 300
_NO_CURVE = {"evaluation.curve_points": 1, "evaluation.episodes": 128}  # For a run whose own evaluation is not used.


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
        **{name: {"agent": "flat", "flat.updates": updates, **tuned} for name, tuned in FLAT.items()},
    }[method]  # type: ignore[return-value]


def train(run: Path, task: "Task", method: str, demos: Path, config: dict[str, Any], seed: int) -> "Agent":
    """The agent is in the task as it is, whatever it was trained in."""
    import hrl_lang
    from experiments.subgoals import curriculum, rewards
    from hrl_lang.demos import store
    from hrl_lang.envs.worlds import open_world
    from hrl_lang.errors import InputError
    from hrl_lang.training import data
    from hrl_lang.training.run import train as train_run
    from hrl_lang.training.settings import build

    world = open_world(build("subgoals").env, task.env)
    shown, env = store.load(demos).fitted(world), task.env
    if method == "curriculum":
        if not task.with_states:
            raise InputError("The curriculum needs the demonstrations' states, and this task keeps none.")
        cloned = train_run(run, "subgoals", settings("cloning", 0) | _NO_CURVE, demos, seed, env=env)
        corpus = data.prepare(run, cloned.config, world, shown, None, seed)[1].trained
        paths = [states for _, states in task.with_states(len(shown.episodes), seed)]
        assert corpus
        return curriculum.train(dataclasses.replace(cloned, config=build("subgoals", config)), corpus, paths, env, seed)
    if method.endswith("_reward"):
        env = rewards.paying(env, shown, profile=method == "profile_reward")
        return dataclasses.replace(train_run(run, "subgoals", config | _NO_CURVE, demos, seed, env=env), world=world)
    return hrl_lang.train(run, "subgoals", env=env, demos=demos, config=config, seed=seed)


def main(_: list[str]) -> None:
    compilation.speed_up()  # Before JAX is imported.
    import hrl_lang
    from experiments.subgoals import curriculum, obedience
    from experiments.subgoals.tasks import TASKS
    from hrl_lang.envs.worlds import open_world
    from hrl_lang.errors import check_choice
    from hrl_lang.training.settings import build

    given = flags.FLAGS
    check_choice("env", given.env, TASKS)
    out, task = Path(given.out).expanduser(), TASKS[given.env](Path(given.games).expanduser())
    owner = {name: getattr(given, name) for name in _OWNER}
    owner["demos"] = "all" if task.played_by == "person" else given.demos
    owner |= {"tried": " ".join(given.tried)} if given.tried else {}
    demos, run = out / f"demos-{given.env}-{owner['demos']}-{given.seed}", out / "-".join(map(str, owner.values()))
    if not demos.exists():
        hrl_lang.save_demos(demos, task.demonstrations(given.demos, given.seed), played_by=task.played_by)

    config = settings(given.method, given.steps or task.steps)
    config |= {"evaluation.episodes": given.episodes} if given.episodes else {}
    config |= {key: float(value) for key, _, value in (one.partition("=") for one in given.tried)}
    started = time.monotonic()
    agent = train(run, task, given.method, demos, config, given.seed)
    seconds, stages = time.monotonic() - started, map(agent.config.stage, agent.config.roles)
    world = dataclasses.replace(agent.world, time_limit=task.time_limit) if task.time_limit else agent.world
    episodes = given.episodes or build("subgoals").evaluation.episodes
    result = hrl_lang.evaluate(dataclasses.replace(agent, world=world), episodes, seed=given.seed)

    row = {
        "steps": sum((one.updates - one.first_rl_update) * one.envs * one.unroll for one in stages),
        "success": f"{next(iter(result.success.values())):.3f}",
        "episodes": result.episodes,
        "seconds": round(seconds),
        "obedience": f"{min(obedience.rates(agent, given.seed).values()):.3f}" if given.obedience else "",
        "on_shown_levels": "",
    }
    if given.method == "curriculum" and task.with_states:
        firsts = tuple(states[0] for _, states in task.with_states(given.demos, given.seed))
        world = open_world(agent.config.env, curriculum.ShownLevels(task.env, firsts))
        (success,) = hrl_lang.evaluate(dataclasses.replace(agent, world=world), 128).success.values()
        row["on_shown_levels"] = f"{success:.3f}"
    tables.replace_rows(out / f"subgoals{'_tuning' * bool(given.tried)}.csv", owner, [row], (*owner, *row))
    if agent.subgoals and not given.tried:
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
    flags.DEFINE_list("tried", [], "Settings to try, such as flat.discount=0.95. The row goes to subgoals_tuning.csv.")
    flags.DEFINE_boolean("obedience", False, "Also measure how often the least followed sentence is followed.")
    flags.DEFINE_string("games", "games.csv.gz", "For the kitchens: a CSV of people's Overcooked games.")
    flags.DEFINE_string("out", "runs/subgoals", "The folder for demonstrations, runs and tables.")
    launch.run(main)
