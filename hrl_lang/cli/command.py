"""What a command is, and the flags that several have.

The modules that define commands import locally, so that help and argument errors do not wait for JAX.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from absl import flags


class Command(NamedTuple):
    """`run` gets the flags that `define` declares as keyword arguments, and its docstring is the help."""

    define: Callable[[flags.FlagValues], None]
    run: Callable[..., None]
    required: tuple[str, ...] = ()


def define_seed(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("seed", 0, "The random seed.", flag_values=values)


def define_run(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "run", None, "A run's folder. Without it, the agent shipped in the package.", flag_values=values
    )


def path_of(text: str) -> Path:
    # A shell leaves the tilde of `--out=~/run` as it is.
    return Path(text).expanduser()
