"""Data parallelism: every device has all the weights, and its share of the batch and of the environments.

XLA divides the rollout, which then draws the same samples on any number of devices. The loss is divided by hand, since
it joins time and batch into one axis, which XLA could only do by gathering the batch.
"""

import math
from typing import TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from hrl_lang import progress
from hrl_lang.errors import InputError

Tree = TypeVar("Tree")
_AXIS = "batch"
WHOLE = PartitionSpec()


def split_at(axis: int) -> PartitionSpec:
    return PartitionSpec(*[None] * axis, _AXIS)


def mesh_for(sizes: dict[str, int]) -> Mesh | None:
    """Returns a mesh of the most devices whose number divides all the `sizes`, or None for one device."""
    available, whole = jax.device_count(), math.gcd(*sizes.values())
    count = max(count for count in range(1, available + 1) if whole % count == 0)
    if count < available:
        cure = f"make {' and '.join(sizes)} divisible by {available}"
        if jax.process_count() > 1:
            raise InputError(f"The hosts have {available} devices between them; {cure}.")
        progress.note(f"Warning: training uses {count} of {available} devices; {cure}.")
    return Mesh(np.array(jax.devices()[:count]), _AXIS) if count > 1 else None


def put(tree: Tree, mesh: Mesh | None, spec: PartitionSpec) -> Tree:
    """Sends each device its part of NumPy arrays that every host has."""
    if mesh is None:
        return jax.device_put(tree)
    sharding = NamedSharding(mesh, spec)
    return jax.tree.map(lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__), tree)


def constrain(tree: Tree, mesh: Mesh | None, spec: PartitionSpec) -> Tree:
    return tree if mesh is None else jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, spec))


def to_host(tree: Tree, mesh: Mesh | None) -> Tree:
    """Gathers `tree` into whole NumPy arrays. All hosts must call it together."""
    return jax.device_get(tree if jax.process_count() == 1 else _gathered(tree, mesh, WHOLE))


_gathered = jax.jit(constrain, static_argnums=(1, 2))


def summed(tree: Tree) -> Tree:
    """The sum over the devices inside `jax.shard_map`, and `tree` itself outside it."""
    return jax.lax.psum(tree, _devices())


def concatenated(rows: Array) -> tuple[Array, Array | int]:
    """All the devices' rows, and where this device's start among them."""
    if not _devices():
        return rows, 0
    return jax.lax.all_gather(rows, _AXIS, tiled=True), jax.lax.axis_index(_AXIS) * len(rows)


def _devices() -> tuple[str, ...]:
    return jax.sharding.get_abstract_mesh().manual_axes
