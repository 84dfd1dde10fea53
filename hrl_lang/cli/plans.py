"""The commands that read demonstrations and train nothing: `plan` and `label`."""

import json as json_format
import re
from typing import Any

from absl import flags

from hrl_lang.cli.command import DEMOS, Command, define_env
from hrl_lang.errors import InputError


def _define_sources(values: flags.FlagValues) -> None:
    flags.DEFINE_string("demos", None, DEMOS, flag_values=values)
    define_env(values)
    meaning = "Without --env, names for the entries of a vector, as in hand=0:3,gripper=3,object=4:7."
    flags.DEFINE_list("names", None, meaning, flag_values=values)
    flags.DEFINE_string("plan", None, "A plan's file to use, in place of finding one.", flag_values=values)


def _define_plan(values: flags.FlagValues) -> None:
    _define_sources(values)
    meaning = "A file to write the plan to, for you to edit and give to `train --plan`. A picture goes beside it."
    flags.DEFINE_string("out", None, meaning, flag_values=values)
    flags.DEFINE_boolean("json", False, "Print JSON in place of a table.", flag_values=values)


def show_plan(
    demos: str, env: str | None, names: list[str] | None, plan: str | None, out: str | None, json: bool
) -> None:
    """Finds the plan in wordless demonstrations, and shows where each step is reached in each."""
    named = _named(names)
    from hrl_lang import api

    def show(findings: Any) -> None:
        print(json_format.dumps(findings.as_dict()) if json else findings, flush=True)

    api.plan(demos, env, out, plan=plan, names=named, on_found=show)


def _define_label(values: flags.FlagValues) -> None:
    _define_sources(values)
    meaning = "A .csv or .parquet file, or a new folder for a LeRobot set. A page of timelines goes beside it."
    flags.DEFINE_string("out", None, meaning, flag_values=values)


def label(demos: str, env: str | None, names: list[str] | None, plan: str | None, out: str) -> None:
    """Gives each frame its sub-task and its progress, and marks the episodes that skip a step, repeat one or stall."""
    named = _named(names)
    from hrl_lang import api

    print(api.label(demos, out, plan=plan, env=env, names=named))


def _named(items: list[str] | None) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for item in items or ():
        if not (match := re.fullmatch(r"(.+)=([0-9]+)(?::([0-9]+))?", item)):
            raise InputError(f"--names has {item!r}; write a name and its entries, as in hand=0:3 or gripper=3.")
        named[match[1]] = slice(int(match[2]), int(match[3])) if match[3] else int(match[2])
    return named


COMMANDS = {
    "plan": Command(_define_plan, show_plan, required=("demos",)),
    "label": Command(_define_label, label, required=("demos", "out")),
}
