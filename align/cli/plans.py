"""The commands `plan` and `check`."""

import dataclasses
import functools
import json
from collections.abc import Hashable, Sequence
from types import SimpleNamespace

import numpy as np

import align
from align.cli.inputs import define_events, events_of, read_all, spelled_as
from align.cli.outputs import check_outputs, counted, output, printable
from align.errors import InputError, shown, warn
from align.io import stored, stored_plan
from align.io.episode import Episode
from align.io.writing import write_checks
from align.plans.plan import Plan
from align.plumbing.checks import check_path
from align.returns import successes


def plan(paths: Sequence[str], options: SimpleNamespace) -> None:
    check_outputs(paths, options, writes=stored_plan.FORMAT)
    episodes = read_all(paths, options)
    definition = define_events(episodes, options)
    sequences = [list(events_of(episode, definition).values()) for episode in episodes]
    won = _successes(episodes, sequences, options)
    demos = [sequences[index] for index in sorted(won)]
    failures = [events for index, events in enumerate(sequences) if index not in won]
    found = dataclasses.replace(align.fit_plan(demos, failures, _undoes(options.undoes)), definition=definition)
    if options.out:
        found.save(options.out)
    else:
        warn("the plan was not saved; add --out=PLAN.json to keep it")
    print(_json_summary(found) if options.json else _plain_summary(found, len(episodes), demos))
    if options.plot:
        align.plots.save(align.plots.plan(found), options.plot)


def check(paths: Sequence[str], options: SimpleNamespace) -> None:
    check_outputs(paths, options)
    stored_plan.FORMAT.read(check_path("--plan", options.plan), stored.FORMAT)  # `load` would advise fitting a model.
    loaded, episodes = align.load(options.plan), read_all(paths, options)
    found = loaded if isinstance(loaded, Plan) else loaded.paid_plan
    sequences = [tuple(events_of(episode, found.definition).values()) for episode in episodes]
    if found.encode(list(set().union(*sequences))).max(initial=-1) < 0:
        raise InputError(f"no event of the log is in the plan, whose first is {shown(found.steps[0])}; check the files")
    checks = map(functools.cache(found.check), sequences)
    with output(options.out) as out:
        write_checks(found, zip((episode.name for episode in episodes), checks, strict=True), options.format, out)


def _successes(episodes: Sequence[Episode], sequences: Sequence[list[Hashable]], options: SimpleNamespace) -> set[int]:
    if options.success is None:
        returns = np.array([episode.episode_return for episode in episodes])
        return set(successes(sequences, returns, options.min_return).tolist())
    alphabet = set().union(*sequences)
    if (goal := spelled_as([options.success], alphabet)[options.success]) not in alphabet:
        endings = sorted({printable(events[-1]) for events in sequences if events})
        raise InputError(f"--success names {shown(goal)}, which never happens; episodes end in {shown(endings, 200)}")
    return {index for index, events in enumerate(sequences) if goal in events}


def _undoes(pairs: Sequence[str]) -> dict[Hashable, Hashable]:
    for pair in (pair for pair in pairs if pair.count("=") != 1):
        raise InputError(f"--undoes is {shown(pair)}; give an event and the step that it undoes, like drop=take")
    return {event.strip(): step.strip() for event, step in (pair.split("=") for pair in pairs)}


def _json_summary(found: Plan) -> str:
    strategies = [dataclasses.asdict(route) for route in found.strategies]
    summary = {"steps": found.steps, "edges": found.edges, "undoes": found.undoing, "strategies": strategies}
    return json.dumps(summary, ensure_ascii=False)


def _plain_summary(found: Plan, episodes: int, demos: Sequence[list[Hashable]]) -> str:
    variants = counted(len(set(map(tuple, demos))), "distinct variant")
    lines = [f"Read {counted(episodes, 'episode')}, and learned from {len(demos):,} in {variants}."]
    for number, route in enumerate(found.strategies, 1):
        lines.append("")
        if len(found.strategies) > 1:
            lines.append(f"Strategy {number}, in {counted(route.demonstrations, 'demonstration')}.")
        lines.append(f"{counted(len(route.steps), 'step')}:")
        for place, step in enumerate(route.steps):
            after = ", ".join(str(i + 1) for i, j in route.edges if j == place)
            lines.append(f"{place + 1:>7}. {printable(step)}" + (f" (after {after})" if after else ""))
    if found.undoing:
        lines += ["", *(f"{printable(event)} undoes {printable(step)}." for event, step in found.undoing)]
    return "\n".join(lines)
