"""Events as kinds of change: clusters of the differences between consecutive states."""

import dataclasses
from collections.abc import Iterable, Sequence

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from align.errors import InputError, shown, warn
from align.events.clustering import Clusters, as_names, as_tables, cover, group, in_chunks, squared_distances
from align.plumbing.checks import check_count, check_number

UNSEEN = "unseen change"
# Distances are in units of one counted item appearing or vanishing.
PROTOTYPE_RADIUS, CLUSTER_DIAMETER, REACH = 0.2, 0.75, 0.95
MIN_COSINE_TO_MERGE = 0.6


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class DeltaEvents(Clusters):
    """`ids` gives the event of each step between two states. The last label is that of a change unlike any known."""

    counted: Bool[np.ndarray, " features"]
    """Columns of whole numbers, where only the sign of a change matters: one log or two, it is the same event."""
    unit: Float[np.ndarray, ""]
    """The size of a large change in the other columns."""
    prototypes: Float[np.ndarray, "prototypes features"]
    features: tuple[str, ...] = dataclasses.field(metadata={"static": True})

    @jax.jit
    def ids(
        self, state_tm1: Float[ArrayLike, "*batch features"], state_t: Float[ArrayLike, "*batch features"]
    ) -> Int[Array, "*batch"]:
        """Returns each step's index in `names`, or -1 where nothing significant changed; jittable."""
        chex.assert_equal_shape([state_tm1, state_t])
        chex.assert_axis_dimension(state_t, -1, len(self.counted))
        delta = jnp.asarray(state_t, jnp.float32) - jnp.asarray(state_tm1, jnp.float32)
        change = jnp.where(jnp.broadcast_to(self.counted, delta.shape), jnp.sign(delta), delta / self.unit)
        distances = squared_distances(change, self.prototypes)
        return jnp.asarray(self.labels)[jnp.where(distances.min(axis=-1) <= REACH**2, distances.argmin(axis=-1), -1)]

    def label(self, trajectory: Float[ArrayLike, "T features"]) -> Int[np.ndarray, " T-1"]:
        (table,) = as_tables([trajectory], len(self.counted))
        return in_chunks(lambda deltas: self.ids(np.zeros_like(deltas), deltas), np.diff(table, axis=0))


def cluster_deltas(
    demos: Iterable[Float[ArrayLike, "_T features"]],
    *,
    names: Sequence[str] = (),
    max_events: int = 64,
    method: str = "hierarchical",
    max_share: float | None = None,
    min_count: int | None = None,
) -> DeltaEvents:
    """Groups the changes in states such as inventories, image features, or both side by side.

    Args:
        demos: A table of states for each demonstration.
        names: The names of the columns. Events are named after them, like "+planks -log".
        max_events: The most clusters.
        method: "hierarchical" or "affinity".
        max_share: A cluster with more than this share of all steps is not an event. By default, only a change that is
            part of every step, such as a clock's tick, is dropped.
        min_count: A smaller cluster joins a larger one that points the same way; by default, half the demonstrations.
    """
    tables, max_events = as_tables(demos), check_count("max_events", max_events)
    max_share = None if max_share is None else check_number("max_share", max_share, 0, 1)
    min_count = None if min_count is None else check_count("min_count", min_count, 0)
    if not any(np.diff(table, axis=0).any() for table in tables):
        raise InputError("the states never change, so there are no events; give trajectories in which they do")
    deltas = np.concatenate([np.diff(table, axis=0) for table in tables])
    features = as_names(names, deltas.shape[1]) or tuple(f"x{column}" for column in range(deltas.shape[1]))

    counted = np.all(deltas == np.round(deltas), axis=0)
    unit = _unit(deltas, counted)
    changes = np.unique(np.where(counted, np.sign(deltas), deltas / unit), axis=0)
    prototypes = cover(np.vstack([np.zeros_like(changes[:1]), changes]), PROTOTYPE_RADIUS)
    unnamed = DeltaEvents((), np.append(np.arange(len(prototypes)), -1), counted, unit, prototypes, features)
    nearest = np.concatenate([unnamed.label(table) for table in tables])
    sizes = np.bincount(nearest[nearest >= 0], minlength=len(prototypes))

    labels = group(prototypes, max_events + 1, method, preference=-(CLUSTER_DIAMETER**2), min_distance=CLUSTER_DIAMETER)
    labels[labels == labels[0]] = -1  # The first prototype is no change at all.
    events: dict[int, str] = {}
    for label in np.unique(labels[labels >= 0]):
        own = labels == label
        events[label] = _name(prototypes[own][sizes[own].argmax()], features, list(events.values()))
        if max_share is None:
            is_routine = _is_tick(prototypes[own][sizes[own].argmax()], changes)
        else:
            is_routine = sizes[own].sum() > max_share * len(deltas)
        if is_routine:
            warn(f"dropped {shown(events[label])} as routine, at {sizes[own].sum() / len(deltas):.0%} of the steps")
            labels[own] = -1
    labels = _merge_small(labels, prototypes, sizes, len(tables) / 2 if min_count is None else min_count)
    labels = np.append(labels, max(events, default=0) + 1)
    by_label = (*(events.get(label) for label in range(labels[-1])), UNSEEN)
    kept = [by_label[label] for label in np.unique(labels[labels >= 0])]
    return dataclasses.replace(unnamed, names=by_label, labels=labels).numbered_as(kept)


def _is_tick(change: np.ndarray, changes: np.ndarray) -> bool:
    """Returns whether every step includes this change and some step changes more, so that it shows no progress."""
    moved = change != 0
    return bool((np.sign(changes[:, moved]) == np.sign(change[moved])).all() and changes[:, ~moved].any())


def _unit(deltas: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Returns the unit of continuous changes, which is the size of the largest one.

    If counted columns change too, the unit is large enough that ordinary drift cannot split their clusters.
    """
    sizes = np.linalg.norm(deltas[:, ~counted], axis=1)
    drift = 10 * np.median(sizes) if deltas[:, counted].any() else 0
    return np.array(max(sizes.max(), drift) or 1, np.float32)


def _merge_small(labels: np.ndarray, prototypes: np.ndarray, sizes: np.ndarray, min_count: float) -> np.ndarray:
    """Merges each small cluster into a large one of similar direction.

    A small cluster without such a match is kept, because the rarest change may be the goal.
    """
    cluster_sizes = np.bincount(labels + 1, sizes)[labels + 1]
    large = (labels >= 0) & (cluster_sizes >= min_count)
    directions = prototypes / np.maximum(np.linalg.norm(prototypes, axis=1, keepdims=True), 1e-9)
    merged = labels.copy()
    for label in np.unique(labels[(labels >= 0) & ~large]):
        cosines = np.where(large, directions @ directions[labels == label].mean(axis=0), 0)
        if cosines.max() >= MIN_COSINE_TO_MERGE:
            merged[labels == label] = labels[cosines.argmax()]
    return merged


def _name(change: np.ndarray, features: Sequence[str], taken: Sequence[str]) -> str:
    """Names a change by its main gains and then its main losses, such as "+planks -log"."""
    # Among equals the gains come first, or a recipe with many ingredients would be named without its product.
    largest = np.lexsort([change < 0, -abs(change)])[:4]
    main = [column for column in largest if abs(change[column]) >= abs(change).max() / 2]
    main.sort(key=lambda column: (change[column] < 0, column))
    name = " ".join(f"{'-' if change[column] < 0 else '+'}{features[column]}" for column in main)
    return f"{name} #{len(taken)}" if name in taken else name
