"""Trains and evaluates every method for one seed. The same command resumes, and another seed adds to the tables.

python -m experiments.diamond.run --out=runs/diamond --seed=0
"""

import dataclasses
from pathlib import Path

import jax
import numpy as np
from absl import flags

from experiments import launch
from experiments.diamond import cumsum, demos, evaluation, examples, film, network, subgoals, tables, training
from experiments.diamond.subgoals import Guided
from experiments.diamond.task import Diamond, make_worlds
from experiments.diamond.training import Settings
from hrl_lang import files, progress, seeds
from hrl_lang.envs.adapters import craftax
from hrl_lang.errors import InputError

# Whether there is an agent for each sub-task, and the method's name after cloning and after V-trace.
_ARMS = {"team": (True, "cloned_subtasks", "align_rudder"), "flat": (False, "cloning", "cloning_rl")}
_HEADER, _WHAT, _VERSION = "settings.json", "diamond run", 1


def run(out: Path, seed: int, settings: Settings) -> None:
    game, folder = craftax.make(), out / f"seed_{seed}"
    demos_key, key, evaluation_key = (seeds.key(seed, stream) for stream in seeds.Stream)
    _claim(folder, settings)
    if not (folder / "demos.npz").exists():
        demos.save(demos.record(game, demos_key, settings.demos), folder / "demos.npz")
    shown = demos.load(folder / "demos.npz")
    plan = subgoals.find([np.asarray(shown.observation.inventory[episode]) for episode in shown.episodes()])
    progress.note(f"The scripted player needed {shown.attempts} attempts. Sub-goals: {', '.join(plan.subgoals)}")
    stages = {"cloning": settings.cloning(), "reinforcing": settings.reinforcing(shown.steps_spent)}
    worlds_key, *stage_keys = jax.random.split(key, 3)
    task = Diamond(game, make_worlds(game, worlds_key, settings.worlds))
    unseen = Diamond(game, make_worlds(game, evaluation_key, settings.episodes))
    # The flat methods use only its first agent, and so share the compiled programs.
    team = network.make(len(plan.subtasks), settings.width, game.action_spec.sizes[0])

    for arm, (hierarchical, *methods) in _ARMS.items():
        env, params = Guided(task, plan, np.bool(hierarchical)), None
        lessons = examples.make(shown, plan if hierarchical else None, settings.smoothing)
        for (stage, recipe), stage_key, method in zip(stages.items(), stage_keys, methods, strict=True):
            params = training.train(folder / f"{arm}_{stage}", env, lessons, team, recipe, stage_key, params)
            if tables.has(folder, method):
                continue
            test = env.replace(task=unseen)
            results = jax.device_get(evaluation.evaluate(test, team, params))
            if method == "align_rudder":
                # The first world with a diamond, or failing that the first.
                frames = film.record(test, team, params, int(results.diamond.argmax()))
                files.write_bytes(folder / "diamond.gif", film.to_gif(frames, plan))
            spent = shown.steps_spent + recipe.updates * recipe.envs * recipe.unroll
            tables.save(folder, method, seed, plan.subgoals, results, spent)
            progress.note(f"{method}: {results.diamond.sum()} diamonds in {settings.episodes} worlds")
    tables.write(out)


def _claim(folder: Path, settings: Settings) -> None:
    """Starts a run in `folder`, or checks that the one there has these settings."""
    wanted = dataclasses.asdict(settings)
    if not (folder / _HEADER).exists():
        files.check_unused(folder, _WHAT)
        folder.mkdir(parents=True, exist_ok=True)
        files.write_header(folder / _HEADER, _WHAT, _VERSION, wanted)
    stored = files.read_header(folder / _HEADER, _WHAT, _VERSION, "give another --out")
    for name, value in wanted.items():
        if stored.get(name) != value:
            raise InputError(f"{folder} was started with --{name}={stored.get(name)}; repeat that, or change --out.")


def main(_: list[str]) -> None:
    given = flags.FLAGS
    cumsum.install()
    settings = Settings(**{field.name: getattr(given, field.name) for field in dataclasses.fields(Settings)})
    run(Path(given.out), given.seed, settings)


if __name__ == "__main__":
    flags.DEFINE_string("out", None, "The folder for checkpoints, tables and the GIF.", required=True)
    flags.DEFINE_integer("seed", 0, "Of the demonstrations, the training and the worlds of evaluation.")
    for setting in dataclasses.fields(Settings):
        if isinstance(setting.default, int):
            flags.DEFINE_integer(setting.name, setting.default, setting.metadata["help"], lower_bound=1)
        else:
            flags.DEFINE_float(setting.name, getattr(Settings, setting.name), setting.metadata["help"], 0, 1)
    launch.run(main)
