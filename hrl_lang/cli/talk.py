"""The command that lets a language model be the high level."""

from hrl_lang.cli.command import Command

COMMANDS: dict[str, Command] = {}
