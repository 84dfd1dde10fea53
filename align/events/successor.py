"""Events as regions of the state space: clusters of states that lead to the same futures."""

import dataclasses
import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from align.dp.tuning import bucket
from align.errors import InputError
from align.events.clustering import Clusters, as_names, as_tables, cover, group, in_chunks, squared_distances
from align.events.plain import as_episodes, as_events, as_list, in_order, spelling
from align.plumbing.checks import check_choice, check_count, check_number

MAX_STATES = 5_000
PREFERENCE = -0.5

Trajectories = Iterable[Iterable[Hashable]]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class StateEvents(Clusters):
    """`label` gives each discrete state's region. The last label is that of every state not in `states`."""

    states: tuple[Hashable, ...] = dataclasses.field(metadata={"static": True})

    def label(self, trajectory: Iterable[Hashable]) -> Int[np.ndarray, " T"]:
        """Returns each state's index in `names`. For integer states, `label(range(n))` is a lookup table for `jit`."""
        return np.asarray(self.labels)[[self._place(state) for state in as_events(trajectory)]]

    def _place(self, state: Hashable) -> int:
        """Returns the state's index, or -1. It falls back on the text, so that 7 finds the "7" of a CSV file."""
        return self._places[state] if state in self._places else self._places_by_spelling.get(spelling(state), -1)

    @functools.cached_property
    def _places_by_spelling(self) -> dict[str, int]:
        return {spelling(state): place for place, state in enumerate(self.states)}

    @functools.cached_property
    def _places(self) -> dict[Hashable, int]:
        return {state: place for place, state in enumerate(self.states)}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class FeatureEvents(Clusters):
    """`ids` gives each vector's region: that of the prototype nearest to its successor features."""

    mean: Float[np.ndarray, " features"]
    projection: Float[np.ndarray, "features features"]
    prototypes: Float[np.ndarray, "prototypes features"]
    features: tuple[str, ...] = dataclasses.field(default=(), metadata={"static": True})

    @jax.jit
    def ids(self, states: Float[ArrayLike, "*batch features"]) -> Int[Array, "*batch"]:
        """Returns each state's index in `names`; jittable."""
        chex.assert_axis_dimension(states, -1, len(self.mean))
        centred = jnp.subtract(*jnp.broadcast_arrays(states, self.mean))
        futures = jnp.matmul(centred, self.projection, precision="highest")
        return jnp.asarray(self.labels)[squared_distances(futures, self.prototypes).argmin(axis=-1)]

    def label(self, trajectory: Float[ArrayLike, "T features"]) -> Int[np.ndarray, " T"]:
        return in_chunks(self.ids, *as_tables([trajectory], len(self.mean)))


def successor_representation(
    trajectories: Trajectories, discount: float = 0.99, rate: float = 0.1, passes: int = 10
) -> tuple[tuple[Hashable, ...], Float[np.ndarray, "states states"]]:
    """Returns the visited states and their successor representation, which is learned by temporal differences."""
    discount, rate = check_number("discount", discount, 0, 1), check_number("rate", rate, 0, 1)
    passes = check_count("passes", passes)
    episodes = [episode for episode in as_episodes(trajectories, "trajectories") if episode]
    states = in_order(state for episode in episodes for state in episode)
    if not 0 < len(states) <= MAX_STATES:
        raise InputError(f"{len(states):,} distinct states; give 1 to {MAX_STATES:,}, or vectors for cluster_features")
    places = {state: place for place, state in enumerate(states)}
    s_t = np.array([places[state] for episode in episodes for state in episode])
    discount_t = np.full(len(s_t), discount, np.float32)
    discount_t[np.cumsum([len(episode) for episode in episodes]) - 1] = 0
    # Padded to a few shapes, because compiling takes far longer than learning.
    padding = 0, max(4096, bucket(len(s_t))) - len(s_t)
    transitions = tuple(np.pad(part, padding) for part in (s_t, np.roll(s_t, -1), discount_t))
    visits = _learn_visits(np.zeros((bucket(len(states)),) * 2, np.float32), transitions, len(s_t), rate, passes)
    return states, np.asarray(visits)[: len(states), : len(states)]


@jax.jit
def _learn_visits(visits: Array, transitions: tuple[Array, ...], count: Array, rate: Array, passes: Array) -> Array:
    def update(index: Array, visits: Array) -> Array:
        s_t, s_tp1, discount_t = (part[index] for part in transitions)
        target = jax.nn.one_hot(s_t, len(visits), dtype=visits.dtype) + discount_t * visits[s_tp1]
        return visits.at[s_t].add(rate * (target - visits[s_t]))

    return lax.fori_loop(0, passes, lambda _, visits: lax.fori_loop(0, count, update, visits), visits)


def cluster_states(
    demos: Trajectories,
    rollouts: Trajectories = (),
    *,
    max_events: int = 15,
    method: str = "affinity",
    preference: float | None = PREFERENCE,
    goals: Iterable[Hashable] = (),
    **learning: Any,
) -> StateEvents:
    """Groups discrete states, or (state, action) tuples, by their successor representation.

    Args:
        demos: Sequences of hashable states.
        rollouts: More of them, from a random policy, to cover states that the demonstrations miss.
        max_events: The most regions; "unvisited" and "goal" are events besides these.
        method: "affinity" or "hierarchical".
        preference: Affinity propagation's; lower gives fewer regions, and None takes the median similarity.
        goals: States that form the event "goal".
        **learning: `discount`, `rate` and `passes` of `successor_representation`.
    """
    for name in learning:
        check_choice("option", name, ["discount", "rate", "passes"])
    if preference is not None:
        check_number("preference", preference)
    if method == "hierarchical" and preference != PREFERENCE:
        raise InputError('preference has no effect with method="hierarchical"; leave it out')
    if isinstance(goals, str):
        raise InputError(f"goals would be read letter by letter; give a list, such as [{goals!r}]")
    trajectories = as_list(rollouts, "rollouts") + as_list(demos, "demos")
    states, visits = successor_representation(trajectories, **learning)
    regions = group(visits, max_events, method, preference)
    names = (*_region_names(regions), "goal", "unvisited")
    ends = as_events(in_order(goals) if isinstance(goals, set | frozenset) else goals)
    labels = dict(zip(states, regions, strict=True)) | dict.fromkeys(ends, len(names) - 2)
    return StateEvents(names, np.array([*labels.values(), len(names) - 1], np.int32), tuple(labels))


def cluster_features(
    demos: Iterable[Float[ArrayLike, "_T features"]],
    rollouts: Iterable[Float[ArrayLike, "_T features"]] = (),
    *,
    names: Sequence[str] = (),
    max_events: int = 15,
    method: str = "hierarchical",
    discount: float = 0.9,
) -> FeatureEvents:
    """Groups vector states by their successor features, which least-squares TD fits as linear in the state.

    Arguments as for `cluster_states`; `names` are those of the columns.
    """
    tables = [table for table in as_tables(as_list(demos, "demos") + as_list(rollouts, "rollouts")) if len(table)]
    discount = check_number("discount", discount, 0, 1)
    if not tables:
        raise InputError("there are no states to cluster; give at least one trajectory that has some")
    states = np.concatenate(tables)
    mean, spread = states.mean(axis=0), states.std(axis=0)
    spread[spread == 0] = 1
    phi_t = (states - mean) / spread
    # The last state is treated as absorbing, so that the end of the recording does not look like a region.
    phi_tp1 = (np.concatenate([np.vstack([table[1:], table[-1:]]) for table in tables]) - mean) / spread
    weights = np.linalg.lstsq(phi_t.T @ (phi_t - discount * phi_tp1), phi_t.T @ phi_t, rcond=1e-8)[0]
    futures = phi_t @ weights
    prototypes = cover(futures, radius=np.linalg.norm(futures.std(axis=0)) / 10)
    regions = group(prototypes, max_events, method)
    projection = (weights / spread[:, None]).astype(np.float32)
    return FeatureEvents(
        _region_names(regions), regions, mean.astype(np.float32), projection, prototypes, as_names(names, len(mean))
    )


def _region_names(regions: np.ndarray) -> tuple[str, ...]:
    return tuple(f"region {region}" for region in range(regions.max() + 1))
