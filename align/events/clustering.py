"""What the event definitions share: grouping points, and finding a new point's group."""

import dataclasses
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.cluster import hierarchy

from align.errors import InputError, shown
from align.events.plain import as_events, as_list, check_array
from align.plumbing.checks import check_count

METHODS = ("affinity", "hierarchical")
MAX_PROTOTYPES = 1024
CHUNK = 1024


@dataclasses.dataclass(frozen=True, eq=False)
class Clusters:
    """Named groups of states. Subclasses are pytrees."""

    names: tuple[Hashable, ...] = dataclasses.field(metadata={"static": True})
    labels: Int[np.ndarray, " known"]
    """For each known state or prototype, its index in `names`, or -1 for no event."""

    def __call__(self, trajectory: Any) -> list[Hashable]:
        """The events of a trajectory."""
        return [self.names[label] for label in self.label(trajectory) if label >= 0]

    def label(self, trajectory: Any) -> Int[np.ndarray, " steps"]:
        """Returns each step's index in `names`, or -1."""
        raise NotImplementedError

    def numbered_as(self, alphabet: Sequence[Hashable]) -> Self:
        """The same clusters, giving the ids of a model with this alphabet, ready for `model.step`."""
        ids = {event: number for number, event in enumerate(as_events(alphabet))}
        renumbered = np.array([*(ids.get(name, -1) for name in self.names), -1], np.int32)
        return dataclasses.replace(self, names=tuple(alphabet), labels=renumbered[np.asarray(self.labels)])


def as_tables(trajectories: Iterable[Any], width: int | None = None) -> list[Float[np.ndarray, "_T features"]]:
    """Checks that the trajectories are finite tables of one width."""
    tables = [check_array("a trajectory", trajectory) for trajectory in as_list(trajectories, "the trajectories")]
    for index, table in enumerate(tables):
        width = width or (table.shape[1] if table.ndim == 2 else None)
        if table.shape[1:] != (width,):
            raise InputError(f"trajectory {index} has shape {table.shape}; give [steps, {width or 'features'}] for all")
        if not np.isfinite(table).all():
            raise InputError(f"trajectory {index} has NaN or infinity; fill it in or remove that step")
    return tables


def as_names(names: Iterable[str], columns: int) -> tuple[str, ...]:
    """Checks that there is one name for each column, or no names at all, and returns them as a tuple."""
    if isinstance(names, str) or not isinstance(names, Iterable) or len(names := tuple(names)) not in (0, columns):
        raise InputError(f"got the names {shown(names)} for {columns} columns; give a list with one for each")
    return tuple(map(str, names))


def cover(points: Float[np.ndarray, "n d"], radius: float) -> Float[np.ndarray, "prototypes d"]:
    """Picks prototypes by farthest-first traversal from `points[0]`, until every point is within `radius` of one.

    K-means would lose rare points.
    """
    points = points.astype(np.float32)
    chosen, distance = [0], np.full(len(points), np.inf, np.float32)
    while len(chosen) < MAX_PROTOTYPES:
        offsets = points - points[chosen[-1]]
        distance = np.minimum(distance, np.einsum("nd,nd->n", offsets, offsets))
        if distance.max() <= radius**2:
            break
        chosen.append(int(distance.argmax()))
    return points[chosen]


def group(
    points: Float[np.ndarray, "n d"],
    max_events: int,
    method: str,
    preference: float | None = None,
    min_distance: float = 0.0,
) -> Int[np.ndarray, " n"]:
    """Returns each point's cluster, numbered from 0. Clusters are merged until at most `max_events` remain."""
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(f"unknown clustering {shown(method)}; use {' or '.join(METHODS)}")
    max_events = check_count("max_events", max_events)
    labels = _affinity_labels(points, preference) if method == "affinity" else np.arange(len(points))
    if not labels.any():
        return labels.astype(np.int32)
    tree = hierarchy.linkage([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)], "complete")
    count = min(max_events, 1 + int(np.sum(tree[:, 2] > min_distance)))
    return hierarchy.cut_tree(tree, count)[labels, 0].astype(np.int32)


def _affinity_labels(points: np.ndarray, preference: float | None) -> np.ndarray:
    from sklearn.cluster import AffinityPropagation  # Slow to import.

    with warnings.catch_warnings(action="ignore"):
        labels = AffinityPropagation(damping=0.5, preference=preference, random_state=0).fit_predict(points)
    # Where it finds no exemplar, the hierarchical step does all the work.
    return np.arange(len(points)) if labels.min() < 0 else labels


def squared_distances(
    points: Float[Array, "*batch d"], prototypes: Float[np.ndarray, "prototypes d"]
) -> Float[Array, "*batch prototypes"]:
    points, known = jnp.broadcast_arrays(points[..., None, :], prototypes)
    return jnp.sum((points - known) ** 2, axis=-1)


def in_chunks(function: Callable[[np.ndarray], Array], rows: np.ndarray) -> Int[np.ndarray, " rows"]:
    """Applies a jitted function to blocks of one shape."""
    padded = np.pad(rows, ((0, -len(rows) % CHUNK), (0, 0))).astype(np.float32)
    blocks = [function(block) for block in padded.reshape(-1, CHUNK, rows.shape[1])]
    return np.concatenate([np.zeros(0, np.int32), *blocks])[: len(rows)]
