"""Several seeds in one program. Their arrays get a new first axis, except that a single seed's stay as they are."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from hrl_lang import trees
from hrl_lang.training.stage import Stage, Training

Tree = TypeVar("Tree")


def can_share(stage: Stage) -> bool:
    """Returns whether seeds can be vmapped. Hosted simulators gain nothing, and one seed already fills a mesh."""
    return stage.mesh is None and not stage.phases[0].task.is_hosted


def fits(one: Stage, other: Stage) -> bool:
    """Whether two seeds' stages are the same program. Scripted demonstrations can give them other vocabularies."""

    def program(stage: Stage) -> tuple:
        arrays, structure = jax.tree.flatten((stage.phases, stage.data and stage.data(range(1))))
        return stage.learner, stage.collector, structure, list(map(np.shape, arrays))

    return can_share(one) and (one.runner is not None or program(one) == program(other))


def stack(seeds: Sequence[Tree]) -> Tree:
    return seeds[0] if len(seeds) == 1 else jax.tree.map(lambda *leaves: jnp.stack(leaves), *seeds)


def member(tree: Tree, number: int, count: int) -> Tree:
    """One seed's part of a stack of `count`."""
    return tree if count == 1 else trees.index(tree, number)


def over_seeds(function: Callable[..., Any], state: Training) -> Callable[..., Any]:
    """Returns `function`, vmapped if `state` is a stack of several seeds."""
    return jax.vmap(function) if state.update.ndim else function
