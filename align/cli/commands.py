"""The commands `fit`, `redistribute` and `msa`."""

import collections
import dataclasses
import functools
import itertools
import json
import operator
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import align
from align.cli.inputs import alignment_options, define_events, events_of, read_all
from align.cli.outputs import check_outputs, counted, output, printable
from align.errors import InputError, shown, warn
from align.io.episode import Episode
from align.io.stored import FORMAT
from align.io.writing import Payment, write_alignment, write_rewards
from align.model import Model
from align.returns import at_least

MAX_EPISODES_PLOTTED = 20

Sequences = Sequence[Sequence[Hashable]]


def fit(paths: Sequence[str], options: SimpleNamespace) -> None:
    check_outputs(paths, options, writes=FORMAT)
    demos = read_all(paths, options)
    if options.min_return is not None:  # Before clustering, so that failures make no events.
        demos = [
            demos[index] for index in at_least(np.array([one.episode_return for one in demos]), options.min_return)
        ]
    definition = define_events(demos, options)
    sequences = [list(events_of(demo, definition).values()) for demo in demos]
    analysis = align.analyze(
        sequences,
        [demo.episode_return for demo in demos],
        min_return=options.min_return,
        strategies=options.strategies,
        minority_share=options.minority_share,
        pay_equally_above=options.threshold if options.pay_equally else None,
        **alignment_options(options, set().union(*sequences)),
    )
    model, names = dataclasses.replace(analysis.model, definition=definition), [demo.name for demo in demos]
    if options.out:
        model.save(options.out)
    else:
        warn("the model was not saved; add --out=MODEL.json to keep it")
    print((_json_summary if options.json else _plain_summary)(model, names, sequences, options.threshold))
    if options.plots:
        align.plots.save_all(analysis, options.plots, names, options.threshold)


def redistribute(paths: Sequence[str], options: SimpleNamespace) -> None:
    check_outputs(paths, options)
    model, episodes = align.load(options.model), read_all(paths, options)
    timed = [events_of(episode, model.definition) for episode in episodes]
    counts = collections.Counter(event for events in timed for event in events.values())
    if unseen := [event for event, id_ in zip(counts, model.encode(list(counts)), strict=True) if id_ < 0]:
        warn(f"{sum(map(counts.__getitem__, unseen))} event(s) are in no demonstration and score 0: {shown(unseen)}")
    sequences = [list(events.values()) for events in timed]
    rewards = model.redistribute_all(sequences, [episode.episode_return for episode in episodes])
    with output(options.out) as out:
        write_rewards(itertools.chain.from_iterable(map(_payments, episodes, timed, rewards)), options.format, out)
    if options.plots:
        if len(episodes) > MAX_EPISODES_PLOTTED:
            warn(f"drew only the first {MAX_EPISODES_PLOTTED} of {len(episodes)} episodes")
        for index, episode in enumerate(episodes[:MAX_EPISODES_PLOTTED]):
            figure = align.plots.rewards(sequences[index], rewards[index], f"Episode {episode.name}")
            align.plots.save(figure, Path(options.plots, f"reward_{index + 1:02}.png"))


def msa(paths: Sequence[str], options: SimpleNamespace) -> None:
    check_outputs(paths, options)
    episodes = read_all(paths, options)
    if any(episode.states is not None for episode in episodes):
        raise InputError("msa aligns events, and this input holds states; use fit --plots to see their alignment")
    sequences = [episode.events for episode in episodes]
    rows = align.align_sequences(sequences, **alignment_options(options, set().union(*sequences)))
    with output(options.out) as out:
        write_alignment([episode.name for episode in episodes], rows, options.format, out)


def _payments(episode: Episode, events: Mapping[int, Hashable], rewards: np.ndarray) -> Iterator[Payment]:
    """Yields an episode's output rows: one per row of a log (even collapsed repeats), or one per event of states."""
    *paid, correction = rewards.tolist()
    by_step = dict(zip(events, paid, strict=True))
    for step, event in enumerate(episode.events) if episode.states is None else events.items():
        yield Payment(episode.name, step, event, by_step.get(step, 0.0))
    yield Payment(episode.name, len(episode.events if episode.states is None else episode.states), None, correction)


def _json_summary(model: Model, names: Sequence[str | int], sequences: Sequences, threshold: float) -> str:
    strategies = [
        {"episodes": [names[member] for member in strategy.members], "subgoals": strategy.subgoals(threshold)}
        for strategy in model.strategies
    ]
    summary = {"subgoals": model.subgoals(threshold), "strategies": strategies, "demonstrations": _fitted(model)}
    summary["unordered"] = _unordered(model, sequences, threshold)
    return json.dumps(summary | {"events": model.alphabet, "scale": model.scale}, ensure_ascii=False)


def _plain_summary(model: Model, names: Sequence[str | int], sequences: Sequences, threshold: float) -> str:
    lines = [f"Read {counted(_fitted(model), 'demonstration')} with {counted(len(model.alphabet), 'distinct event')}."]
    for number, strategy in enumerate(model.strategies, 1):
        subgoals = strategy.subgoals(threshold)
        lines.append("")
        if len(model.strategies) > 1:
            members = ", ".join(printable(names[member]) for member in strategy.members[:8])
            more = ", ..." if len(strategy.members) > 8 else ""
            lines.append(f"Strategy {number}, in {counted(len(strategy.members), 'demonstration')} ({members}{more}).")
        if not subgoals:
            lines.append(f"No step is shared by {threshold:.0%} of them; try a lower --threshold.")
            continue
        lines.append(f"{counted(len(subgoals), 'sub-goal')}, in order, shared by at least {threshold:.0%} of them:")
        place = 1
        for event, run in itertools.groupby(subgoals):
            times = len(list(run))
            places, repeats = (f"{place}-{place + times - 1}", f" ({times} times)") if times > 1 else (str(place), "")
            lines.append(f"{places:>7}. {printable(event)}{repeats}")
            place += times
    if unordered := collections.Counter(_unordered(model, sequences, threshold)):
        listed = (printable(event) + (f" ({times} times)" if times > 1 else "") for event, times in unordered.items())
        lines += ["", f"Also in every demonstration, but at no fixed place: {', '.join(listed)}."]
        lines.append("`align-rudder plan` finds steps whose order is free.")
    return "\n".join(lines)


def _unordered(model: Model, sequences: Sequences, threshold: float) -> list[Hashable]:
    """Returns the events that all of a strategy's demonstrations contain but that are not among its sub-goals."""
    left_out: collections.Counter[Hashable] = collections.Counter()
    for strategy in model.strategies:
        shared = functools.reduce(operator.and_, (collections.Counter(sequences[one]) for one in strategy.members))
        left_out |= shared - collections.Counter(strategy.subgoals(threshold))
    return list(left_out.elements())


def _fitted(model: Model) -> int:
    return sum(len(strategy.members) for strategy in model.strategies)
