"""Calls Python from compiled code, once for a whole batch, and brings its errors back out."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PyTree

from hrl_lang import trees

_failures: list[BaseException] = []  # JAX gives the caller only their text, in an error of its own.
logging.getLogger("jax._src.callback").addFilter(lambda log: not log.exc_info or log.exc_info[1] not in _failures)


def call(function: Callable[[Any], PyTree], like: PyTree, argument: PyTree, skip: Bool[Array, ""]) -> PyTree:
    """Returns `function(argument)`, shaped as `like`, or zeros if `skip`. JAX neither drops nor repeats the call."""

    def on_host(argument: PyTree, skip: np.ndarray) -> PyTree:
        argument, skip = jax.tree.map(np.asarray, (argument, skip))
        results = jax.tree.map(lambda leaf: np.zeros((*skip.shape, *leaf.shape), leaf.dtype), like)
        columns = jax.tree.leaves(results)
        for member in map(tuple, np.argwhere(~skip)):
            for column, value in zip(columns, jax.tree.leaves(function(trees.index(argument, member))), strict=True):
                column[member] = value
        return results

    def noting_failure(argument: PyTree, skip: np.ndarray) -> PyTree:
        try:
            return on_host(argument, skip)
        except BaseException as error:
            _failures[:] = [error]
            raise

    @jax.custom_batching.custom_vmap
    def traced(argument: PyTree, skip: Array) -> PyTree:
        shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((*skip.shape, *leaf.shape), leaf.dtype), like)
        return jax.experimental.io_callback(noting_failure, shapes, argument, skip)

    @traced.def_vmap
    def as_one_call(size: int, is_batched: list[PyTree], *arguments: PyTree) -> tuple[PyTree, PyTree]:
        whole = jax.tree.map(
            lambda leaf, has_axis: leaf if has_axis else jnp.broadcast_to(leaf, (size, *leaf.shape)),
            list(arguments),
            is_batched,
        )
        return traced(*whole), jax.tree.map(lambda _: True, like)

    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((argument, skip + jnp.int32(0)))):
        return traced(argument, skip)
    return jax.tree.map(jnp.asarray, on_host(argument, np.asarray(skip)))


@contextlib.contextmanager
def own_errors() -> Iterator[None]:
    """Re-raises a host call's original exception in place of the error that JAX wraps it in."""
    _failures.clear()
    try:
        yield
    except Exception:
        if not _failures:
            raise
        failure = _failures.pop()
        jax._src.dispatch.runtime_tokens.clear()  # Or JAX raises it again at exit.
        raise failure from failure.__cause__
