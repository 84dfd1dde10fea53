"""The commands for people and their recordings."""

from hrl_lang.cli.command import Command

COMMANDS: dict[str, Command] = {}
