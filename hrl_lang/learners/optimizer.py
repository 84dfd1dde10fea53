"""Muon for the hidden matrices and Adam for the rest, on a schedule that counts updates.

The signal for matching colours is weak compared with the noise from varied wording, and Adam alone takes over twice the
updates to learn it.
"""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from hrl_lang.agents.network import Params


def schedule(learning_rate: float, updates: int) -> optax.Schedule:
    """The rate warms up over the first 2% of the updates, is constant until half way, and then decays to 2%."""

    def rate(update: jax.typing.ArrayLike) -> jax.Array:
        rising, falling = (update + 1) / (0.02 * updates + 1), 1 - 0.98 * (2 * update / updates - 1)
        return learning_rate * jnp.minimum(rising, jnp.clip(falling, 0.02, 1))

    return rate


def make(learning_rate: float, weight_decay: float, updates: int) -> optax.GradientTransformation:
    muon = optax.contrib.muon(
        schedule(learning_rate, updates),
        weight_decay=weight_decay,
        adam_b2=0.99,
        consistent_rms=0.2,  # Sizes Muon's steps like Adam's, so that one rate serves both.
        muon_weight_dimension_numbers=_hidden_matrices,
    )
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


def _hidden_matrices(params: Params) -> Any:
    """Tables with a row or a column for each token are left to Adam, as are convolutions and vectors."""

    def axes(path: jax.tree_util.KeyPath, weight: jax.Array) -> optax.contrib.MuonDimensionNumbers | None:
        hidden = jax.tree_util.keystr(path[-1:], simple=True) in ("kernel", "recurrent", "input")
        return optax.contrib.MuonDimensionNumbers() if hidden and weight.ndim == 2 and min(weight.shape) > 1 else None

    return jax.tree.map_with_path(axes, params)
