"""The commands that make and use agents: `collect`, `train`, `eval` and `watch`."""

import json as json_format
from typing import Any

from absl import flags

from hrl_lang import compilation, progress
from hrl_lang.cli.command import Command, define_env, define_run, define_seed, gif_path, path_of
from hrl_lang.errors import InputError
from hrl_lang.training import presets, settings

_TASK_LEVELS, _PHRASE_LEVELS = 1000, 4
_FEW_UPDATES = 16  # Compiling them well would take longer than it saves.


def _define_collect(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "A new folder for the set.", flag_values=values)
    flags.DEFINE_integer("episodes", None, "How many episodes to play.", flag_values=values)
    share = settings.DEFAULTS["demos.on_task_share"]
    flags.DEFINE_float("on_task_share", share, "The share that go for the apple, not on errands.", flag_values=values)
    flags.DEFINE_list("tasks", settings.DEFAULTS["env.tasks"], "Some of the four, or KeyChain.", flag_values=values)
    flags.DEFINE_integer("stages", None, "The rooms of KeyChain: 2, 3 or 4. Default: 3.", flag_values=values)
    define_seed(values)


def collect(out: str, episodes: int, on_task_share: float, tasks: list[str], stages: int | None, seed: int) -> None:
    """Records the scripted Setter and Solver as a demonstration set."""
    from hrl_lang.config import EnvConfig
    from hrl_lang.demos import store
    from hrl_lang.envs import worlds
    from hrl_lang.players import scripted

    config = EnvConfig(",".join(tasks)) if stages is None else EnvConfig(",".join(tasks), stages)
    world = worlds.open_world(config)
    if stages is not None and "env.stages" in world.unused:
        raise InputError(f"--stages has no effect, since {world.unused['env.stages']}; drop it.")
    env: Any = world.make()
    source = {"players": "scripted", "seed": seed, "episodes": episodes, "on_task_share": on_task_share}
    store.save(path_of(out), scripted.collect(episodes, seed, on_task_share, env=env), source)
    print(f"Wrote {episodes} scripted episodes to {out}")


def _define_train(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "The run's folder. The same command resumes a run in it.", flag_values=values)
    listing = f"One of {', '.join(presets.PRESETS)}. Default: quick; finetune with --init; with --env, "
    listing += "subgoals for wordless --demos that show a plan, and otherwise custom."
    flags.DEFINE_string("preset", None, listing, flag_values=values)
    flags.DEFINE_string("init", None, "A run to fine-tune, `shipped` or `shipped-pixels`.", flag_values=values)
    flags.DEFINE_string("demos", None, "A demonstration set. Without it, the scripts play one.", flag_values=values)
    define_env(values)
    define_seed(values)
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
    env: str | None,
    seed: int,
    distributed: bool,
    coordinator: str | None,
    processes: int | None,
    process: int | None,
    overrides: dict[str, str],
) -> None:
    """Trains an agent, evaluates it and writes a report."""
    # All that can be checked is, before the slow imports.
    config = settings.build(presets.default(init, env) if preset is None else preset, overrides)
    if not distributed and (coordinator, processes, process) != (None, None, None):
        raise InputError("--coordinator, --processes and --process have no effect without --distributed; add it.")
    if coordinator is not None and not coordinator.rpartition(":")[2].isdecimal():
        raise InputError(f"--coordinator must look like HOST:PORT, not {coordinator!r}.")
    if config.env.observation == "objects" and env is None and init in (None, "shipped"):
        compilation.speed_up(optimise=sum(config.stage(role).updates for role in config.roles) > _FEW_UPDATES)
    from hrl_lang.training import hosts

    if distributed:
        hosts.join(coordinator, processes, process)  # Before any import touches a device.
    from hrl_lang import api
    from hrl_lang.reports import plan
    from hrl_lang.training import folder

    agent = api.train(out, preset, config=overrides, demos=demos, seed=seed, init=init, env=env)
    if hosts.leads():
        result = folder.read_evaluation(path_of(out))
        steps = ["", "Episodes that reach each step:", *plan.lines(agent, result.reached)] if agent.subgoals else []
        print("\n".join([result.table(), *steps, "", f"Report: {path_of(out) / folder.REPORT}"]))


def _define_eval(values: flags.FlagValues) -> None:
    define_run(values)
    define_env(values)
    flags.DEFINE_string("phrases", None, "A TSV of `label` and `text`, to judge the low level on.", flag_values=values)
    meaning = f"How many levels of each task (default {_TASK_LEVELS}), or for each phrase ({_PHRASE_LEVELS})."
    flags.DEFINE_integer("episodes", None, meaning, lower_bound=1, flag_values=values)
    define_seed(values)
    flags.DEFINE_boolean("json", False, "Print JSON in place of a table.", flag_values=values)


def evaluate(
    run: str | None, env: str | None, phrases: str | None, episodes: int | None, seed: int, json: bool
) -> None:
    """Measures an agent's success on unseen levels of each task, or how well it follows people's phrases."""
    from hrl_lang import api, seeds
    from hrl_lang.players import criteria, phrase_file
    from hrl_lang.players import phrases as judging
    from hrl_lang.training import evaluation

    seeds.check(seed)
    result: evaluation.Evaluation | judging.PhraseEvaluation
    if phrases is None:
        result = evaluation.with_progress(api.load(run, env), episodes or _TASK_LEVELS, seed)
    else:
        rows = phrase_file.read(path_of(phrases), criteria.LABELS)
        result = judging.evaluate(api.load(run, env), rows, episodes or _PHRASE_LEVELS, seed)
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
    "collect": Command(_define_collect, collect, required=("out", "episodes")),
    "train": Command(_define_train, train, required=("out",), settings=settings.DEFAULTS.copy),
    "eval": Command(_define_eval, evaluate),
    "watch": Command(_define_watch, watch),
}
