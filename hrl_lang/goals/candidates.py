"""Proposes goals from counters, flags, categories, grids and frames. `filter` decides which to keep."""

from collections.abc import Iterator, Sequence

import numpy as np

import align
from hrl_lang.agents.generic import is_picture
from hrl_lang.envs import grids, names, observations
from hrl_lang.envs.mission import MISSION
from hrl_lang.goals import readings
from hrl_lang.goals.goals import Goal
from hrl_lang.goals.play import Play
from hrl_lang.goals.readings import MOST_ENTRIES, Patterns, Reading

MOST = 0.8  # The share of demonstrations, or of changes, that counts as "most".
_MOST_CATEGORIES = 16
_SMALLEST_FRAME, _MOST_VIDEOS = 16, 20


def mostly(verdicts: Sequence[object] | np.ndarray) -> bool:
    return sum(map(bool, verdicts)) >= MOST * len(verdicts)


def searched(shown: Play) -> list[Reading]:
    """Returns the readings of all parts that `event_features` does not cover, with the best-named ones first."""
    cells: list[Reading] = []
    pictures: list[Reading] = []
    for name, part in _open_parts(shown).items():
        if (rows := grids.row_axis(part)) is not None:
            cells += _of_grid(shown, name, part, rows)
        elif is_picture(part.shape[1:], part.dtype):
            pictures += _of_frames(shown, name, part, len(pictures))
    return [*numbers(shown), *cells, *pictures]


def numbers(shown: Play) -> list[Reading]:
    """Returns the readings of scalars and vectors. If the user has named some entries, only those are read."""
    by_part, spans = list[list[Reading]](), names.spans(shown.env)
    for name, part in _open_parts(shown).items():
        if shown.env.named_entries:
            by_part.append(list(readings.named_by_user(shown.env)))
        elif part[0].size == 2 and name in spans and spans[name].size == 1:  # A gripper's fingers.
            by_part.append(list(readings.of_part(name, 1)))
        elif (
            grids.row_axis(part) is None and not is_picture(part.shape[1:], part.dtype) and part[0].size <= MOST_ENTRIES
        ):
            table = part.reshape(len(part), -1)
            is_one_hot = table.shape[1] > 2 and np.isin(table, (0, 1)).all() and np.all(table.sum(axis=1) == 1)
            categories = shown.env.categories.get(name) or ([range(table.shape[1])] if is_one_hot else None)
            by_part.append(list(readings.of_part(name, table.shape[1], categories)))
    return [reading for part in sorted(by_part, key=len) for reading in part]


def _open_parts(shown: Play) -> dict[str, np.ndarray]:
    env, parts = shown.env, observations.named(shown.observations)
    has_features = any(reading.source == "feature" for reading in readings.given_by(env))
    covered = (MISSION, *((env.parts_with_features or parts) if has_features else ()))
    return {name: part for name, part in parts.items() if name not in covered and part.size}


def goals_of(reading: Reading, shown: Play) -> list[Goal]:
    """Returns one goal for a counter or a flag, or one goal for each usual value of a categorical reading.

    A counter or a flag progresses in the direction in which it usually first changes.
    """
    episodes = shown.split(reading.read(shown.sources))
    changes = [steps[steps != 0] for steps in map(np.diff, episodes)]
    if not any(map(len, changes)):
        return []
    if reading.is_momentary:
        return [Goal("", reading, "happens")]
    sign = -1 if sum(np.sign(own[:1]).sum() for own in changes) < 0 else 1
    counter = Goal("", reading, "rises to" if sign > 0 else "falls to")
    values, gains = np.unique(np.concatenate(episodes)), sign * np.concatenate(changes)
    is_whole = reading.source == "observation" and reading.counted is None and np.all(values == np.round(values))
    sizes = np.unique(gains[gains > 0], return_counts=True)[1]
    if is_whole and 2 < len(values) <= _MOST_CATEGORIES and sizes.max() < MOST * sizes.sum():  # Categorical.
        if reading.first_category is None and shown.sources["observation", reading.part].shape[1] > _MOST_CATEGORIES:
            return []  # Among many unnamed entries, some always look categorical by chance.
        usual = [value for value in values.tolist() if mostly([value in own[own != own[0]] for own in episodes])]
        return [Goal("", reading, "is", value) for value in usual] or [counter]
    return [counter]


def _of_grid(shown: Play, name: str, part: np.ndarray, rows: int) -> Iterator[Reading]:
    """Yields the count of each kind of cell, rarest first, and then the single cells that change permanently."""
    table, label = part.reshape(len(part), -1), name or "grid"
    places = grids.channels_last(np.arange(table.shape[1]).reshape(part.shape[1:]), part.ndim - 1, rows)
    totals = []
    for channel, own in enumerate(places.reshape(-1, places.shape[-1]).T.tolist()):
        where = f"{label} layer {channel}" if places.shape[-1] > 1 else label
        entries = own[0], own[-1] + 1, own[1] - own[0]
        for value, count in zip(*np.unique(table[:, own], return_counts=True), strict=True):
            totals.append((count, Reading(f"{value:g} in {where}", "observation", name, entries, float(value))))
    yield from (reading for _, reading in sorted(totals, key=lambda total: total[0]))

    ends = table[shown.starts[1:] - 1]
    for at in np.flatnonzero(np.mean(ends != table[shown.starts[:-1]], axis=0) >= MOST).tolist():
        values, counts = np.unique(ends[:, at], return_counts=True)
        value, cell = float(values[counts.argmax()]), " ".join(map(str, np.unravel_index(at, part.shape[1:])))
        if mostly([own[-2] and np.count_nonzero(np.diff(own)) == 1 for own in shown.split(table[:, at] == value)]):
            yield Reading(f"{value:g} at {label} {cell}", "observation", name, (at, at + 1, 1), value)


def _of_frames(shown: Play, name: str, part: np.ndarray, known: int) -> list[Reading]:
    """Returns flags for patterns that appear or disappear permanently in an image."""
    if part.dtype != np.uint8 or part.ndim != 4 or part.shape[3] > 4 or min(part.shape[1:3]) < _SMALLEST_FRAME:
        return []
    try:
        found = align.events.cluster_images(shown.split(part)[:_MOST_VIDEOS], features=shown.env.image_features)
    except align.events.NoEventsError:
        return []
    groups = zip(found.prototypes.tolist(), found.thresholds.tolist(), found.appears.tolist(), strict=True)
    return [
        Reading(label, "picture", label, patterns=Patterns(name, *patterns, float(found.least_length)))
        for number, (prototypes, thresholds, appears) in enumerate(groups, known + 1)
        for label, patterns in [
            (f"picture {number}", (tuple(map(tuple, prototypes)), tuple(thresholds), tuple(appears)))
        ]
    ]
