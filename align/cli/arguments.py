"""The commands' flags and help."""

import functools
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from absl import flags

from align.errors import InputError, shown

Define = Callable[..., Any]


class HelpRequestedError(Exception):
    """Carries the help text."""


def _input_flags(define: Define) -> None:
    define(flags.DEFINE_string, "episode_column", "episode", "The column that says which episode a row belongs to.")
    define(flags.DEFINE_string, "event_column", "event", "The column that holds the events.")
    define(flags.DEFINE_string, "step_column", None, "The numbers or ISO times to sort by; `step` if there is one.")
    define(flags.DEFINE_string, "reward_column", None, "The column that sums to the return; `reward` if there is one.")


def _alignment_flags(define: Define) -> None:
    schemes = ["karlin_altschul", "inverse_frequency", "released"]
    define(flags.DEFINE_enum, "scoring", schemes[0], schemes, "How events are scored, without --matrix.")
    define(flags.DEFINE_string, "matrix", None, "Your own scores, as a CSV file, or blosum62.")
    define(flags.DEFINE_multi_string, "interchangeable", [], "Events that stand for each other: a,b. May be repeated.")
    define(flags.DEFINE_float, "gap_open", None, "The cost of a gap's first position: 0, or 11 with blosum62.")
    define(flags.DEFINE_float, "gap_extend", None, "The cost of each further position. Signs are ignored.")
    define(flags.DEFINE_integer, "refinements", None, "Rounds of realignment; up to 3 by default.", lower_bound=0)


def _fit_flags(define: Define) -> None:
    define(flags.DEFINE_string, "out", None, "Where to write the model.")
    define(flags.DEFINE_bool, "json", False, "Print the summary as JSON.")
    define(flags.DEFINE_string, "plots", None, "A folder for pictures of the alignment, matrix, tree and profile.")
    define(flags.DEFINE_float, "threshold", 0.8, "The share of demonstrations that makes a sub-goal.", 0, 1)
    define(flags.DEFINE_float, "min_return", None, "Learn only from episodes with at least this return.")
    define(flags.DEFINE_integer, "strategies", None, "How many to align apart; found by default.", lower_bound=1)
    define(flags.DEFINE_float, "minority_share", 0.25, "The most that detours may pay, relative to the rest.", 0)
    define(flags.DEFINE_bool, "pay_equally", False, "Pay the sub-goals alone, and each the same.")
    define(flags.DEFINE_bool, "collapse_repeats", False, "Count a run of one event once.")
    kinds, methods = ["given", "deltas", "successor"], ["affinity", "hierarchical"]
    define(flags.DEFINE_enum, "events", None, kinds, "Where events come from: deltas for .npz files, else given.")
    define(flags.DEFINE_enum, "clustering", None, methods, "How states or their deltas are grouped.")
    define(flags.DEFINE_integer, "max_events", None, "The most clusters: 15 regions or 64 deltas.", lower_bound=1)
    define(flags.DEFINE_float, "max_share", None, "Deltas above this share of steps are routine; 0.5 by default.", 0, 1)
    define(flags.DEFINE_string, "rollouts", None, "Random episodes that help --events=successor cover the states.")
    _alignment_flags(define)


def _redistribute_flags(define: Define) -> None:
    define(flags.DEFINE_string, "model", None, "The file that `fit` wrote. Required.")
    define(flags.DEFINE_enum, "format", "csv", ["csv", "jsonl"], "CSV guards formula-like cells; JSONL is exact.")
    define(flags.DEFINE_string, "out", None, "A file to write in place of standard output.")
    define(flags.DEFINE_string, "plots", None, "A folder for pictures of the reward along the first 20 episodes.")


def _msa_flags(define: Define) -> None:
    define(flags.DEFINE_enum, "format", "fasta", ["fasta", "clustal", "jsonl"], "JSONL keeps the events' names.")
    define(flags.DEFINE_string, "out", None, "A file to write in place of standard output.")
    _alignment_flags(define)


class _Command(NamedTuple):
    usage: str
    summary: str
    define_flags: Callable[[Define], None]


COMMANDS = {
    "fit": _Command("DEMOS --out=MODEL.json", "Find the sub-goals in successful episodes.", _fit_flags),
    "redistribute": _Command("EPISODES --model=MODEL.json", "Spread returns over events.", _redistribute_flags),
    "msa": _Command("FILE.fa", "Write one multiple alignment of all the sequences.", _msa_flags),
}
INPUTS = "Input is JSONL, CSV, TSV, FASTA, .npz or a Minari set: one or several, a folder, or - for standard input."


def parse(arguments: Sequence[str]) -> tuple[str, list[str], flags.FlagValues]:
    """The command's name, its input paths and its flags."""
    name, *rest = arguments or [""]
    wants_help = name == "help" or {"-h", "-help", "--help"} & set(arguments)
    if name not in COMMANDS:
        if wants_help:
            raise HelpRequestedError(_overview())
        problem = f"unknown command {shown(name)}" if name else "no command"
        raise InputError(f"{problem}; use one of {', '.join(COMMANDS)}, or --help")

    options = flags.FlagValues()
    defined: list[str] = []
    for define_flags in COMMANDS[name].define_flags, _input_flags:
        define_flags(functools.partial(_define, options, defined))
    if wants_help:
        raise HelpRequestedError(_help(name, [options[flag] for flag in defined]))
    try:
        _, *paths = options([name, *rest])
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip('.')}; see align-rudder {name} --help") from None
    if not paths or (name == "redistribute" and not options.model):
        raise InputError(f"no {'--model' if paths else 'input'}; run align-rudder {name} {COMMANDS[name].usage}")
    if "matrix" in options and options.matrix and options["scoring"].present:
        raise InputError("--matrix and --scoring both set the scores; give one of them")
    return name, paths, options


def _define(
    options: flags.FlagValues, defined: list[str], definer: Define, name: str, *args: Any, **kwargs: Any
) -> None:
    definer(name, *args, flag_values=options, **kwargs)
    defined.append(name)


def _overview() -> str:
    rows = [f"  align-rudder {f'{name} {command.usage}':42}{command.summary}" for name, command in COMMANDS.items()]
    title = "Align-RUDDER: sub-goals and per-step rewards from a few successful episodes."
    return "\n".join([title, "", *rows, "", INPUTS, "Each command has its own --help."])


def _help(name: str, defined: Sequence[flags.Flag]) -> str:
    lines = [f"align-rudder {name} {COMMANDS[name].usage} [flags]", "", COMMANDS[name].summary, INPUTS, ""]
    for flag in defined:
        text = flag.help.split(";\n")[0] + (f" Default: {flag.default}." if flag.default else "")
        lines.append(textwrap.fill(text, 100, initial_indent=f"  --{flag.name:18}", subsequent_indent=" " * 22))
    return "\n".join(lines)
