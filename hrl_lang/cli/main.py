"""Parses the command line, and turns a user's mistake into one line on standard error."""

import os
import sys
import warnings
from collections.abc import Sequence

from absl import flags

from hrl_lang import compilation
from hrl_lang.cli import agents, people, recordings, talk
from hrl_lang.cli.command import Command
from hrl_lang.errors import NO_ROOM, InputError, check_choice
from hrl_lang.training import config as configs
from hrl_lang.training import presets

_COMMANDS = agents.COMMANDS | people.COMMANDS | recordings.COMMANDS | talk.COMMANDS
_CONFIG_PREFIX = "--config."
_HELP = {"-h", "--help"}


def main(arguments: Sequence[str]) -> int:
    """Runs a command, and gives its exit status."""
    try:
        _dispatch(list(arguments))
    except InputError as error:
        return _fail(str(error), 2)
    except BrokenPipeError:  # As in `hrl-lang demos list DIR | head`. Nothing may be left to flush at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        cure = "make room, and repeat the command" if error.errno in NO_ROOM else "check the path and its permissions"
        return _fail(f"{error.filename or 'A file'}: {error.strerror or error}; {cure}.", 1)
    except KeyboardInterrupt:
        return _fail("Interrupted. Repeating a `train` command resumes it.", 130)
    return 0


def run() -> None:
    compilation.use_cache()
    _ignore_abandoned_transfers()
    sys.exit(main(sys.argv[1:]))


def _ignore_abandoned_transfers() -> None:
    """When one array of a checkpoint fails, Orbax leaves the others to finish on a closed loop, and each complains."""
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if str(lost.exc_value) == "Event loop is closed" else report(lost)
    warnings.filterwarnings("ignore", "coroutine .* was never awaited", RuntimeWarning)


def _fail(message: str, status: int) -> int:
    print(f"hrl-lang: {' '.join(message.splitlines())}", file=sys.stderr)
    return status


def _dispatch(arguments: list[str]) -> None:
    name = ""
    while name not in _COMMANDS:  # A name may have several words.
        prefix = f"{name} ".lstrip()
        family = {full: command for full, command in _COMMANDS.items() if full.startswith(prefix)}
        if not arguments or arguments[0] in {*_HELP, "help"}:
            listing = "\n".join(f"  {full:<15} {command.run.__doc__}" for full, command in family.items())
            print(f"usage: hrl-lang COMMAND [--flag=VALUE ...]\n\n{listing}\n\nEach command has its own --help.")
            return
        words = dict.fromkeys(full.removeprefix(prefix).split()[0] for full in family)
        check_choice(f"{prefix}command", arguments[0], words)
        name = prefix + arguments.pop(0)
    command, values = _COMMANDS[name], flags.FlagValues()
    command.define(values)
    if _HELP & set(arguments):
        print(_help(name, command, values))
        return

    extra = {"overrides": _take_overrides(arguments)} if name == "train" else {}
    try:
        _, *given = values([name, *arguments])
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip('.')}; see `hrl-lang {name} --help`.") from error
    expected = command.arguments
    if len(given) < len(expected):
        raise InputError(f"{expected[len(given)].rstrip('.')} is missing; see `hrl-lang {name} --help`.")
    if len(given) > len(expected) and not "".join(expected).endswith("..."):
        raise InputError(f"Unexpected argument {given[len(expected)]!r}; flags look like --name=VALUE.")
    for flag in command.required:
        if values[flag].value in (None, ""):
            raise InputError(f"--{flag} is required; see `hrl-lang {name} --help`.")
    command.run(*given, **values.flag_values_dict(), **extra)


def _take_overrides(arguments: list[str]) -> dict[str, str]:
    """Removes the `--config.KEY=VALUE` flags. absl cannot declare them, since their defaults depend on the preset."""
    overrides = {}
    while flag := next((argument for argument in arguments if argument.startswith(_CONFIG_PREFIX)), None):
        position = arguments.index(flag)
        key, equals, value = arguments.pop(position).removeprefix(_CONFIG_PREFIX).partition("=")
        if not equals and (position == len(arguments) or arguments[position].startswith("--")):
            raise InputError(f"{flag} needs a value, as in {flag}=VALUE.")
        overrides[key] = value if equals else arguments.pop(position)
    return overrides


def _help(name: str, command: Command, values: flags.FlagValues) -> str:
    lines = [
        f"usage: hrl-lang {' '.join([name, *command.arguments])} [--flag=VALUE ...]",
        "",
        str(command.run.__doc__),
        "",
    ]
    for flag in values:
        default = values[flag].default
        note = (
            " Required."
            if flag in command.required
            else ""
            if default is None or default is False
            else f" Default: {default}."
        )
        lines.append(f"  --{flag:<14} {values[flag].help}{note}")
    if name == "train":
        lines += ["", "Any setting can be changed. These are the `cpu` preset's:", ""]
        lines += [f"  {_CONFIG_PREFIX}{key}={value}" for key, value in configs.flatten(presets.BASE).items()]
    return "\n".join(lines)
