"""What a command is, and the flags that several have.

The modules that define commands import locally, so that help and argument errors do not wait for JAX.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from absl import flags

from hrl_lang.errors import InputError


class Command(NamedTuple):
    """`run` gets the flags that `define` declares as keyword arguments, and its docstring is the help.

    Before them it gets the `arguments`, of which the last may be repeated if its name ends in "...".
    """

    define: Callable[[flags.FlagValues], None]
    run: Callable[..., None]
    required: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()


def define_seed(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("seed", 0, "The random seed.", flag_values=values)


def define_run(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "run", None, "A run's folder. Without it, the agent shipped in the package.", flag_values=values
    )


def path_of(text: str) -> Path:
    # A shell leaves the tilde of `--out=~/run` as it is.
    return Path(text).expanduser()


def gif_path(out: str) -> Path:
    path = path_of(out)
    if path.suffix.lower() != ".gif" or path.is_dir():
        raise InputError(f"--out must name a .gif file, not {out!r}.")
    return path


def printable(text: str) -> str:
    """What someone typed, with nothing in it that a terminal would obey."""
    return text if text.isprintable() else repr(text)
