"""The commands that make and use agents: `train`, `eval` and `watch`."""

import json as json_format
from typing import Any

from absl import flags

from hrl_lang import compilation, progress
from hrl_lang.cli import keygate
from hrl_lang.cli.command import DEMOS, Command, define_env, define_run, define_seed, gif_path, path_of
from hrl_lang.errors import InputError
from hrl_lang.training import settings

_TASK_LEVELS = 1000
_FEW_UPDATES = 16  # For this few, the compiler's optimisations would take longer than they save.


def _define_train(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "The run's folder. The same command resumes a run in it.", flag_values=values)
    listing = f"One of {', '.join(settings.PRESETS)}. Default: quick; finetune with --init; with --env, "
    listing += "subgoals for wordless --demos that show a plan, and otherwise custom."
    flags.DEFINE_string("preset", None, listing, flag_values=values)
    flags.DEFINE_string("init", None, "A run to fine-tune, `shipped` or `shipped-pixels`.", flag_values=values)
    flags.DEFINE_string("demos", None, f"{DEMOS} Without it, the scripts play.", flag_values=values)
    flags.DEFINE_string("plan", None, "A file from `hrl-lang plan`, in place of finding one.", flag_values=values)
    meaning = "The most steps of the environment to learn from. Default: what the preset's updates take."
    flags.DEFINE_integer("steps", None, meaning, lower_bound=1, flag_values=values)
    define_env(values)
    define_seed(values)
    meaning = (
        "How many seeds to train, from --seed on. Each gets a folder in --out, and is compared with cloning alone."
    )
    flags.DEFINE_integer("seeds", None, meaning, lower_bound=1, flag_values=values)
    flags.DEFINE_boolean("distributed", False, "Train with the other processes of this job.", flag_values=values)
    unless = "With --distributed, unless Slurm or a TPU tells:"
    flags.DEFINE_string("coordinator", None, f"{unless} the first process's HOST:PORT,", flag_values=values)
    flags.DEFINE_integer("processes", None, "how many there are,", lower_bound=1, flag_values=values)
    flags.DEFINE_integer("process", None, "and this one's number, from 0.", lower_bound=0, flag_values=values)


def train(
    out: str,
    preset: str | None,
    init: str | None,
    demos: str | None,
    plan: str | None,
    steps: int | None,
    env: str | None,
    seed: int,
    seeds: int | None,
    distributed: bool,
    coordinator: str | None,
    processes: int | None,
    process: int | None,
    overrides: dict[str, str],
) -> None:
    """Trains an agent, evaluates it and writes a report."""
    # The arguments are checked as far as possible before the slow imports.
    draft = settings.Draft(settings.default_preset(init, env) if preset is None else preset, overrides)
    config = draft.config() if env is None or preset else None  # Otherwise the demonstrations choose the preset.
    if not distributed and (coordinator, processes, process) != (None, None, None):
        raise InputError("--coordinator, --processes and --process have no effect without --distributed; add it.")
    if coordinator is not None and not coordinator.rpartition(":")[2].isdecimal():
        raise InputError(f"--coordinator must look like HOST:PORT, not {coordinator!r}.")
    if config and draft["env.observation"] == "objects" and env is None and init in (None, "shipped"):
        compilation.speed_up(optimise=sum(config.stage(role).updates for role in config.roles) > _FEW_UPDATES)
    from hrl_lang.training import hosts

    if distributed:
        hosts.join(coordinator, processes, process)  # Before any import touches a device.
    from hrl_lang import api
    from hrl_lang.reports import page
    from hrl_lang.training import folder

    inputs: dict[str, Any] = {"demos": demos, "init": init, "env": env, "plan": plan, "steps": steps}
    if seeds:
        spread = api.train_seeds(out, range(seed, seed + seeds), preset, config=overrides, **inputs)
        summary = f"{spread}\n\nReport: {path_of(out) / folder.REPORT}"
    else:
        summary = page.summary(path_of(out), api.train(out, preset, config=overrides, seed=seed, **inputs))
    if hosts.leads():
        print(summary)


def _define_eval(values: flags.FlagValues) -> None:
    define_run(values)
    define_env(values)
    flags.DEFINE_string("phrases", None, "A TSV of `label` and `text`, to judge the low level on.", flag_values=values)
    meaning = f"How many levels of each task (default {_TASK_LEVELS}), or for each phrase ({keygate.PHRASE_LEVELS})."
    flags.DEFINE_integer("episodes", None, meaning, lower_bound=1, flag_values=values)
    define_seed(values)
    flags.DEFINE_boolean("json", False, "Print JSON in place of a table.", flag_values=values)


def evaluate(
    run: str | None, env: str | None, phrases: str | None, episodes: int | None, seed: int, json: bool
) -> None:
    """Measures an agent's success on unseen levels of each task, or how well it follows people's phrases."""
    from hrl_lang import api, seeds

    seeds.check(seed)
    if phrases is None:
        result = api.evaluate(api.load(run, env), episodes or _TASK_LEVELS, seed=seed)
    else:
        result = keygate.evaluate_phrases(phrases, run, env, episodes, seed)
    print(json_format.dumps(result.as_dict()) if json else result.table())


def _define_watch(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "The GIF file to write, if any.", flag_values=values)
    define_run(values)
    define_env(values)
    flags.DEFINE_string("task", None, "The task to play. Default: the last that the agent learned.", flag_values=values)
    define_seed(values)


def watch(out: str | None, run: str | None, env: str | None, task: str | None, seed: int) -> None:
    """Plays one unseen level, prints what was said, and saves it as a captioned GIF."""
    path = None if out is None else gif_path(out)
    from hrl_lang import api, seeds

    seeds.check(seed)
    recording = api.play(api.load(run, env), task, seed=seed)
    if path and recording.can_draw:
        recording.save(path)
        print(f"{recording}; wrote {out}")
        return
    print(recording)
    if path:
        progress.note(f"{recording.task} has no `render` method, so there is only this transcript, and no {out}.")


COMMANDS = {
    "train": Command(_define_train, train, required=("out",), settings=settings.DEFAULTS.copy),
    "eval": Command(_define_eval, evaluate),
    "watch": Command(_define_watch, watch),
}
