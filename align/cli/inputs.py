"""Converts flags and files into the arguments of `align`'s functions."""

import csv
import itertools
from collections.abc import Hashable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from align import events
from align.errors import InputError, shown
from align.events import DeltaEvents, EventDefinition, FeatureEvents
from align.events.plain import spelling
from align.io.columns import Columns
from align.io.episode import Episode
from align.io.matrices import read_matrix
from align.io.reading import read_together
from align.scoring import DEFAULT_SCHEME, Gaps, Matrix, Prior, default_gaps


def read_all(paths: Sequence[str], options: SimpleNamespace) -> list[Episode]:
    names = (getattr(options, f"{field}_column", None) for field in ("episode", "event", "step", "reward"))
    return read_together(paths, Columns(*names), options.encoding)


def spelled_as(names: Iterable[Hashable], alphabet: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """Finds each name in the alphabet, as itself or by its text: 7 in JSON and "7" in CSV are one event."""
    known = list(alphabet)
    exact, by_text = set(known), {spelling(event): event for event in known}
    return {name: name if name in exact else by_text.get(spelling(name), name) for name in names}


def alignment_options(options: SimpleNamespace, alphabet: set[Hashable]) -> dict[str, Any]:
    """The options that `fit` and `msa` share."""
    scoring = (
        _matrix(options.matrix, alphabet, options.encoding) if options.matrix else options.scoring or DEFAULT_SCHEME
    )
    return {
        "scoring": scoring,
        "prior": _prior(options.interchangeable, alphabet),
        "gaps": _gaps(options.gap_open, options.gap_extend, default_gaps(scoring)),
        "refinements": options.refinements,
    }


def _matrix(name: str, alphabet: set[Hashable], encoding: str | None) -> str | Matrix:
    if name.lower() == "blosum62":
        return "blosum62"
    matrix = read_matrix(name, encoding)
    labels = list(spelled_as(matrix.events, alphabet).values())
    upper = [str(label).upper() for label in labels]
    if not alphabet <= set(labels) and alphabet <= set(upper):  # FASTA is read in upper case.
        return Matrix(upper, matrix.scores)
    return Matrix(labels, matrix.scores)


def _prior(groups: Sequence[str], alphabet: set[Hashable]) -> Prior:
    prior: dict[tuple[Hashable, Hashable], float] = {}
    for names in csv.reader(groups, skipinitialspace=True):
        members = spelled_as(names, alphabet).values()
        if len(members) < 2 or not alphabet.issuperset(members):
            raise InputError(f"--interchangeable names {shown(names)}; give two or more events that occur, like a,b")
        prior |= dict.fromkeys(itertools.combinations(members, 2), 1.0)
    return prior


def _gaps(opening: float | None, extend: float | None, default: Gaps) -> Gaps:
    """Returns the default costs or, if a gap flag is given, affine costs that are the same at the ends as inside."""
    if opening is None and extend is None:
        return default
    if opening is None:
        opening = max(default.open, abs(extend or 0))
    return Gaps(abs(opening), min(default.extend, abs(opening)) if extend is None else abs(extend))


def define_events(demos: Sequence[Episode], options: SimpleNamespace) -> EventDefinition:
    """Returns the event definition (step 1 of Align-RUDDER) that the flags ask for."""
    vectors = demos[0].states is not None
    kind = options.events or ("deltas" if vectors else "given")
    if kind == ("given" if vectors else "deltas"):
        raise InputError(f"--events={kind} does not suit {'states' if vectors else 'a log of events'}; leave it out")
    suited = {"given": [], "deltas": ["max_share"], "successor": ["rollouts"]}[kind]
    suited += [] if kind == "given" else ["clustering", "max_events"]
    for flag in "clustering", "max_events", "max_share", "rollouts":
        if getattr(options, flag) is not None and flag not in suited:
            raise InputError(f"--{flag} has no effect with --events={kind}; leave it out or change --events")

    chosen = {"method": options.clustering, "max_events": options.max_events, "max_share": options.max_share}
    settings = {name: value for name, value in chosen.items() if value is not None}
    features = tuple(dict.fromkeys(name for demo in demos for name in demo.features))
    steps = [steps_of(demo, features) for demo in demos]
    rollouts = [steps_of(one, features) for one in read_all([options.rollouts], options)] if options.rollouts else []
    clusters: Any = None
    if kind == "deltas":
        clusters = events.cluster_deltas(steps, names=features, **settings)
    elif kind == "successor" and vectors:
        clusters = events.cluster_features(steps, rollouts, names=features, **settings)
    elif kind == "successor":
        clusters = events.cluster_states(steps, rollouts, **settings)
    return EventDefinition(clusters, options.collapse_repeats)


def steps_of(episode: Episode, features: Sequence[str]) -> Any:
    """An episode's events; or, where `features` are wanted, its states with those columns."""
    if (episode.states is None) == bool(features):
        found, wanted = ("events", "states from an .npz file") if features else ("states", "a log of events")
        raise InputError(f"episode {shown(episode.name)} holds {found}; give {wanted}, as in the demonstrations")
    if episode.states is None:
        return episode.events
    if odd := set(episode.features) ^ set(features):
        raise InputError(f"episode {shown(episode.name)} differs in the columns {shown(sorted(odd))}; use one set")
    return np.take(episode.states, [episode.features.index(name) for name in features], axis=1)


def events_of(episode: Episode, definition: EventDefinition) -> dict[int, Hashable]:
    clusters = definition.clusters
    has_columns = isinstance(clusters, DeltaEvents | FeatureEvents)
    return definition(steps_of(episode, (getattr(clusters, "features", ()) or episode.features) if has_columns else ()))
