"""Tables of states in `.npz` files: MineRL's and Crafter's recordings, and plain arrays."""

import dataclasses
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from align.errors import InputError, shown
from align.io import boundaries
from align.io.boundaries import Rows
from align.io.episode import Episode
from align.limits import check_memory

INVENTORY_PREFIXES = ("observation$inventory$", "inventory_", "ainventory_")
CRAFTER_VITALS = ("ainventory_health", "ainventory_food", "ainventory_drink", "ainventory_energy")
STATE_KEYS = ("states", "observations", "state", "observation", "obs", "arr_0")
NEXT_KEYS = ("next_states", "next_observations", "next_state", "next_observation", "next_obs")
REWARD_KEYS = ("reward", "rewards")
RETURN_KEYS = ("return", "returns", "episode_return", "episode_returns")
EPISODE_KEYS = ("episode", "episodes", "episode_id", "episode_ids", "episode_index")
STEP_KEYS = ("step", "steps", "timestep", "timesteps", "timestamp", "timestamps")
OTHER_KEYS = {*REWARD_KEYS, *RETURN_KEYS, *EPISODE_KEYS, *STEP_KEYS, *boundaries.KEYS}
OTHER_KEYS |= {"names", "action", "actions", "discount", "features"}

Arrays = Mapping[str, np.ndarray]


class Recording(NamedTuple):
    """One file's episodes. `spans` has the first and last step of those that the file names and numbers."""

    episodes: list[Episode]
    spans: dict[str | int, tuple[float, float]]
    sums_rewards: bool


def read_states(data: bytes, source: Path) -> Recording:
    """Reads one episode, or several if labels, flags, restarting steps or a third axis separate them."""
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return _recording(arrays, source.parent.name if source.stem == "rendered" else source.stem)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except Exception as error:  # NumPy and zipfile raise all sorts on bad bytes.
        cure = "save numeric arrays with numpy.savez; pickled objects are never loaded"
        raise InputError(f"{source}: not a readable state table ({shown(str(error), 90)}); {cure}") from None


def join_recordings(recordings: Sequence[Recording]) -> list[list[Episode]]:
    """Returns the episodes that begin in each file. One continues if a later file has its name and later steps."""
    begun: list[list[Episode]] = []
    latest: dict[object, tuple[list[Episode], int, float]] = {}
    for recording in recordings:
        own: list[Episode] = []
        begun.append(own)
        for episode in recording.episodes:
            key, (first, last) = (episode.name, episode.features), recording.spans.get(episode.name, (-np.inf, np.inf))
            home, index, reached = latest.get(key, (own, 0, np.inf))
            if first > reached:
                states = np.concatenate([np.asarray(home[index].states), np.asarray(episode.states)])
                paid = episode.episode_return + (home[index].episode_return if recording.sums_rewards else 0)
                home[index] = dataclasses.replace(episode, states=states, episode_return=paid)
            else:
                home, index = own, len(own)
                own.append(episode)
            latest[key] = home, index, last
    return begun


def _recording(arrays: Arrays, name: str) -> Recording:
    states, features = _state_table(arrays)
    flat = states.reshape(-1, states.shape[-1])
    marks = {key: _numeric(arrays, key) for key in boundaries.KEYS if key in arrays}
    names: list[str | int] = []
    spans = {}
    if states.ndim == 3:
        parts = _stacked_parts(states, marks)
    else:
        labels, steps = (_per_state(arrays, keys, len(states)) for keys in (EPISODE_KEYS, STEP_KEYS))
        if labels is None:
            parts = boundaries.by_flags({key: one.ravel() for key, one in marks.items()}, steps, len(states))
        else:
            parts = boundaries.by_label(labels, np.arange(len(states)) if steps is None else steps)
            firsts = labels[[rows[0] for rows in parts]].tolist()
            names = [label if isinstance(label, str | int) else str(label) for label in firsts]
            if steps is not None:
                spans = {one: (steps[rows[0]], steps[rows[-1]]) for one, rows in zip(names, parts, strict=True)}
    several = states.ndim == 3 or len(parts) > 1
    names = names or [f"{name}/{number}" if several else name for number in range(len(parts))]
    returns, sums_rewards = _returns(arrays, states.shape[:-1], parts)
    tables = [flat[rows] for rows in parts]
    # In a buffer of transitions, an episode's last state appears only in the array of next states.
    if (key := _first(arrays, NEXT_KEYS)) and not spans and (following := _numeric(arrays, key)).size == flat.size:
        lasts = following.reshape(flat.shape)
        tables = [np.concatenate([flat[rows], lasts[rows[-1:]]]) for rows in parts]
    episodes = [
        Episode(one, [], paid, table, features) for one, paid, table in zip(names, returns, tables, strict=True)
    ]
    return Recording(episodes, spans, sums_rewards)


def _stacked_parts(states: np.ndarray, marks: Arrays) -> list[Rows]:
    """Returns each episode's rows in the flattened [episodes, steps, features]. Rows after an end may be padding."""
    parts = []
    for number, table in enumerate(states):
        own = {key: one[number].ravel() for key, one in marks.items() if one.ndim > 1 and len(one) == len(states)}
        ends = [np.flatnonzero(one)[0] + 1 for key, one in own.items() if key in boundaries.END_KEYS and one.any()]
        rest = table[min(ends, default=len(table)) :]
        if len(rest) and (rest == rest[0]).all():
            cut = [np.arange(len(table) if rest.any() else len(table) - len(rest))]
        else:
            cut = boundaries.by_flags(own, None, len(table))
        parts += [number * len(table) + rows for rows in cut]
    return parts


def _returns(arrays: Arrays, shape: tuple[int, ...], parts: Sequence[Rows]) -> tuple[list[float], bool]:
    """Each episode's return, and whether it is a sum of rewards. `shape` is that of the states, without features."""
    return_key, reward_key = _first(arrays, RETURN_KEYS), _first(arrays, REWARD_KEYS)
    if return_key:
        stated = _numeric(arrays, return_key).ravel()
        if len(stated) == len(parts):
            return stated.tolist(), False
        if len(stated) == np.prod(shape) and all(len(set(stated[rows])) == 1 for rows in parts):
            return [float(stated[rows[0]]) for rows in parts], False
        if not reward_key:
            raise InputError(f"{return_key} is not one number for each of the {len(parts)} episode(s); store reward")
    if not reward_key:
        return [1.0] * len(parts), False
    reward = _numeric(arrays, reward_key)
    if reward.size == len(parts) and (len(parts) != shape[-1] or len(shape) > 1):
        return reward.ravel().tolist(), True
    # A recording that ends with a last state has one reward fewer than states.
    lengths = (shape[-1], shape[-1] - 1) if len(shape) > 1 or len(parts) == 1 else shape[-1:]
    if reward.shape[: len(shape)] not in [(*shape[:-1], length) for length in lengths]:
        raise InputError(f"{reward_key} has shape {reward.shape} for states of shape {shape}; give one for each step")
    per_step = reward.sum(axis=tuple(range(len(shape), reward.ndim)))
    padded = np.pad(per_step, [*[(0, 0)] * (len(shape) - 1), (0, shape[-1] - per_step.shape[-1])]).ravel()
    return [float(padded[rows].sum()) for rows in parts], True


def _first(arrays: Arrays, keys: Sequence[str]) -> str | None:
    return next((key for key in keys if key in arrays), None)


def _per_state(arrays: Arrays, keys: Sequence[str], length: int) -> np.ndarray | None:
    """Returns the array under the first of `keys` present, or None if there is none or it is a single number."""
    if not (key := _first(arrays, keys)) or (values := np.asarray(arrays[key])).size == 1 != length:
        return None
    if values.size != length:
        raise InputError(f"{key} needs one entry for each of the {length} states")
    if keys == STEP_KEYS and values.dtype.kind != "M" and values.dtype.kind not in "iu":
        values = _numeric(arrays, key)
    return values.ravel().astype(np.int64) if values.dtype.kind in "Miu" and keys == STEP_KEYS else values.ravel()


def _state_table(arrays: Arrays) -> tuple[np.ndarray, tuple[str, ...]]:
    """The states with their features on the last axis, and the features' names."""
    items = {key.removeprefix(prefix): key for prefix in INVENTORY_PREFIXES for key in arrays if key.startswith(prefix)}
    table = _first(arrays, STATE_KEYS)
    blocks: list[np.ndarray] = []
    if table and not items:
        states = _numeric(arrays, table)
        blocks = [states[:, None] if states.ndim == 1 else states]
        if blocks[0].ndim not in (2, 3):
            raise InputError(f"{table} has shape {states.shape}; use [steps, features] or [episodes, steps, features]")
        width = blocks[0].shape[-1]
        names = [str(name) for name in arrays["names"]] if "names" in arrays else [f"x{i}" for i in range(width)]
    else:
        items = items or {key: key for key in arrays if key not in OTHER_KEYS}
        names = sorted(items)
        blocks = [_column(arrays, items[name]) for name in names]
    if "features" in arrays:
        blocks.append(_numeric(arrays, "features"))
        names += [f"feature{i}" for i in range(np.atleast_1d(blocks[-1]).shape[-1])]
    if len({block.shape[:-1] for block in blocks}) != 1 or sum(block.shape[-1] for block in blocks) != len(set(names)):
        raise InputError("expected states, or a column per item, all of one length and with one name for each column")
    check_memory(8 * sum(block.nbytes for block in blocks), "clustering these states")
    return np.concatenate(blocks, axis=-1), tuple(names)


def _column(arrays: Arrays, key: str) -> np.ndarray:
    values = _numeric(arrays, key)
    if not values.ndim or values.size != len(values):
        raise InputError(f"{key} has shape {values.shape}, not a number per step; store a table under the key states")
    if key in CRAFTER_VITALS and len(values) > 1 and not values[0]:  # Its recorder fills the first row with zeros.
        values[0] = values[1]
    return values.reshape(-1, 1)


def _numeric(arrays: Arrays, key: str) -> np.ndarray:
    values = np.asarray(arrays[key])
    if values.dtype.kind not in "biuf":
        raise InputError(f"{key} does not hold numbers; use CSV or JSONL for named events")
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0, 0]
        raise InputError(f"{key} has NaN or infinity in row {row}; fill it in or remove that step")
    return values.astype(np.float64)  # Differences of unsigned counts would wrap round.
