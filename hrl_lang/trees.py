"""Pytree helpers."""

from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

Tree = TypeVar("Tree")


def select(condition: Bool[Array, "*batch"], if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` over two pytrees, with the condition on the leading axes of every leaf."""

    def where(a: Array, b: Array) -> Array:
        trailing = range(condition.ndim, jnp.ndim(a))
        return jnp.where(jnp.expand_dims(condition, tuple(trailing)), a, b)

    return jax.tree.map(where, if_true, if_false)


def index(tree: Tree, where: object) -> Tree:
    """Indexes every leaf alike."""
    return jax.tree.map(lambda leaf: leaf[where], tree)


def zeros(specs: Tree) -> Tree:
    """Arrays of zeros, in the shapes and types of the leaves."""
    return jax.tree.map(lambda spec: jnp.zeros(spec.shape, spec.dtype), specs)


def is_finite(tree: object) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))
