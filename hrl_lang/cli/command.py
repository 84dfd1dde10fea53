"""The flags that several commands have.

The modules that define commands import locally, so that help and argument errors do not wait for JAX.
"""

from pathlib import Path

from absl import flags

from align.plumbing.commands import Command as Command
from hrl_lang.errors import InputError, check_path

DEMOS = "A demonstration set, a LeRobot folder, or an HDF5 file of robomimic or ManiSkill."


def define_seed(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("seed", 0, "The random seed.", flag_values=values)


def define_run(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "run", None, "A run's folder, or `shipped-pixels`. Without it, the shipped agent.", flag_values=values
    )


def define_env(values: flags.FlagValues) -> None:
    meaning = "Your own environment, as package.module:name, file.py:name or gymnasium:ID."
    flags.DEFINE_string("env", None, meaning, flag_values=values)


def path_of(text: str) -> Path:
    return check_path("The path", text)  # A shell leaves the tilde of `--out=~/run` as it is.


def gif_path(out: str) -> Path:
    path = path_of(out)
    if path.suffix.lower() != ".gif" or path.is_dir():
        raise InputError(f"--out must name a .gif file, not {out!r}.")
    return path
