"""Checks, mixes and splits whole demonstration sets."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import scipy.cluster.hierarchy

from hrl_lang import trees
from hrl_lang.demos import roster, store
from hrl_lang.demos.demonstrations import Demonstrations, Episode
from hrl_lang.demos.frames import Frames
from hrl_lang.errors import InputError, check_choice

_SHARD_EPISODES = 4096


def select(demos: Demonstrations, numbers: Sequence[int]) -> Demonstrations:
    starts = demos.starts
    rows = np.concatenate([np.arange(0), *(np.arange(starts[number], starts[number + 1]) for number in numbers)])
    return Demonstrations([demos.episodes[number] for number in numbers], trees.index(demos.frames, rows))


def singles(demos: Demonstrations) -> Iterator[Demonstrations]:
    for episode, (start, end) in zip(demos.episodes, itertools.pairwise(demos.starts), strict=True):
        yield Demonstrations([episode], trees.index(demos.frames, slice(start, end)))


def in_shards(demos: Demonstrations, numbers: Sequence[int]) -> Iterator[Demonstrations]:
    frames = np.diff(demos.starts)
    sizes = frames[list(numbers)] * sum(column.nbytes for column in demos.frames.columns().values()) // frames.sum()
    before, first = np.cumsum([0, *sizes]), 0
    while first < len(numbers):
        end = min(first + _SHARD_EPISODES, int(np.searchsorted(before, before[first] + store.SHARD_BYTES)))
        yield select(demos, numbers[first:end])
        first = end


def names_in(episode: Episode) -> set[str]:
    return roster.pseudonyms([episode])


def people_in(episodes: Sequence[Episode]) -> set[str]:
    return {name for episode in episodes for name in names_in(episode)}


def circles(episodes: Sequence[Episode]) -> list[set[str]]:
    """Returns the smallest groups of people that contain all partners of their members."""
    groups = scipy.cluster.hierarchy.DisjointSet(sorted(people_in(episodes)))
    for episode in episodes:
        for person, partner in itertools.pairwise(names_in(episode)):
            groups.merge(person, partner)
    return sorted(groups.subsets(), key=min)


def draw_people(episodes: Sequence[Episode], share: float, seed: int) -> set[str]:
    """Samples people who made about `share` of the episodes with people, and who never played with anyone else."""
    casts = [sorted(names) for episode in episodes if (names := names_in(episode))]
    if len(groups := circles(episodes)) < 2:
        raise InputError("A split needs two people, or groups, who never played together; record more.")
    groups = [groups[number] for number in np.random.default_rng(seed).permutation(len(groups))]
    sizes = np.cumsum([sum(cast[0] in group for cast in casts) for group in groups[:-1]])
    return set().union(*groups[: 1 + np.argmin(np.abs(sizes - share * len(casts)))])


def split(episodes: Sequence[Episode], people: Collection[str]) -> tuple[list[int], list[int]]:
    """Returns the episode numbers of everyone else, and those of `people` with their direct and indirect partners."""
    everyone = sorted(people_in(episodes))
    for name in people:
        check_choice("person", name, everyone)
    tested = set().union(*(circle for circle in circles(episodes) if not circle.isdisjoint(people)))
    took_part = np.array([not names_in(episode).isdisjoint(tested) for episode in episodes])
    return np.flatnonzero(~took_part).tolist(), np.flatnonzero(took_part).tolist()


def validate(folder: Path) -> tuple[list[Episode], list[str]]:
    """Returns the readable episodes and every fault. Unlike `store.load`, it continues past a damaged shard."""
    episodes: list[Episode] = []
    faults = []
    for path in store.shard_paths(folder):
        try:
            shard = store.read_shard(path)
        except InputError as error:
            faults.append(str(error))
            continue
        for single in singles(shard):
            (episode,), frames = single.episodes, single.frames
            faults += [f"{path}, episode {len(episodes)}: {fault}." for fault in _faults(episode, frames)]
            episodes.append(episode)
    if not (episodes or faults):
        raise store.no_episodes(folder)
    return episodes, faults


def _faults(episode: Episode, frames: Frames) -> Iterator[str]:
    yield from frames.faults(episode.success)
    if episode.overruler is None and any(said.overrules for said in episode.utterances):
        yield "it has an overruling sentence and no overruler"
    for person in episode.people:
        if not person.name:
            yield "a person has no pseudonym"
        if not person.consent:
            yield f"no consent is on record for {person.name!r}"
