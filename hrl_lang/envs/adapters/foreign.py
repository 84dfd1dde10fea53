"""Helpers that convert another library's values to the protocol's types."""

from collections.abc import Mapping
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, Num, PyTree

from hrl_lang.envs import success
from hrl_lang.envs.protocol import UNREPORTED, BoxSpec, Outcome, Spec


def strongly_typed(tree: PyTree) -> PyTree:
    """Removes the weak types that Python numbers have, which would make a jitted caller compile twice."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), tree)


def as_outcome(reward: ArrayLike, last: ArrayLike, terminated: ArrayLike) -> Outcome:
    """Builds an `Outcome` from numbers of any type. An episode that ends without terminating is truncated."""

    def scalar(value: ArrayLike, dtype: Any) -> Array:
        return jnp.asarray(value).astype(dtype).reshape(())

    last, terminated = scalar(last, bool), scalar(terminated, bool)
    return Outcome(scalar(reward, jnp.float32), last & terminated, last & ~terminated)


def reported(info: Mapping[str, Any], so_far: ArrayLike = UNREPORTED) -> Int[Array, ""]:
    """Returns the value of `reported_success` after a step with this `info`."""
    stated = success.in_info(info)
    return jnp.int32(so_far if stated is None else jnp.maximum(so_far, jnp.asarray(stated).reshape(()) > 0))


def within(spec: Spec, action: Num[Array, " action"]) -> Num[Array, " action"]:
    """Clips an action to its range, since jitted code cannot refuse it."""
    chex.assert_shape(action, spec.shape)
    if isinstance(spec, BoxSpec):
        return jnp.clip(action.astype(jnp.float32), jnp.array(spec.low), jnp.array(spec.high))
    chex.assert_type(action, int)
    return jnp.clip(action.astype(jnp.int32), 0, jnp.array(spec.sizes) - 1)
