"""Runs a command line: finds the command, parses its flags, and turns a user's mistake into one line."""

import dataclasses
import os
import sys
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from absl import flags

from align.errors import InputError, InputWarning
from align.plumbing.atomic import NO_ROOM
from align.plumbing.checks import check_choice

_CONFIG_PREFIX = "--config."
_HELP = {"-h", "-help", "--help"}


class Command(NamedTuple):
    """`run` gets the flags that `define` declares as keyword arguments, and its docstring is the help.

    Before them it gets the `arguments`, of which the last may be repeated if its name ends in "...". A command with
    `settings`, which gives their defaults for the help, also gets each `--config.KEY=VALUE` as text in `overrides`.
    """

    define: Callable[[flags.FlagValues], None]
    run: Callable[..., None]
    required: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    settings: Callable[[], Mapping[str, object]] | None = None


class UsageError(InputError):
    """A mistake in the command line itself."""


@dataclasses.dataclass(frozen=True)
class Program:
    """Commands by their names, which may have several words."""

    name: str
    commands: Mapping[str, Command]
    about: str = ""  # Ends every help text.
    input_status: int = 2  # The exit status for bad input. That for a bad command line is 2.
    interrupted: str = "Interrupted."

    def main(self, arguments: Sequence[str]) -> int:
        """Runs a command line, without the program's name, and returns its exit status."""
        try:
            with warnings.catch_warnings(action="always", category=InputWarning):
                self._show_warnings_as_lines()
                self._dispatch(list(arguments))
            sys.stdout.flush()
        except InputError as error:
            return self._fail(error, 2 if isinstance(error, UsageError) else self.input_status)
        except BrokenPipeError:  # The reader, such as `head`, has seen enough. Nothing may be left to flush at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except OSError as error:
            full = error.errno in NO_ROOM
            cure = "make room, and repeat the command" if full else "check the path and its permissions"
            return self._fail(f"{error.filename or 'A file'}: {error.strerror or error}; {cure}.", 1)
        except MemoryError:
            return self._fail("Out of memory; use fewer or shorter episodes.", 1)
        except KeyboardInterrupt:
            return self._fail(self.interrupted, 130)
        return 0

    def _fail(self, cause: object, status: int) -> int:
        print(f"{self.name}:", *str(cause).splitlines(), file=sys.stderr)
        return status

    def _show_warnings_as_lines(self) -> None:
        show_others = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
            if issubclass(category, InputWarning):
                print(f"{self.name}: warning: {message}", file=sys.stderr)
            else:
                show_others(message, category, *where, **more)

        warnings.showwarning = show

    def _dispatch(self, arguments: list[str]) -> None:
        if not arguments:
            raise UsageError(f"There is no command; see `{self.name} --help`.")
        name = ""
        while name not in self.commands:
            prefix = f"{name} ".lstrip()
            family = [full for full in self.commands if full.startswith(prefix)]
            if not arguments or arguments[0] in {*_HELP, "help"}:
                return print(self._overview(family))
            words = dict.fromkeys(full.removeprefix(prefix).split()[0] for full in family)
            check_choice(f"{prefix}command", arguments[0], words, UsageError)
            name = prefix + arguments.pop(0)
        command, values = self.commands[name], flags.FlagValues()
        command.define(values)
        if _HELP & set(arguments):
            return print(self._help(name, values))
        extra = {"overrides": _take_overrides(arguments)} if command.settings else {}
        given = _parse(command, values, arguments, f"see `{self.name} {name} --help`")
        command.run(*given, **values.flag_values_dict(), **extra)

    def _overview(self, names: Sequence[str]) -> str:
        listing = "\n".join(f"  {name:<15} {self.commands[name].run.__doc__}" for name in names)
        usage = f"usage: {self.name} COMMAND [--flag=VALUE ...]"
        return "\n\n".join(filter(None, [usage, listing, self.about, "Each command has its own --help."]))

    def _help(self, name: str, values: flags.FlagValues) -> str:
        command = self.commands[name]
        usage = f"usage: {' '.join([self.name, name, *command.arguments])} [--flag=VALUE ...]"
        parts = [usage, command.run.__doc__, "\n".join(_describe(values[flag], command) for flag in values)]
        if command.settings:
            settings = (f"  {_CONFIG_PREFIX}{key}={value}" for key, value in command.settings().items())
            parts += ["Any setting can be changed. These hold unless a preset says otherwise:", "\n".join(settings)]
        return "\n\n".join(filter(None, [*parts, self.about]))


def _describe(flag: flags.Flag, command: Command) -> str:
    text = flag.help.split(";\n")[0]  # What follows is absl's note on repeating a flag.
    if flag.name in command.required:
        text += " Required."
    elif flag.default is not False and flag.default not in (None, []):
        text += f" Default: {flag.default}."
    return textwrap.fill(text, 120, initial_indent=f"  --{flag.name:<17} ", subsequent_indent=" " * 22)


def _parse(command: Command, values: flags.FlagValues, arguments: list[str], see_help: str) -> list[str]:
    """Fills `values`, and returns the arguments that are not flags."""
    try:
        _, *given = values(["", *arguments])
    except flags.Error as error:
        raise UsageError(f"{str(error).rstrip('.')}; {see_help}.") from error
    expected = command.arguments
    if len(given) < len(expected):
        raise UsageError(f"{expected[len(given)].rstrip('.')} is missing; {see_help}.")
    if len(given) > len(expected) and not "".join(expected).endswith("..."):
        raise UsageError(f"Unexpected argument {given[len(expected)]!r}; flags look like --name=VALUE.")
    for flag in command.required:
        if values[flag].value in (None, ""):
            raise UsageError(f"--{flag} is required; {see_help}.")
    return given


def _take_overrides(arguments: list[str]) -> dict[str, str]:
    """Removes the `--config.KEY=VALUE` flags. absl cannot declare them, since their defaults depend on the preset."""
    overrides = {}
    while flag := next((argument for argument in arguments if argument.startswith(_CONFIG_PREFIX)), None):
        position = arguments.index(flag)
        key, equals, value = arguments.pop(position).removeprefix(_CONFIG_PREFIX).partition("=")
        if not equals and (position == len(arguments) or arguments[position].startswith("--")):
            raise UsageError(f"{flag} needs a value, as in {flag}=VALUE.")
        overrides[key] = value if equals else arguments.pop(position)
    return overrides
