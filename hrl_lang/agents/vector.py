"""The inputs of a controller: the whole observation as one vector, and the offsets between its points."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from hrl_lang import trees
from hrl_lang.envs import observations
from hrl_lang.envs.names import Span

_CLOSE = 0.3  # A share of an offset's usual size. Within it, the tanh copy of the offset is not saturated.
_FLOOR = 0.5  # The least scale of an entry, as a share of the median.
_CLIP = 5.0
_CONVERGED = 0.4  # The greatest spread of an entry at a step's end, as a share of its spread on the way there.
_LEAST_ENDS = 5  # With fewer demonstrations of a step, entries converge by chance.
_DIMMED = 0.03  # The weight of the other entries. It is not 0, so that a network can still learn to use them.


class Vector(NamedTuple):
    """Normalises the observation, and appends the offsets between its points.

    With ten demonstrations, offsets matter more than anything else: a grasp is the same wherever the object is.
    """

    mean: tuple[float, ...]
    scale: tuple[float, ...]
    pairs: tuple[tuple[int, int], ...]  # The two entries of each offset.
    pair_scale: tuple[float, ...]
    weights: tuple[tuple[float, ...], ...] = ()  # For each step of the plan, a factor on each input. See `focused`.

    def __call__(self, x: Float[Array, "batch entries"]) -> Float[Array, "batch inputs"]:
        scaled = jnp.clip((x - np.array([self.mean], np.float32)) / np.array([self.scale], np.float32), -_CLIP, _CLIP)
        if not self.pairs:
            return scaled
        first, second = np.transpose(self.pairs)
        offsets = (x[:, first] - x[:, second]) / np.array([self.pair_scale], np.float32)
        return jnp.concatenate([scaled, jnp.clip(offsets, -_CLIP, _CLIP), jnp.tanh(offsets / _CLOSE)], axis=1)


def flattened(observation: PyTree) -> Float[Array, " entries"]:
    return jnp.concatenate([jnp.ravel(part).astype(jnp.float32) for part in jax.tree.leaves(observation)])


def entries_of(spec: PyTree, spans: Mapping[str, Span]) -> dict[Span, np.ndarray]:
    """Where each named part lies in the flattened observation."""
    sizes = {name: math.prod(part.shape) for name, part in observations.named(spec).items()}
    starts = dict(zip(sizes, itertools.accumulate(sizes.values(), initial=0), strict=False))
    return {span: starts[span.part] + np.arange(span.start, span.stop) for span in spans.values()}


def fit(seen: PyTree, spans: Mapping[str, Span]) -> Vector:
    """`seen` has a row for each frame of the demonstrations."""
    x = _table(seen)
    points = [entries for span, entries in entries_of(trees.index(seen, 0), spans).items() if span.is_point]
    points = [point for point in points if np.any(x[:, point])]  # Some simulators fill in zeros for absent objects.

    spread = x.std(axis=0)
    # An entry that hardly varies in the demonstrations may vary as much as the others in play.
    scale = np.maximum(spread, _FLOOR * np.median(spread[spread > 0]) if spread.any() else 1)
    pairs, pair_scale = list[Any](), list[float]()
    for one, other in itertools.combinations(points, 2):
        if len(one) == len(other) and (size := np.sqrt(np.mean((x[:, one] - x[:, other]) ** 2))):
            pairs += zip(one.tolist(), other.tolist(), strict=True)
            pair_scale += [size] * len(one)
    return Vector(_rounded(x.mean(axis=0)), _rounded(scale), tuple(pairs), _rounded(pair_scale))


def focused(inputs: Vector, seen: PyTree, segments: Sequence[Sequence[slice]]) -> Vector:
    """Weights each step's inputs in favour of those that converge at its end, such as the offset to a key.

    The others tell the demonstrations apart, so at full weight a network uses them to memorise each one. `segments`
    has, for each step, the stretches of frames that lead to it.
    """
    x = np.asarray(jax.jit(inputs.__call__)(_table(seen)), float)
    weights = np.ones((len(segments), x.shape[1]))
    for step, own in enumerate(segments):
        if len(own) >= _LEAST_ENDS:
            ends, way = x[[segment.stop for segment in own]], np.concatenate([x[segment] for segment in own])
            converges = ends.std(axis=0) < _CONVERGED * way.std(axis=0)
            weights[step] = np.where(converges | ~converges.any(), 1, _DIMMED)
    return inputs._replace(weights=tuple(map(_rounded, weights)))


def _table(seen: PyTree) -> Float[np.ndarray, "frames entries"]:
    return np.concatenate([np.reshape(part, (len(part), -1)) for part in jax.tree.leaves(seen)], axis=1).astype(float)


def _rounded(values: Sequence[float] | np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{value:.6g}") for value in values)
