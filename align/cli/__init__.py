"""The `align-rudder` command. JAX is imported only once the arguments are known to be good."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from align.cli.arguments import HelpRequestedError, parse
from align.errors import InputError, InputWarning

__all__ = ["main", "run"]


def main(arguments: Sequence[str]) -> int:
    """Runs a command line, without the program's name, and returns its exit status."""
    try:
        command, paths, options = parse(arguments)
    except HelpRequestedError as request:
        print(request)
        return 0
    except InputError as error:
        return _fail(error, status=2)

    from align.cli import commands

    try:
        with warnings.catch_warnings(action="always", category=InputWarning):
            warnings.showwarning = _show_warning
            getattr(commands, command)(paths, options)
        sys.stdout.flush()
    except InputError as error:
        return _fail(error)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail(f"{error.filename or 'output'}: {error.strerror}; check the path, its permissions and free space")
    except MemoryError:
        return _fail("out of memory; use fewer or shorter episodes")
    return 0


def run() -> None:
    """The console script."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)


def _fail(cause: object, status: int = 1) -> int:
    print("align-rudder:", *str(cause).splitlines(), file=sys.stderr)
    return status


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"align-rudder: warning: {message}", file=sys.stderr)
