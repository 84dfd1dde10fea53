"""Orbax checkpoints of a learner's whole state. Each host writes its own shards, and any devices can read them."""

import functools
import logging
import os
import shutil
import tempfile
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from jax.sharding import Mesh

from hrl_lang import progress
from hrl_lang.errors import NO_ROOM
from hrl_lang.training import hosts, sharding
from hrl_lang.training.learner import LearnerState

_KEPT = 2
_CHECKSUM = "checksum"  # Orbax notices a short file, but not a changed byte.


class Checkpoints:
    """Keeps the two newest states of one stage."""

    def __init__(self, folder: Path, mesh: Mesh | None = None) -> None:
        self._folder, self._mesh = folder.resolve(), mesh  # Orbax takes only absolute paths.
        # Orbax's manager will not open a folder that has a damaged checkpoint in it.
        self._checkpointer = ocp.Checkpointer(ocp.StandardCheckpointHandler())
        for name in ("absl", "asyncio"):
            logging.getLogger(name).addFilter(_is_news)

    def save(self, state: LearnerState) -> None:
        """The oldest checkpoint goes only once the new one is whole."""
        path, arrays = self._folder / str(int(state.update)), _arrays(state)
        try:
            self._checkpointer.save(path, args=ocp.args.StandardSave(arrays | {_CHECKSUM: self._checksum(arrays)}))
        except (ValueError, OSError) as error:
            if code := _no_room(error):
                raise OSError(code, os.strerror(code), str(self._folder)) from error
            raise
        hosts.on_leader(self._prune)

    def restore(self, fresh: LearnerState) -> LearnerState:
        """The newest sound state, or else `fresh`, on the devices of `fresh`. Damaged ones are set aside."""
        for path in self._newest_first():
            if (arrays := self._read(path, _arrays(fresh))) is not None:
                return jax.tree.map_with_path(functools.partial(_leaf, arrays), fresh)
            hosts.on_leader(functools.partial(self._set_aside, path))
        return fresh

    def close(self) -> None:
        self._checkpointer.close()

    def _newest_first(self) -> list[Path]:
        whole = (path for path in self._folder.glob("*") if path.name.isdecimal())
        return sorted(whole, key=lambda path: -int(path.name))

    def _prune(self) -> None:
        for path in [*self._newest_first()[_KEPT:], *self._folder.glob("*.orbax-checkpoint-tmp*")]:
            shutil.rmtree(path)

    def _read(self, path: Path, like: dict[str, jax.Array]) -> dict[str, jax.Array] | None:
        try:
            arrays = self._checkpointer.restore(path, args=ocp.args.StandardRestore(like | {_CHECKSUM: 0}))
        except (MemoryError, PermissionError):
            raise
        except Exception:  # Orbax and TensorStore raise all sorts.
            arrays = None
        if hosts.largest(arrays is None)[0] or arrays is None:
            return None
        return arrays if arrays.pop(_CHECKSUM) == self._checksum(arrays) else None

    def _checksum(self, arrays: dict[str, Any]) -> int:
        leaves = jax.tree.leaves(sharding.to_host(arrays, self._mesh))
        return functools.reduce(lambda so_far, leaf: zlib.crc32(np.asarray(leaf).tobytes(), so_far), leaves, 0) >> 1

    def _set_aside(self, damaged: Path) -> None:
        aside = damaged.rename(Path(tempfile.mkdtemp(prefix="damaged-", dir=self._folder.parent)) / damaged.name)
        progress.note(f"Warning: the checkpoint {damaged} is damaged, and is now {aside}. Going on from before it.")


def _no_room(error: BaseException | None) -> int | None:
    """The number of the error, if the disk is full. TensorStore gives it only as text."""
    return next((code for code in NO_ROOM if os.strerror(code) in str(error)), None)


def _is_news(record: logging.LogRecord) -> bool:
    """On a full disk, Orbax logs a traceback for every array beside the error that it raises."""
    return not (record.exc_info and _no_room(record.exc_info[1]))


def _arrays(state: LearnerState) -> dict[str, jax.Array]:
    """Plain arrays by name, so that a checkpoint depends on no class. Orbax refuses empty ones."""
    leaves = [(path, leaf) for path, leaf in jax.tree.leaves_with_path(state) if leaf.size]
    return {_name(path): jax.random.key_data(leaf) if _is_key(leaf) else leaf for path, leaf in leaves}


def _leaf(arrays: dict[str, jax.Array], path: jax.tree_util.KeyPath, like: jax.Array) -> jax.Array:
    if not like.size:
        return like
    return jax.random.wrap_key_data(arrays[_name(path)]) if _is_key(like) else arrays[_name(path)]


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _is_key(leaf: jax.Array) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
