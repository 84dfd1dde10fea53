"""Tables of states in `.npz` files: MineRL's and Crafter's recordings, and plain arrays."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from align.errors import InputError, shown
from align.io.episode import Episode
from align.limits import check_memory

INVENTORY_PREFIXES = ("observation$inventory$", "inventory_")
STATE_KEYS = ("states", "observations", "state", "observation", "obs", "arr_0")
REWARD_KEYS = ("reward", "rewards")
OTHER_KEYS = (*REWARD_KEYS, "episode", "step", "names", "action", "actions", "done", "features")


def read_states(data: bytes, source: Path) -> list[Episode]:
    """One episode, or several where there is an `episode` column or the states have three axes."""
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            if "xl/workbook.xml" in arrays.files:
                raise InputError("this is an Excel workbook; save the sheet as CSV")
            return _episodes(arrays, source.parent.name if source.stem == "rendered" else source.stem)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except Exception as error:  # NumPy and zipfile raise all sorts on bad bytes.
        cure = "save numeric arrays with numpy.savez; pickled objects are never loaded"
        raise InputError(f"{source}: not a readable state table ({shown(str(error), 90)}); {cure}") from None


def _episodes(arrays: Mapping[str, np.ndarray], name: str) -> list[Episode]:
    states, features = _state_table(arrays)
    reward = next((_numeric(arrays, key) for key in REWARD_KEYS if key in arrays), None)
    if states.ndim == 3:
        names = [f"{name}/{number}" for number in range(len(states))]
        parts: list = list(range(len(states)))
    elif "episode" in arrays:
        labels = arrays["episode"]
        steps = _numeric(arrays, "step") if "step" in arrays else np.arange(len(states))
        if not labels.shape == steps.shape == states.shape[:1]:
            raise InputError(f"episode and step need one entry for each of the {len(states)} states")
        names = list(dict.fromkeys(labels.tolist()))
        order = np.argsort(steps, kind="stable")
        parts = [order[labels[order] == label] for label in names]
        names = [label if isinstance(label, str | int) else str(label) for label in names]
    else:
        names, parts = [name], [slice(None)]
    if reward is not None and (states.ndim == 3 or "episode" in arrays) and reward.shape[:1] != states.shape[:1]:
        raise InputError(f"reward has shape {reward.shape} but the states have {len(states)} rows; give one for each")
    returns = [1.0 if reward is None else float(np.atleast_1d(reward)[part].sum()) for part in parts]
    return [
        Episode(label, [], total, states[part], features)
        for label, total, part in zip(names, returns, parts, strict=True)
    ]


def _state_table(arrays: Mapping[str, np.ndarray]) -> tuple[np.ndarray, tuple[str, ...]]:
    """The states with their features on the last axis, and the features' names."""
    items = {key.removeprefix(prefix): key for prefix in INVENTORY_PREFIXES for key in arrays if key.startswith(prefix)}
    table = next((key for key in STATE_KEYS if key in arrays), None)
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


def _column(arrays: Mapping[str, np.ndarray], key: str) -> np.ndarray:
    values = _numeric(arrays, key)
    if not values.ndim or values.size != len(values):
        raise InputError(f"{key} has shape {values.shape}, not a number per step; store a table under the key states")
    return values.reshape(-1, 1)


def _numeric(arrays: Mapping[str, np.ndarray], key: str) -> np.ndarray:
    values = np.asarray(arrays[key])
    if values.dtype.kind not in "biuf":
        raise InputError(f"{key} does not hold numbers; use CSV or JSONL for named events")
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0, 0]
        raise InputError(f"{key} has NaN or infinity in row {row}; fill it in or remove that step")
    return values.astype(np.float64)  # Differences of unsigned counts would wrap round.
