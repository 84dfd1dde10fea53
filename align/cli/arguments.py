"""The commands' flags and help."""

import functools
import importlib
import types
from collections.abc import Callable
from typing import Any

from absl import flags

from align.plumbing.commands import Command, UsageError

Define = Callable[..., Any]

ABOUT = "Input is CSV, TSV, JSON, XES, FASTA, .npz or a Minari set: one or several, a folder, a zip, or - for stdin."


def _input_flags(define: Define) -> None:
    define(flags.DEFINE_string, "episode_column", None, "The column of the episodes, if its name is unusual.")
    define(
        flags.DEFINE_string, "event_column", None, "The column that holds the events, if it is not found by its name."
    )
    define(flags.DEFINE_string, "step_column", None, "The column of numbers or times to sort by; empty for file order.")
    define(
        flags.DEFINE_string,
        "reward_column",
        None,
        "The column that sums to the return, if it is not found by its name.",
    )
    define(flags.DEFINE_string, "encoding", None, "The encoding of text files that are not Unicode, such as cp1252.")


def _alignment_flags(define: Define) -> None:
    schemes = ["karlin_altschul", "inverse_frequency", "released"]
    define(flags.DEFINE_enum, "scoring", None, schemes, "How events are scored; the first by default.")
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
    define(flags.DEFINE_float, "min_return", None, "The least return of a success; found by default.")
    define(flags.DEFINE_integer, "strategies", None, "How many to align apart; found by default.", lower_bound=1)
    define(flags.DEFINE_float, "minority_share", None, "The most that detours pay, relative to the rest: 0.25.", 0)
    define(flags.DEFINE_bool, "pay_equally", False, "Pay the sub-goals alone, and each the same.")
    _event_flags(define)
    _alignment_flags(define)


def _event_flags(define: Define) -> None:
    define(flags.DEFINE_bool, "collapse_repeats", False, "Count a run of one event once.")
    kinds, methods = ["given", "deltas", "successor"], ["affinity", "hierarchical"]
    define(flags.DEFINE_enum, "events", None, kinds, "Where events come from: deltas for .npz files, else given.")
    define(flags.DEFINE_enum, "clustering", None, methods, "How states or their deltas are grouped.")
    define(flags.DEFINE_integer, "max_events", None, "The most clusters: 15 regions or 64 deltas.", lower_bound=1)
    define(flags.DEFINE_float, "max_share", None, "Drop deltas that make up over this share of all steps.", 0, 1)
    define(flags.DEFINE_string, "rollouts", None, "Random episodes that help --events=successor cover the states.")


def _plan_flags(define: Define) -> None:
    define(flags.DEFINE_string, "out", None, "Where to write the plan.")
    define(flags.DEFINE_bool, "json", False, "Print the summary as JSON.")
    define(flags.DEFINE_string, "plot", None, "A file for a picture of the graph, such as plan.png or plan.svg.")
    define(flags.DEFINE_string, "success", None, "The event that makes an episode a success; by default, its return.")
    define(flags.DEFINE_float, "min_return", None, "The least return of a success; found by default.")
    define(flags.DEFINE_multi_string, "undoes", [], "An event and the step that it undoes: drop=take. May be repeated.")
    _event_flags(define)


def _check_flags(define: Define) -> None:
    define(flags.DEFINE_string, "plan", None, "The file that `plan` wrote.")
    define(flags.DEFINE_enum, "format", "csv", ["csv", "jsonl"], "CSV guards formula-like cells; JSONL is exact.")
    define(flags.DEFINE_string, "out", None, "A file to write in place of standard output.")


def _redistribute_flags(define: Define) -> None:
    define(flags.DEFINE_string, "model", None, "The file that `fit` wrote.")
    define(flags.DEFINE_enum, "format", "csv", ["csv", "jsonl"], "CSV guards formula-like cells; JSONL is exact.")
    define(flags.DEFINE_string, "out", None, "A file to write in place of standard output.")
    define(flags.DEFINE_string, "plots", None, "A folder for pictures of the reward along the first 20 episodes.")


def _msa_flags(define: Define) -> None:
    define(flags.DEFINE_enum, "format", "fasta", ["fasta", "clustal", "jsonl"], "JSONL keeps the events' names.")
    define(flags.DEFINE_string, "out", None, "A file to write in place of standard output.")
    _alignment_flags(define)


def _command(
    name: str, summary: str, argument: str, own_flags: Callable[[Define], None], required: tuple[str, ...] = ()
) -> Command:
    """The command that runs the function `name` of `align.cli.plans` or `align.cli.commands`."""

    def define(values: flags.FlagValues) -> None:
        for some_flags in own_flags, _input_flags:
            some_flags(functools.partial(_define, values))

    def run(*paths: str, **options: Any) -> None:
        _check_together(options)
        module = importlib.import_module("align.cli.plans" if name in ("plan", "check") else "align.cli.commands")
        getattr(module, name)(paths, types.SimpleNamespace(**options))

    run.__doc__ = summary
    return Command(define, run, required, (f"{argument}...",))


def _define(values: flags.FlagValues, definer: Define, *args: Any, **kwargs: Any) -> None:
    definer(*args, flag_values=values, **kwargs)


def _check_together(options: dict[str, Any]) -> None:
    """Raises a `UsageError` if one flag would have no effect because of another."""
    if options.get("matrix") and options["scoring"]:
        raise UsageError("--matrix and --scoring both set the scores; give one of them")
    if options.get("pay_equally") and options["minority_share"] is not None:
        raise UsageError(
            "--minority_share has no effect with --pay_equally, which rewards only shared steps; give one of them"
        )
    if options.get("success") is not None and options["min_return"] is not None:
        raise UsageError("--success and --min_return both say which episodes succeeded; give one of them")
    if "min_return" not in options and "model" not in options and options["reward_column"]:
        command = "check" if "plan" in options else "msa"
        raise UsageError(f"--reward_column has no effect for {command}, which ignores returns; leave it out")


COMMANDS = {
    "plan": _command("plan", "Finds the steps that successes need, and their order.", "LOG", _plan_flags),
    "check": _command("check", "Says what each episode has missing or out of order.", "LOG", _check_flags, ("plan",)),
    "fit": _command("fit", "Finds the sub-goals in successful episodes.", "DEMOS", _fit_flags),
    "redistribute": _command(
        "redistribute", "Spreads returns over events.", "EPISODES", _redistribute_flags, ("model",)
    ),
    "msa": _command("msa", "Writes one multiple alignment of all the sequences.", "FILE.fa", _msa_flags),
}
