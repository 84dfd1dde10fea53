"""Numbers that can be read off an observation. A goal is a test of one of them."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Num, PyTree

import align
from hrl_lang.envs import Environment, names, observations
from hrl_lang.envs.mission import MISSION

MOST_ENTRIES = 4096  # A larger part is not read entry by entry.

Source = Literal["observation", "feature", "picture", "subgoal", "success"]
Sources = dict[tuple[Source, str], Num[Any, "*frames _entries"]]  # NumPy's or JAX's arrays, by source and part.


class Patterns(NamedTuple):
    """One event of `align.events.ImageEvents`, in a form that can be hashed."""

    frame: str  # The part of the observation that it is seen in.
    prototypes: tuple[tuple[float, ...], ...]
    thresholds: tuple[float, ...]
    appears: tuple[bool, ...]
    least_length: float

    def happened(self, features: Float[Array, "*places channels"]) -> Bool[Array, " 1"]:
        prototypes, thresholds, appears = (np.array([part]) for part in self[1:4])
        events = align.events.ImageEvents(
            ("",), np.zeros(1, int), prototypes, thresholds, appears, np.array(self.least_length), jnp.asarray
        )
        return events.happened(features)


class Reading(NamedTuple):
    """Where to read one number: by default, the sum of some entries of a part of the observation.

    The other sources are the environment's `event_features`, patterns in a frame, and two that are 1 for just one
    step: the environment's `subgoals_reached`, and the episode's success.
    """

    name: str
    source: Source
    part: str
    entries: tuple[int, int, int] = (0, 1, 1)  # The start, stop and step of a slice of the flattened part.
    counted: float | None = None  # If given, it is the number of entries that have this value.
    first_category: int | None = None  # If given, the entries are one-hot, and the first stands for this number.
    patterns: Patterns | None = None
    # Where the entries are a point, it is the distance to another point's part and first entry, or to a fixed place.
    to: tuple[str, int] | None = None
    place: tuple[float, ...] | None = None
    of: tuple[str, ...] = ()  # The names of the points that it measures.

    @property
    def is_momentary(self) -> bool:
        return self.source in ("subgoal", "success")

    @property
    def is_nameless(self) -> bool:
        """Whether it is identified only by its index in an array."""
        return (
            self.source == "observation"
            and not self.of
            and self.name[-1:].isdecimal()
            and self.name.split()[-1].split("/")[-1].isdecimal()
        )

    def read(self, sources: Sources) -> Float[Any, "*frames"]:
        entries = sources[self.source, self.part][..., slice(*self.entries)]
        if self.to or self.place:
            other = (
                sources["observation", self.to[0]][..., self.to[1] :] if self.to else np.array(self.place, np.float32)
            )
            squares = ((entries[..., at] - other[..., at]) ** 2 for at in range(entries.shape[-1]))
            return sum(squares) ** 0.5
        if self.first_category is not None:
            return (entries.argmax(axis=-1) + self.first_category).astype(np.float32)
        return (entries if self.counted is None else entries == self.counted).astype(np.float32).sum(axis=-1)


SUCCESS = Reading("success", "success", "")


def sources(
    env: Environment,
    before: PyTree | None,
    after: PyTree,
    success: Bool[Array, ""] | bool,
    wanted: Iterable[Reading] = (),
) -> Sources:
    """Returns all arrays that readings can use after one step. Only the `wanted` image patterns are computed."""
    parts = observations.named(after)
    found: dict[tuple[Source, str], Any] = {("observation", name): part for name, part in parts.items()}
    found |= {("feature", name): value for name, value in (env.event_features(after) or {}).items()}
    if before is not None:
        reached = zip(env.subgoal_sentences, env.subgoals_reached(before, after), strict=True)
        found |= {("subgoal", sentence): flag for sentence, flag in reached}
    for reading in wanted:
        if patterns := reading.patterns:
            found["picture", reading.part] = patterns.happened(env.image_features(jnp.asarray(parts[patterns.frame])))
    found["success", ""] = success
    return {key: jnp.ravel(jnp.asarray(value)) for key, value in found.items()}


def given_by(env: Environment) -> list[Reading]:
    """Returns the readings that the environment names itself."""
    features = jax.eval_shape(lambda seen: env.event_features(seen), env.observation_spec) or ()
    declared = [Reading(sentence, "subgoal", sentence) for sentence in env.subgoal_sentences]
    return [*(Reading(name, "feature", name) for name in features), *declared]


def of_part(name: str, size: int, categories: list[range] | None = None) -> Iterator[Reading]:
    """Yields a reading for each entry of a part, or for each block of `categories` if the part is one-hot."""
    blocks: list[range | None] = [*categories] if categories else [None] * size
    starts = itertools.accumulate((len(block) if block else 1 for block in blocks), initial=0)
    for at, (block, (start, stop)) in enumerate(zip(blocks, itertools.pairwise(starts), strict=True)):
        label = name if len(blocks) == 1 and name else f"{name or 'entry'} {at}"
        yield Reading(label, "observation", name, (start, stop, 1), first_category=block.start if block else None)


def named_by_user(env: Environment) -> Iterator[Reading]:
    """Yields a reading for each entry that the user's `names` cover."""
    for name, (start, stop) in env.named_entries.items():
        for at in range(start, stop):
            yield Reading(name if stop == start + 1 else f"{name} {at - start}", "observation", "", (at, at + 1, 1))


def by_name(env: Environment) -> Mapping[str, Reading]:
    """Returns the readings that a plan file can refer to by name alone."""
    sizes = {name: math.prod(spec.shape) for name, spec in observations.named(env.observation_spec).items()}
    parts = (name for name, size in sizes.items() if name != MISSION and size <= MOST_ENTRIES)
    entries = (reading for name in parts for reading in of_part(name, sizes[name], env.categories.get(name)))
    points = names.points(env)
    distances = (distance(*a, *b) for a, b in itertools.permutations(points.items(), 2) if a[1].size == b[1].size)
    heights = (height(name, span) for name, span in points.items() if span.size == 3)
    known = (*entries, *distances, *heights, *named_by_user(env), *given_by(env), SUCCESS)
    return {reading.name: reading for reading in known}


def distance(name: str, span: names.Span, other: str, to: names.Span) -> Reading:
    label, entries = f"distance from {name} to {other}", (span.start, span.stop, 1)
    return Reading(label, "observation", span.part, entries, of=(name, other), to=(to.part, to.start))


def height(name: str, span: names.Span) -> Reading:
    return Reading(f"height of {name}", "observation", span.part, (span.stop - 1, span.stop, 1), of=(name,))
