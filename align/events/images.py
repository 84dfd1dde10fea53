"""Events in frames: a visual pattern appears or vanishes permanently, anywhere in the frame.

The paper clusters the features of whole frames. Those change more when the camera moves than when a key is taken. So
this clusters the features of a frame's locations, and asks only whether each pattern is anywhere in the frame.
"""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from align.errors import InputError
from align.events.clustering import Clusters, cover
from align.events.image_features import ImageFeatures, patches
from align.events.plain import as_list

_MIN_AGREEMENT = 0.8  # The share of demonstrations that must agree.
_MOST_FLIPS = 1.8  # The limit on a pattern's mean flips per demonstration. A step is sometimes undone and redone.
_SHORTEST = 3  # In frames. A change that appears only on the approach to the goal is not a separate event.
_RADIUS, _LEAST_MARGIN = 0.3, 0.02  # These are distances between features of length 1.
_WEAK = 0.25  # A change whose margin is below this share of the widest margin starts no event.
_FAINT = 0.2  # Features below this share of the longest are not scaled to length 1, which would amplify noise.
_VOTERS = 9
_FRAMES_PER_DEMO, _MOST_POINTS, _FRAMES_AT_ONCE = 3, 20000, 16


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class ImageEvents(Clusters):
    """An event for each step between two frames. Each has a few patterns, which vote on whether it has happened."""

    prototypes: Float[np.ndarray, "events voters channels"]
    thresholds: Float[np.ndarray, "events voters"]
    """A pattern is in a frame if the similarity of some location to its prototype exceeds this."""
    appears: Bool[np.ndarray, "events voters"]
    """True if the event makes the pattern appear, and false if it makes the pattern vanish."""
    least_length: Float[np.ndarray, ""]
    features: ImageFeatures = dataclasses.field(metadata={"static": True})

    @jax.jit
    def happened(self, frame: ArrayLike) -> Bool[Array, " events"]:
        """Which events one frame shows to have happened; jittable."""
        prototypes = self.prototypes.reshape(self.thresholds.size, -1)
        similar = _similarities(self.features(jnp.asarray(frame)), prototypes, self.least_length)
        return jnp.mean((similar.reshape(self.thresholds.shape) > self.thresholds) == self.appears, axis=1) > 0.5

    def ids(self, frame_tm1: ArrayLike, frame_t: ArrayLike) -> Int[Array, ""]:
        """Returns the step's index in `names`, or -1; jittable."""
        happens = self.happened(frame_t) & ~self.happened(frame_tm1)
        return jnp.where(happens.any(), jnp.asarray(self.labels)[jnp.argmax(happens)], -1)

    def label(self, trajectory: Any) -> Int[np.ndarray, " T-1"]:
        happened = _over_frames(jax.vmap(self.happened), np.asarray(trajectory))
        happens = happened[1:] & ~happened[:-1]
        return np.where(happens.any(axis=1), self.labels[happens.argmax(axis=1)], -1)


class _Change(NamedTuple):
    pattern: int
    threshold: float
    appears: bool
    steps: Int[np.ndarray, " demos"]  # The step at which the change becomes permanent, or -1.
    margin: float

    def agreement(self, other: "_Change") -> float:
        return float(np.mean((self.steps == other.steps) & (self.steps >= 0)))


class NoEventsError(InputError):
    """The frames are valid, but show no lasting change."""


def cluster_images(demos: Iterable[Any], *, features: ImageFeatures = patches) -> ImageEvents:
    """Clusters the frames' local features into patterns, and groups those that permanently appear or vanish together.

    An event must leave a lasting mark, such as a thing gone from a map. It misses what only passes out of view, and the
    second of two things that look alike. It raises `NoEventsError` if there is none. The clusters are not stored with a
    model.

    Args:
        demos: The frames of each demonstration, along the first axis.
        features: A jittable function from one frame to `[..., channels]`: a vector for each location, or just one.
    """
    videos = [np.asarray(demo) for demo in as_list(demos, "the demonstrations")]
    _check(videos, features)
    some = np.concatenate([video[np.linspace(0, len(video) - 1, _FRAMES_PER_DEMO, dtype=int)] for video in videos])
    points = np.concatenate(_over_frames(jax.jit(jax.vmap(lambda frame: _centred(features(frame)))), some))
    if not np.isfinite(lengths := np.linalg.norm(points, axis=1)).all():
        raise InputError("the frames' features have NaN or infinity; keep them finite")
    least_length = np.array(_FAINT * lengths.max() or 1, np.float32)
    # A random projection finds duplicate points. If too many points remain, the shortest are dropped.
    _, distinct = np.unique(points @ np.random.default_rng(0).random(points.shape[1], np.float32), return_index=True)
    points = points[distinct[np.argsort(-lengths[distinct])[:_MOST_POINTS]]]
    prototypes = cover(np.asarray(_scaled(points, least_length)), _RADIUS)

    similar = jax.jit(jax.vmap(lambda frame: _similarities(features(frame), prototypes, least_length)))
    traces = np.split(_over_frames(similar, np.concatenate(videos)), np.cumsum(list(map(len, videos)))[:-1])
    changes = (_change(pattern, [trace[:, pattern] for trace in traces]) for pattern in range(len(prototypes)))
    if not (groups := _grouped([change for change in changes if change])):
        raise NoEventsError(
            "nothing in the frames appears or vanishes permanently in most demonstrations; give other features"
        )
    voters = np.array([np.resize([change[:3] for change in own], (_VOTERS, 3)) for own in groups])
    chosen, thresholds, appears = voters.transpose(2, 0, 1)
    names, labels = tuple(f"change {number + 1}" for number in range(len(groups))), np.arange(len(groups))
    return ImageEvents(
        names,
        labels,
        prototypes[chosen.astype(int)],
        thresholds.astype(np.float32),
        appears > 0,
        least_length,
        features,
    )


def _similarities(
    features: Float[Array, "*places channels"],
    prototypes: Float[ArrayLike, "patterns channels"],
    least_length: ArrayLike,
) -> Float[Array, " patterns"]:
    """Returns minus each prototype's squared distance to the nearest location, ignoring brightness and contrast."""
    places, known = _scaled(_centred(features), least_length), jnp.asarray(prototypes)
    return jnp.max(2 * known @ places.T - jnp.sum(places**2, axis=1)[None], axis=1) - jnp.sum(known**2, axis=1)


def _centred(features: Float[Array, "*places channels"]) -> Float[Array, "places channels"]:
    places = jnp.asarray(features, jnp.float32).reshape(-1, features.shape[-1])
    return places - places.mean(axis=1, keepdims=True)


def _scaled(places: ArrayLike, least_length: ArrayLike) -> Float[Array, "places channels"]:
    return jnp.asarray(places) / jnp.maximum(jnp.linalg.norm(places, axis=1, keepdims=True), least_length)


def _change(pattern: int, traces: Sequence[Float[np.ndarray, " _frames"]]) -> _Change | None:
    """Returns the pattern's lasting change, or None if the demonstrations do not agree on one.

    The threshold lies in the widest gap between the values that the demonstrations start and end with.
    """
    first, last = np.median([(trace[0], trace[-1]) for trace in traces], axis=0)
    values = np.sort(np.concatenate(traces))
    values = values[(values >= min(first, last)) & (values <= max(first, last))]
    if len(values) < 2 or (gaps := np.diff(values)).max() < _LEAST_MARGIN:
        return None
    threshold, appears = values[gaps.argmax()] + gaps.max() / 2, bool(last > first)
    changed = [(trace > threshold) == appears for trace in traces]
    steps = np.array([np.flatnonzero(~one)[-1] if one[-1] and not one[0] else -1 for one in changed])
    remaining = np.where(steps < 0, 0, np.array(list(map(len, traces))) - 1 - steps)
    is_early = np.mean(steps >= 0) >= _MIN_AGREEMENT and np.median(remaining) >= _SHORTEST
    is_usual = is_early or np.mean(remaining == 1) >= _MIN_AGREEMENT
    is_steady = np.mean([np.count_nonzero(np.diff(one)) for one in changed]) <= _MOST_FLIPS
    return _Change(pattern, threshold, appears, steps, gaps.max()) if is_usual and is_steady else None


def _grouped(changes: Sequence[_Change]) -> list[list[_Change]]:
    """Groups the changes that happen at the same steps, and returns the groups in their usual order.

    A change that only sometimes coincides with a clearer one is an unreliable sign of that event, and is dropped.
    """
    groups: list[list[_Change]] = []
    widest = max((change.margin for change in changes), default=0)
    for change in sorted(changes, key=lambda one: (np.sum(one.steps < 0), -one.margin)):
        agreement, own = max(
            ((change.agreement(own[0]), own) for own in groups), key=lambda pair: pair[0], default=(0, [])
        )
        if agreement >= _MIN_AGREEMENT:
            own.append(change)
        elif agreement < 1 - _MIN_AGREEMENT and change.margin >= _WEAK * widest:
            groups.append([change])
    return sorted(groups, key=lambda own: own[0].steps[own[0].steps >= 0].mean())


def _over_frames(batched: Callable[[np.ndarray], Array], frames: np.ndarray) -> np.ndarray:
    """Applies `batched` to the frames in blocks of one shape."""
    rows = np.minimum(np.arange(len(frames) + -len(frames) % _FRAMES_AT_ONCE), len(frames) - 1)
    return np.concatenate([batched(frames[some]) for some in rows.reshape(-1, _FRAMES_AT_ONCE)])[: len(frames)]


def _check(videos: Sequence[np.ndarray], features: ImageFeatures) -> None:
    if not callable(features):
        raise InputError("features must be a function from a frame to [..., channels]; see align.events.resnet18")
    if not videos:
        raise InputError("there are no demonstrations; give the frames of at least one")
    for index, video in enumerate(videos):
        if video.ndim < 2 or len(video) < 2 or video.shape[1:] != videos[0].shape[1:] or video.dtype.kind not in "biuf":
            raise InputError(
                f"demonstration {index} is {video.dtype} {video.shape}; give two or more frames of one size"
            )
