"""The commands, and the parts of commands, that only the key and gate world has."""

from typing import Any

from absl import flags

from hrl_lang.cli.command import Command, define_seed, path_of
from hrl_lang.errors import InputError
from hrl_lang.worlds.keygate.options import Levels, Options, ScriptedDemos

PHRASE_LEVELS = 4


def _define_collect(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "A new folder for the set.", flag_values=values)
    flags.DEFINE_integer("episodes", None, "How many episodes to play.", flag_values=values)
    share = ScriptedDemos().on_task_share
    flags.DEFINE_float("on_task_share", share, "The share that go for the apple, not on errands.", flag_values=values)
    flags.DEFINE_list("tasks", Levels().tasks, "Some of the four, or KeyChain.", flag_values=values)
    flags.DEFINE_integer("stages", None, "The rooms of KeyChain: 2, 3 or 4. Default: 3.", flag_values=values)
    define_seed(values)


def collect(out: str, episodes: int, on_task_share: float, tasks: list[str], stages: int | None, seed: int) -> None:
    """Records the scripted Setter and Solver as a demonstration set."""
    from hrl_lang.demos import store
    from hrl_lang.envs import worlds
    from hrl_lang.worlds.keygate.players import scripted

    settings = {"env.tasks": ",".join(tasks)} | ({} if stages is None else {"env.stages": stages})
    env: Any = worlds.open_world(settings).make()
    if stages is not None and (why := dict(Options.of(settings).unused()).get("env.stages")):
        raise InputError(f"--stages has no effect, since {why}; drop it.")
    source = {"players": "scripted", "seed": seed, "episodes": episodes, "on_task_share": on_task_share}
    store.save(path_of(out), scripted.collect(episodes, seed, on_task_share, env=env), source)
    print(f"Wrote {episodes} scripted episodes to {out}")


def evaluate_phrases(path: str, run: str | None, env: str | None, episodes: int | None, seed: int) -> Any:
    from hrl_lang import api
    from hrl_lang.worlds.keygate.players import criteria, phrase_file, phrases

    rows = phrase_file.read(path_of(path), criteria.LABELS)
    return phrases.evaluate(api.load(run, env), rows, episodes or PHRASE_LEVELS, seed)


COMMANDS = {"collect": Command(_define_collect, collect, required=("out", "episodes"))}
