"""Has `vmap` put the batch on the last axis of every array in a function, where a CPU's vector units work.

`vmap` puts it first. XLA then vectorises a world's step over its six keys or three coordinates, and most lanes idle.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend import core
from jaxtyping import Array, PyTree

# `vmap` would move the batch to the front for these, unless all their operands have one shape and have the batch.
_ELEMENTWISE = {"add", "sub", "mul", "div", "max", "min", "and", "or", "lt", "le", "gt", "ge", "eq", "ne", "select_n"}
_JOINING = {"concatenate", "stack"}


class _Value(NamedTuple):
    array: Array
    is_batched: bool  # If so, along its last axis.

    @property
    def shape(self) -> tuple[int, ...]:
        return jnp.shape(self.array)[: -1 if self.is_batched else None]

    def broadcast(self, shape: Sequence[int], size: int, axes: Iterable[int] | None = None) -> Array:
        """Broadcasts to `[*shape, size]`. The value's own axes become `axes`, by default the leading ones."""
        axes = range(len(self.shape)) if axes is None else axes
        return jax.lax.broadcast_in_dim(
            self.array, (*shape, size), (*axes, len(shape)) if self.is_batched else (*axes,)
        )


def batch_last(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a function of pytrees of arrays. Only its speed under `vmap` on a CPU changes."""
    traced = jax.jit(function)
    mapped = jax.custom_batching.custom_vmap(traced)

    @mapped.def_vmap
    def _(size: int, is_batched: Sequence[PyTree], *arguments: PyTree) -> tuple[PyTree, PyTree]:
        results = _over_batch(traced, size, tuple(jax.tree.leaves(is_batched)), arguments)
        return results, jax.tree.map(lambda _: True, results)

    @functools.wraps(function)
    def call(*arguments: PyTree) -> PyTree:
        return (mapped if jax.default_backend() == "cpu" else function)(*arguments)

    return call


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _over_batch(function: Callable, size: int, is_batched: tuple[bool, ...], arguments: tuple[PyTree, ...]) -> PyTree:
    """Maps `function` with the batch last inside. It is first in the arguments that have it, and in all results."""
    leaves, structure = jax.tree.flatten(arguments)
    values = [
        _Value(jnp.moveaxis(leaf, 0, -1) if flag else leaf, flag) for leaf, flag in zip(leaves, is_batched, strict=True)
    ]
    one = jax.tree.unflatten(structure, [jax.ShapeDtypeStruct(value.shape, value.array.dtype) for value in values])
    program, shapes = jax.make_jaxpr(function, return_shape=True)(*one)
    results = (result.broadcast(result.shape, size) for result in _run(program, values, size))
    return jax.tree.unflatten(jax.tree.structure(shapes), [jnp.moveaxis(result, -1, 0) for result in results])


def _run(program: core.ClosedJaxpr, arguments: Sequence[_Value], size: int) -> list[_Value]:
    jaxpr, constants = program.jaxpr, [_Value(constant, False) for constant in program.consts]
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

    def read(variable: Any) -> _Value:
        return _Value(variable.val, False) if isinstance(variable, core.Literal) else known[variable]

    for equation in jaxpr.eqns:
        known.update(zip(equation.outvars, _apply(equation, list(map(read, equation.invars)), size), strict=True))
    return list(map(read, jaxpr.outvars))


def _apply(equation: Any, operands: list[_Value], size: int) -> list[_Value]:
    primitive, params = equation.primitive, equation.params
    if primitive.name == "jit":
        return _run(params["jaxpr"], operands, size)

    def bind(*arrays: Array) -> list[Array]:
        results = primitive.bind(*arrays, **primitive.get_bind_params(params))
        return results if primitive.multiple_results else [results]

    is_batched, arrays = any(operand.is_batched for operand in operands), [operand.array for operand in operands]
    if not is_batched:
        results = bind(*arrays)
    elif primitive.name == "broadcast_in_dim":
        results = [operands[0].broadcast(params["shape"], size, params["broadcast_dimensions"])]
    elif primitive.name in _ELEMENTWISE:
        results = bind(*(operand.broadcast(equation.outvars[0].aval.shape, size) for operand in operands))
    elif primitive.name in _JOINING:
        results = bind(*(operand.broadcast(operand.shape, size) for operand in operands))
    else:
        results = jax.vmap(bind, tuple(-1 if operand.is_batched else None for operand in operands), -1)(*arrays)
    return [_Value(result, is_batched) for result in results]
