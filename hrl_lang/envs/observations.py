"""Observations as named arrays: from any pytree, back to an environment's own form, and as text."""

import numbers
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from hrl_lang.envs.mission import MISSION, encode_mission

_MAX_NUMBERS_SHOWN = 256


def named(observation: PyTree) -> dict[str, Any]:
    """Returns the leaves by their paths, such as "arm/joints". A lone array has the name ""."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(observation)}


def flat(observation: PyTree) -> Any:
    """Returns a lone array as it is, and any other pytree as a dict of its leaves by their paths."""
    parts = named(observation)
    return parts.get("", parts)


def stack(observations: Sequence[Any]) -> dict[str, np.ndarray]:
    """Returns named arrays with a row for each observation. Text, under any name, becomes the mission."""
    rows = [_arrays(observation) for observation in observations]
    if any(row.keys() != rows[0].keys() for row in rows):
        raise ValueError("its observations differ in their parts")
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def stacked(observations: PyTree) -> dict[str, np.ndarray]:
    """`stack`, for one pytree whose leaves already have a row for each observation."""
    parts: dict[str, np.ndarray] = {}
    for path, leaf in jax.tree.leaves_with_path(observations, is_leaf=lambda node: isinstance(node, list)):
        column = np.asarray(leaf)
        parts |= stack(column.tolist()) if column.dtype.kind == "U" else {_name(path): column}
    return parts


def conform(parts: dict[str, np.ndarray], spec: PyTree[jax.ShapeDtypeStruct]) -> PyTree:
    """Converts batched named arrays to the structure and types of `spec`. Raises `ValueError` unless they fit."""
    wanted = named(spec)
    parts = unpacked(parts, list(wanted))
    if parts.keys() != wanted.keys() or any(parts[name].shape[1:] != like.shape for name, like in wanted.items()):
        given = {name: f"{part.dtype}{list(part.shape[1:])}" for name, part in parts.items()}
        expected = {name: f"{like.dtype}{list(like.shape)}" for name, like in wanted.items()}
        raise ValueError(f"{given.get('', given)} where the environment has {expected.get('', expected)}")
    return jax.tree.unflatten(
        jax.tree.structure(spec), [cast(parts[name], like.dtype) for name, like in wanted.items()]
    )


def unpacked(parts: dict[str, np.ndarray], names: Sequence[str]) -> dict[str, np.ndarray]:
    """Splits arrays that `stack` made from tuples of numbers, wherever `names` lists their entries separately."""
    result: dict[str, np.ndarray] = {}
    for name, part in parts.items():
        entries = [f"{name}/{place}".lstrip("/") for place in range(part.shape[1])] if part.ndim > 1 else []
        is_tuple = name not in names and entries and any(other.startswith(entries[0]) for other in names)
        result |= unpacked(dict(zip(entries, part.swapaxes(0, 1), strict=True)), names) if is_tuple else {name: part}
    return result


def cast(values: np.ndarray, dtype: Any) -> np.ndarray:
    """Casts to `dtype`, and raises `ValueError` if that changes a value. Floats may be rounded."""
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{values.dtype}, and not numbers")
    with np.errstate(invalid="ignore", over="ignore"):
        converted = values.astype(dtype, copy=False)
    if converted is not values and converted.dtype.kind != "f" and (lost := values[converted != values]).size:
        raise ValueError(f"the value {lost[0]}, which {converted.dtype} cannot hold")
    return converted


def describe(observation: Any) -> str:
    """Returns a line for each part, with its values unless there are too many to read."""
    lines = []
    for name, part in named(observation).items():
        if name == MISSION and not isinstance(part, str):  # Its words are hashed.
            continue
        values = np.asarray(part)
        if values.size > _MAX_NUMBERS_SHOWN:
            shown = f"an array of shape {values.shape}"
        else:
            shown = str((values.astype(float).round(2) if values.dtype.kind == "f" else values).tolist())
        lines.append(f"{name or 'observation'}: {shown}")
    return "\n".join(lines)


def _arrays(observation: Any) -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(observation, is_leaf=_is_array)
    if sum(isinstance(leaf, str) for _, leaf in leaves) > 1:
        raise ValueError("an observation has several texts, and may have one at most")
    return dict(
        (MISSION, encode_mission(leaf)) if isinstance(leaf, str) else (_name(path), np.asarray(leaf))
        for path, leaf in leaves
    )


def _is_array(node: Any) -> bool:
    """Returns whether `node` is an evenly nested list or tuple of numbers, which counts as one array."""
    if type(node) not in (list, tuple) or not node:
        return False
    if all(isinstance(item, numbers.Number | np.bool_) for item in node):
        return True
    return all(map(_is_array, node)) and len({np.shape(item) for item in node}) == 1


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
