"""What adapters need to hold another library's values to the protocol."""

from collections.abc import Mapping
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, Num, PyTree

from hrl_lang.envs import success
from hrl_lang.envs.protocol import UNREPORTED, BoxSpec, Outcome, Spec


def strongly_typed(tree: PyTree) -> PyTree:
    """States often start from Python numbers, whose weak types would make a jitted caller compile twice."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), tree)


def as_outcome(reward: ArrayLike, last: ArrayLike, terminated: ArrayLike) -> Outcome:
    """From numbers of any type. An episode that ends without terminating is truncated."""

    def scalar(value: ArrayLike, dtype: Any) -> Array:
        return jnp.asarray(value).astype(dtype).reshape(())

    last, terminated = scalar(last, bool), scalar(terminated, bool)
    return Outcome(scalar(reward, jnp.float32), last & terminated, last & ~terminated)


def reported(info: Mapping[str, Any], so_far: ArrayLike = UNREPORTED) -> Int[Array, ""]:
    """For `reported_success`, after a step with this `info`."""
    stated = success.in_info(info)
    return jnp.int32(so_far if stated is None else jnp.maximum(so_far, jnp.asarray(stated).reshape(()) > 0))


def within(spec: Spec, action: Num[Array, " action"]) -> Num[Array, " action"]:
    """An action out of range counts as the nearest one, since jitted code cannot refuse it."""
    chex.assert_shape(action, spec.shape)
    if isinstance(spec, BoxSpec):
        return jnp.clip(action.astype(jnp.float32), jnp.array(spec.low), jnp.array(spec.high))
    chex.assert_type(action, int)
    return jnp.clip(action.astype(jnp.int32), 0, jnp.array(spec.sizes) - 1)
