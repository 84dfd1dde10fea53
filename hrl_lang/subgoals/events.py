"""Finds the counters and flags in demonstrations' observations, and passes over positions, clocks and flickers."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Num

import align
from hrl_lang.envs import grids
from hrl_lang.envs.counters import Counter, Patterns
from hrl_lang.envs.mission import MISSION

_MOST = 0.8  # The share of demonstrations that must agree.
_RARELY, _PART_RARELY = 0.35, 0.5  # The most steps on which an entry may change, and an array of them.
_FLEETING_STEPS, _MOST_LOSSES = 3, 5
_LASTING_SHARE = 0.25  # Of the episode, for a single cell of a grid.
_MOST_ENTRIES = 4096  # Anything larger that is no grid is taken for a picture.
_SMALLEST_FRAME, _MOST_VIDEOS = 16, 20

Parts = Mapping[str, Num[np.ndarray, "frames ..."]]


class Track(NamedTuple):
    """A counter's level along each demonstration."""

    counter: Counter
    levels: list[Float[np.ndarray, " _frames"]]

    @property
    def rises(self) -> Bool[np.ndarray, " steps"]:
        """Along all demonstrations, end to end."""
        return np.concatenate([np.diff(level) > 0 for level in self.levels])

    @property
    def falls(self) -> Bool[np.ndarray, " steps"]:
        return np.concatenate([np.diff(level) < 0 for level in self.levels])


def given(features: Parts, starts: Sequence[int]) -> list[Track]:
    """What `event_features` names is taken as it is."""
    return _merged(
        [track for name, values in features.items() if (track := _track(Counter(name, None), values, starts))]
    )


def find(parts: Parts, starts: Sequence[int]) -> list[Track]:
    """Named parts that change rarely or, failing those, entries of the other vectors and changes of the grids.

    `starts` has each demonstration's first frame, and then the number of frames.
    """
    parts = {name: part for name, part in parts.items() if name != MISSION and part.size}
    axes = {name: grids.row_axis(part) for name, part in parts.items()}
    vectors = {name: part for name, part in parts.items() if axes[name] is None and part[0].size <= _MOST_ENTRIES}
    calm = {name for name, part in vectors.items() if name and _share_of_changes(part, starts) <= _PART_RARELY}

    def entries(names: set[str]) -> list[Track]:
        tracks = (track for name in vectors if name in names for track in _entries(name, vectors[name], starts))
        return [track for track in tracks if _counts(track) and (track.counter.sign > 0 or _runs_out(track))]

    named = entries(calm)
    while len(lasting := [track for track in named if _lasts(track, named)]) < len(named):
        named = lasting  # What is no counter cannot account for another's fall.
    if named:
        return _merged(named)
    found = [track for track in entries(set(vectors) - calm) if _lasts(track, [])]
    for name, rows in axes.items():
        found += [] if rows is None else _of_grid(name, parts[name], rows, starts)
    return _merged(found)


def in_frames(parts: Parts, starts: Sequence[int], features: Callable[[Array], Array]) -> list[Track]:
    """Flags for what comes or goes for good in the pictures, but for what only the last step of each shows."""
    tracks: list[Track] = []
    for name, part in parts.items():
        if part.dtype != np.uint8 or part.ndim != 4 or part.shape[3] > 4 or min(part.shape[1:3]) < _SMALLEST_FRAME:
            continue
        videos = np.split(part, starts[1:-1])
        try:
            found = align.events.cluster_images(videos[:_MOST_VIDEOS], features=features)
        except align.events.NoEventsError:
            continue
        happened = np.asarray(jax.lax.map(found.happened, part, batch_size=32))
        for at, flag in enumerate(happened.T):
            patterns = Patterns.of(found.prototypes[at], found.thresholds[at], found.appears[at], found.least_length)
            counter = Counter(f"picture {len(tracks) + 1}", name, patterns=patterns)
            if (track := _track(counter, flag, starts)) and _mostly([level[:-1].any() for level in track.levels]):
                tracks.append(track)
    return tracks


def _track(counter: Counter, values: Num[np.ndarray, " frames"], starts: Sequence[int]) -> Track | None:
    """Progress lies the way that the first change usually goes. None unless most demonstrations have some."""
    episodes = [values[start:end].astype(np.float32) for start, end in itertools.pairwise(starts)]
    first = [np.sign(changes[changes != 0][:1]).sum() for changes in map(np.diff, episodes)]
    sign = -1 if sum(first) < 0 else 1
    levels = [sign * episode for episode in episodes]
    is_usual = _mostly([np.any(np.diff(level) > 0) for level in levels])
    return Track(counter._replace(sign=sign), levels) if is_usual else None


def _entries(name: str, part: np.ndarray, starts: Sequence[int]) -> Iterator[Track]:
    table = part.reshape(len(part), -1)
    for at in np.flatnonzero(np.any(table != table[0], axis=0)).tolist():
        label = name if table.shape[1] == 1 and name else f"{name or 'entry'} {at}"
        if track := _track(Counter(label, name, (at, at + 1, 1)), table[:, at], starts):
            yield track


def _of_grid(name: str, part: np.ndarray, rows: int, starts: Sequence[int]) -> Iterator[Track]:
    """The number of cells of each kind, if it only goes one way; failing that, single cells that change for good."""
    table, label = part.reshape(len(part), -1), name or "grid"
    places = grids.channels_last(np.arange(table.shape[1]).reshape(part.shape[1:]), part.ndim - 1, rows)
    totals = []
    for channel, own in enumerate(places.reshape(-1, places.shape[-1]).T.tolist()):
        where = f"{label} layer {channel}" if places.shape[-1] > 1 else label
        for value in np.unique(table[:, own]).tolist():
            counter = Counter(f"{value:g} in {where}", name, (own[0], own[-1] + 1, own[1] - own[0]), float(value))
            totals.append(_track(counter, np.sum(table[:, own] == value, axis=1), starts))
    # Where one kind of cell turns into another, the rarer kind tells more.
    if one_way := [track for track in totals if track and _counts(track) and not track.falls.any()]:
        yield from sorted(one_way, key=lambda track: abs(track.levels[0]).max())
        return
    ends = table[np.array(starts[1:]) - 1]
    for at in np.flatnonzero(np.mean(ends != table[np.array(starts[:-1])], axis=0) >= _MOST).tolist():
        values, counts = np.unique(ends[:, at], return_counts=True)
        value, cell = float(values[counts.argmax()]), " ".join(map(str, np.unravel_index(at, part.shape[1:])))
        track = _track(
            Counter(f"{value:g} at {label} {cell}", name, (at, at + 1, 1), value), table[:, at] == value, starts
        )
        if track and track.counter.sign > 0 and _mostly([_changes_for_good(level) for level in track.levels]):
            yield track


def _changes_for_good(level: np.ndarray) -> bool:
    return bool(np.all(np.diff(level) >= 0) and _LASTING_SHARE <= level.mean() < 1)


def _counts(track: Track) -> bool:
    """A counter changes rarely, never falls behind its start, and is no clock."""
    is_rare = np.mean(track.rises | track.falls) <= _RARELY
    return bool(is_rare and all(level.min() >= level[0] for level in track.levels) and not _ticks(track))


def _ticks(track: Track) -> bool:
    """Whether it changes at one fixed interval from start to end, in every demonstration."""
    times = [np.flatnonzero(np.diff(level)) for level in track.levels]
    intervals = np.concatenate([np.diff(one) for one in times])
    if max(map(len, times)) < 3 or intervals.min() != intervals.max():
        return False
    gaps = [np.diff([0, *one, len(level) - 1]).max() for one, level in zip(times, track.levels, strict=True)]
    return bool(max(gaps) <= intervals[0])


def _runs_out(track: Track) -> bool:
    """What is counted down to nothing is a goal. What merely dwindles, such as health, is none."""
    return _mostly([np.any(level == 0) for level in track.levels])


def _lasts(track: Track, others: Sequence[Track]) -> bool:
    """Whether a gain is kept until it is spent on one of the `others`, unlike a sensor's flicker or a position."""
    lost = track.falls & ~np.any([np.zeros_like(track.falls), *(other.rises for other in others)], axis=0)
    rises, losses = np.flatnonzero(track.rises), np.append(np.flatnonzero(lost), math.inf)
    is_fleeting = losses[np.searchsorted(losses, rises)] - rises <= _FLEETING_STEPS
    demos = len(track.levels)
    is_often_lost = lost.sum() > len(rises) / 2 >= demos or lost.sum() > _MOST_LOSSES * demos
    wanders = is_often_lost and len(np.unique(np.concatenate(track.levels))) > 2
    return bool(is_fleeting.mean() <= 0.5 and not wanders)


def _merged(tracks: Sequence[Track]) -> list[Track]:
    """Counters that always rise together are one event. It is named after a gain, if there is one."""
    clusters: dict[bytes, Track] = {}
    for track in tracks:
        known = clusters.setdefault(track.rises.tobytes(), track)
        if track.counter.sign > known.counter.sign and track.counter.value is None:
            clusters[track.rises.tobytes()] = track
    return list(clusters.values())


def _share_of_changes(part: np.ndarray, starts: Sequence[int]) -> float:
    changes = np.any((part[1:] != part[:-1]).reshape(len(part) - 1, -1), axis=1)
    return float(np.delete(changes, np.array(starts[1:-1], int) - 1).mean())


def _mostly(verdicts: Sequence[object]) -> bool:
    return sum(map(bool, verdicts)) >= _MOST * len(verdicts)
