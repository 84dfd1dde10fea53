"""Episodes as distinct sequences with counts, so that a log's cost depends only on the number of distinct ones."""

import collections
import dataclasses
import functools
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from jaxtyping import Bool, Int

Times = dict[Hashable, list[int]]


@dataclasses.dataclass(frozen=True, eq=False)
class Variants:
    sequences: list[tuple[Hashable, ...]]
    weights: Int[np.ndarray, " variants"]  # How many episodes each stands for.

    @classmethod
    def of(cls, episodes: Iterable[Sequence[Hashable]]) -> "Variants":
        counts = collections.Counter(map(tuple, episodes))
        return cls(list(counts), np.array(list(counts.values()), np.int64))

    @property
    def episodes(self) -> int:
        return int(self.weights.sum())

    @functools.cached_property
    def times(self) -> list[Times]:
        """When each event happens in each variant."""
        found: list[Times] = [{} for _ in self.sequences]
        for times, sequence in zip(found, self.sequences, strict=True):
            for time, event in enumerate(sequence):
                times.setdefault(event, []).append(time)
        return found

    @functools.cached_property
    def support(self) -> collections.Counter[Hashable]:
        """How many episodes have each event."""
        support: collections.Counter[Hashable] = collections.Counter()
        for times, weight in zip(self.times, self.weights.tolist(), strict=True):
            support.update(dict.fromkeys(times, weight))
        return support

    def counts(self, events: Sequence[Hashable]) -> Int[np.ndarray, "variants events"]:
        rows = [[len(times.get(event, ())) for event in events] for times in self.times]
        return np.array(rows, np.int32).reshape(len(rows), len(events))

    def where(self, kept: Bool[np.ndarray, " variants"]) -> "Variants":
        return self if kept.all() else Variants([self.sequences[i] for i in np.flatnonzero(kept)], self.weights[kept])
