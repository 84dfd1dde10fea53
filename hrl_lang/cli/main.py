"""The `hrl-lang` command."""

import gc
import sys
import warnings
from collections.abc import Sequence

from align.plumbing.commands import Program
from hrl_lang import compilation
from hrl_lang.cli import agents, keygate, people, plans, recordings, talk

COMMANDS = plans.COMMANDS | agents.COMMANDS | keygate.COMMANDS | people.COMMANDS | recordings.COMMANDS | talk.COMMANDS


def main(arguments: Sequence[str]) -> int:
    """Runs a command, and gives its exit status."""
    program = Program("hrl-lang", COMMANDS, interrupted="Interrupted. Repeating a `train` command resumes it.")
    return program.main(arguments or ["--help"])


def run() -> None:
    compilation.use_cache()
    _ignore_abandoned_transfers()
    gc.set_threshold(50_000)  # Imports and tracing make many objects and little garbage.
    status = main(sys.argv[1:])
    gc.freeze()  # Or Python would spend a second searching for garbage as it exits.
    sys.exit(status)


def _ignore_abandoned_transfers() -> None:
    """When one array of a checkpoint fails, Orbax leaves the others to finish on a closed loop, and each complains."""
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if str(lost.exc_value) == "Event loop is closed" else report(lost)
    warnings.filterwarnings("ignore", "coroutine .* was never awaited", RuntimeWarning)
