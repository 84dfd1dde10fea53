"""Prints `reference.md`, from the docstrings, the commands' help and the comments on the settings."""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import io
import pkgutil
import re
from collections.abc import Iterator, Mapping
from typing import Any

from align.cli.arguments import COMMANDS as ALIGN_COMMANDS
from align.plumbing.commands import Command, Program
from hrl_lang import config
from hrl_lang.cli.main import COMMANDS
from hrl_lang.worlds.keygate.options import Options

MODULES = (
    *("hrl_lang", "hrl_lang.envs", "hrl_lang.envs.redistribution", "hrl_lang.envs.rooms"),
    *(f"hrl_lang.envs.adapters.{name}" for name in ("hosted", "brax", "gymnax", "craftax", "gymnasium")),
    *("hrl_lang.language", "hrl_lang.llm", "hrl_lang.examples.tea"),
    *("align", "align.events", "align.plots", "align.rudder", "align.minari", "align.gymnasium"),
)
RETURNED = (  # Users get these from the functions, and do not import them.
    *("agents.agent:Agent", "agents.interactive:InteractivePolicy", "agents.interactive:Status"),
    *("training.evaluation:Evaluation", "reports.episodes:Recording", "reports.plan:Findings"),
    *("reports.labels:Labelled", "reports.spread:Spread"),
)
TOPICS = {"Metrics": "hrl_lang.training.metrics", "Labels of phrases": "hrl_lang.worlds.keygate.players.criteria"}
_WITH_PLAN = {"V-trace": config.GoalsConfig(), "the off-policy learner": config.OffPolicyConfig()}


def page() -> str:
    return "\n\n".join(_parts()) + "\n"


def _parts() -> Iterator[str]:
    yield "# Reference\n\n`make docs` generates this page from the source."
    for name in MODULES:
        module = importlib.import_module(name)
        yield f"## `{name}`"
        for member in sorted(module.__all__):
            if not inspect.ismodule(value := getattr(module, member)):
                yield from _entry(member, value)
    yield "## What the functions return"
    for path in RETURNED:
        yield from _entry(path.partition(":")[2], pkgutil.resolve_name(f"hrl_lang.{path}"), is_made_by_users=False)
    yield "## Commands"
    yield from _commands("hrl-lang", COMMANDS)
    yield from _commands("align-rudder", ALIGN_COMMANDS)
    yield from _settings()
    for title, name in TOPICS.items():
        yield f"## {title}\n\n{_text(importlib.import_module(name))}"


def _entry(name: str, value: Any, is_made_by_users: bool = True) -> Iterator[str]:
    yield f"### `{name}`"
    if not callable(value):
        yield f"`{value!r}`"
        return
    if is_made_by_users and not (inspect.isclass(value) and issubclass(value, BaseException)):
        yield f"`{name}{_signature(value)}`"
    yield _text(value)
    if inspect.isclass(value) and (methods := [*_methods(value)]):
        yield "\n".join(methods)


def _methods(kind: type) -> Iterator[str]:
    """Those that the class's own docstring names. The others are not public."""
    for name in dict.fromkeys(re.findall(r"`(\w+)`", kind.__doc__ or "")):
        member = getattr(kind, name, None)
        is_property = isinstance(member, property | functools.cached_property)
        if (is_property or inspect.isroutine(member)) and member.__doc__:
            call = name + ("" if is_property else _signature(member))
            yield f"- `{call}`: " + _text(member).replace("\n", "\n  ").replace("\n  \n", "\n\n")


def _signature(function: Any) -> str:
    def shown(parameter: inspect.Parameter) -> inspect.Parameter:
        is_plain = parameter.default is parameter.empty or "<" not in repr(parameter.default)
        return parameter.replace(annotation=parameter.empty, default=parameter.default if is_plain else ...)

    parameters = [shown(one) for one in inspect.signature(function).parameters.values() if one.name != "self"]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def _text(value: Any) -> str:
    """A docstring as Markdown, in which the arguments are a list."""
    text = re.sub(r"^(Args|Attributes):$", "", inspect.cleandoc(value.__doc__ or ""), flags=re.M)
    text = re.sub(r"^    (\**\w+): ", r"- `\1`: ", text, flags=re.M)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"^ {8}", "  ", text, flags=re.M))


def _commands(program: str, commands: Mapping[str, Command]) -> Iterator[str]:
    for name, command in commands.items():
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            Program(program, {name: command._replace(settings=None)}).main([*name.split(), "--help"])
        yield f"### `{program} {name}`\n\n```text\n{printed.getvalue().rstrip()}\n```"


def _settings() -> Iterator[str]:
    meanings: dict[str, str] = {}
    for record in config.HierarchyConfig(), config.FlatConfig(), *_WITH_PLAN.values(), Options():
        for key, comment in _comments(record):
            meanings[key] = meanings.get(key) or comment
    common = {key[4:] for key in meanings if key.startswith("low.") and f"flat.{key[4:]}" in meanings}
    shared = {f"{role}.{name}": f"ROLE.{name}" for role in ("low", "high", "flat") for name in common}
    rows = {shared.get(key, key): text for key, text in meanings.items()}
    yield "## Settings\n\n`ROLE` is `low`, `high` or `flat`. `hrl-lang train --help` has the defaults."
    yield "| Key | Meaning |\n|---|---|\n" + "\n".join(f"| `{key}` | {rows[key]} |" for key in sorted(rows))
    for learner, record in _WITH_PLAN.items():
        settings = ", ".join(f"`{key}={value}`" for key, value in record.settings.items())
        yield f"With {learner}, an agent with a plan has only these settings: {settings}."
    yield "The demonstrations set `low.patience`, `turn.steps`, `high.discount` and the off-policy `low.updates`."


def _comments(record: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting's key, with the comment on the line that first defines it."""
    source = "".join(inspect.getsource(kind) for kind in type(record).__mro__[-2::-1])
    for field in dataclasses.fields(record):
        if dataclasses.is_dataclass(value := getattr(record, field.name)):
            yield from _comments(value, f"{prefix}{field.name}.")
        else:
            comment = re.search(rf"^    {field.name}: .*?  # (.*)", source, re.M)
            yield prefix + field.name, comment[1] if comment else ""


if __name__ == "__main__":
    print(page(), end="")
