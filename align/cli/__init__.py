"""The `align-rudder` command. JAX is imported only after the arguments have been validated."""

import io
import sys
from collections.abc import Sequence

from align.cli.arguments import ABOUT, COMMANDS
from align.plumbing.commands import Program

__all__ = ["main", "run"]


def main(arguments: Sequence[str]) -> int:
    """Runs a command line, without the program's name, and returns its exit status."""
    return Program("align-rudder", COMMANDS, ABOUT, input_status=1).main(arguments)


def run() -> None:
    """The console script."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.exit(main(sys.argv[1:]))
