"""Detects from observations when an agent in a grid returns to a place that it has just visited.

The reward of a search is too sparse to teach the agent not to walk in circles.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from hrl_lang.agents.inputs import Grid
from hrl_lang.envs import observations

_REMEMBERED, _WIDTH = 32, 16
_LATEST = 2  # The latest views are ignored, since it takes a step or two to turn to an object and use it.
_ALIKE = 0.3  # Views are alike if they differ by less than this share of what a step usually changes.

Trail = Float[Array, "remembered width"]


def blank(grids: Sequence[Grid]) -> Trail:
    return jnp.full((_REMEMBERED * bool(grids), _WIDTH), 1e3, jnp.float32)


def extend(trail: Trail, grids: Sequence[Grid], observation: PyTree) -> tuple[Trail, Float[Array, ""]]:
    """Returns the trail with this view added, and the view's similarity to an earlier one, from 0 to 1."""
    if not grids:
        return trail, jnp.float32(0)
    parts = observations.named(observation)
    cells = jnp.concatenate([grid.split(parts[grid.part], 0).ravel() for grid in grids]).astype(jnp.float32)
    # A random projection approximately preserves the number of cells in which two views differ.
    sketch = cells @ np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (len(cells), _WIDTH))
    distance = jnp.mean((trail[:-_LATEST] - sketch[None]) ** 2, axis=1).min()
    likeness = jnp.maximum(0, 1 - distance / (_ALIKE * sum(grid.usual_change for grid in grids)))
    return jnp.concatenate([trail[1:], sketch[None]]), likeness
