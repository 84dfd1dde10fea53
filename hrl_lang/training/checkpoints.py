"""Orbax checkpoints of a learner's whole state. Each host writes its own shards, and any devices can read them."""

import errno
import functools
import logging
import os
import shutil
import tempfile
import zlib
from pathlib import Path
from typing import Any, TypeVar

import flax.traverse_util
import jax
import lazy_loader
import numpy as np
from jax.sharding import Mesh

from hrl_lang import files, migrations, progress, sharding
from hrl_lang.agents.network import Params
from hrl_lang.errors import NO_ROOM
from hrl_lang.training import hosts

ocp = lazy_loader.load("orbax.checkpoint", suppress_warning=True)  # It is slow to import.

State = TypeVar("State", bound=Any)  # A pytree with `update`.
_KEPT = 2
_CHECKSUM = "checksum"  # Orbax notices a short file, but not a changed byte.


class Checkpoints:
    """Keeps the two newest states of one stage."""

    def __init__(self, folder: Path, mesh: Mesh | None = None) -> None:
        self._folder, self._mesh = folder.resolve(), mesh  # Orbax takes only absolute paths.
        # Orbax's manager will not open a folder that has a damaged checkpoint in it.
        self._checkpointer = ocp.Checkpointer(ocp.StandardCheckpointHandler())
        for name in ("absl", "asyncio"):
            logging.getLogger(name).addFilter(_should_log)

    def save(self, state: State) -> None:
        """Saves `state`. The oldest checkpoint is deleted only once the new one is complete."""
        path, arrays = self._folder / str(int(state.update)), _arrays(state)
        hosts.on_leader(functools.partial(files.make_folder, self._folder))  # Orbax would recreate a moved run.
        try:
            self._checkpointer.save(path, args=ocp.args.StandardSave(arrays | {_CHECKSUM: self._checksum(arrays)}))
        except (ValueError, OSError) as error:
            if code := _no_room(error):
                raise OSError(code, os.strerror(code), str(self._folder)) from error
            raise
        hosts.on_leader(self._prune)

    def restore(self, fresh: State) -> State:
        """Returns the newest intact state, or else `fresh`, on the devices of `fresh`. Moves damaged ones aside."""
        for path in _newest_first(self._folder):
            if (arrays := self._read(path, _arrays(fresh))) is not None:
                return jax.tree.map_with_path(functools.partial(_leaf, arrays), fresh)
            hosts.on_leader(functools.partial(self._set_aside, path))
        return fresh

    def close(self) -> None:
        self._checkpointer.close()

    def _prune(self) -> None:
        for path in [*_newest_first(self._folder)[_KEPT:], *self._folder.glob("*.orbax-checkpoint-tmp*")]:
            shutil.rmtree(path)

    def _read(self, path: Path, wanted: dict[str, jax.Array]) -> dict[str, jax.Array] | None:
        """Returns the `wanted` arrays that the checkpoint has, or None if it is damaged. All arrays are checksummed."""
        try:
            stored = dict(self._checkpointer.metadata(path).item_metadata.tree)
            shapes = ({name: tuple(leaf.shape) for name, leaf in tree.items()} for tree in (stored, wanted))
            taken = migrations.restorable(*shapes)
            like: dict[str, Any] = {name: np.zeros(leaf.shape, leaf.dtype) for name, leaf in stored.items()}
            like |= {name: wanted[name] for name in taken} | {_CHECKSUM: 0}
            arrays = self._checkpointer.restore(path, args=ocp.args.StandardRestore(like))
        except Exception as error:  # Orbax and TensorStore raise many types of exception.
            if not _is_damage(error):
                raise
            arrays = None
        if hosts.largest(arrays is None)[0] or arrays is None:
            return None
        return {name: arrays[name] for name in taken} if arrays.pop(_CHECKSUM) == self._checksum(arrays) else None

    def _checksum(self, arrays: dict[str, Any]) -> int:
        return _checksum(sharding.to_host(arrays, self._mesh))

    def _set_aside(self, damaged: Path) -> None:
        aside = damaged.rename(Path(tempfile.mkdtemp(prefix="damaged-", dir=self._folder.parent)) / damaged.name)
        progress.note(
            f"Warning: the checkpoint {damaged} is damaged, and is now {aside}. Resuming from the previous one."
        )


def latest_params(folder: Path) -> tuple[int, Params] | None:
    """Returns the update and the weights of the newest intact checkpoint. It only reads, so the run may be active."""
    alone = ocp.options.MultiprocessingOptions(active_processes={jax.process_index()})  # The others may not be reading.
    with ocp.Checkpointer(ocp.PyTreeCheckpointHandler(), multiprocessing_options=alone) as checkpointer:
        for path in _newest_first(folder.resolve()):
            try:
                names = checkpointer.metadata(path).item_metadata.tree
                on_host = {name: ocp.RestoreArgs(restore_type=np.ndarray) for name in names}
                arrays = checkpointer.restore(path, restore_args=on_host)
            except Exception as error:
                if not _is_damage(error):
                    raise
                continue
            if arrays.pop(_CHECKSUM, None) == _checksum(arrays):
                state = flax.traverse_util.unflatten_dict(arrays, sep=".")
                return int(path.name), jax.device_put(state["params"])
    return None


def _newest_first(folder: Path) -> list[Path]:
    return sorted((path for path in folder.glob("*") if path.name.isdecimal()), key=lambda path: -int(path.name))


def _checksum(arrays: dict[str, Any]) -> int:
    leaves = jax.tree.leaves(arrays)
    return functools.reduce(lambda so_far, leaf: zlib.crc32(np.asarray(leaf).tobytes(), so_far), leaves, 0) >> 1


def _is_damage(error: BaseException | None) -> bool:
    """False where the machine, and not the file, is at fault. Orbax wraps errors, and TensorStore gives only text."""
    if error is None:
        return True
    of_the_machine = (MemoryError, PermissionError, jax.errors.JaxRuntimeError)
    signs = ("RESOURCE_EXHAUSTED", "PERMISSION_DENIED", *map(os.strerror, (errno.ENOMEM, errno.EMFILE, errno.EIO)))
    if isinstance(error, of_the_machine) or any(sign in str(error) for sign in signs):
        return False
    return _is_damage(error.__cause__ or error.__context__)


def _no_room(error: BaseException | None) -> int | None:
    """Returns the errno if the disk is full. TensorStore gives it only as text."""
    return next((code for code in NO_ROOM if os.strerror(code) in str(error)), None)


def _should_log(record: logging.LogRecord) -> bool:
    """Drops the traceback that Orbax logs for every array on a full disk, since it also raises the error."""
    return not (record.exc_info and _no_room(record.exc_info[1]))


def _arrays(state: Any) -> dict[str, jax.Array]:
    """Plain arrays by name, so that a checkpoint depends on no class. Orbax refuses empty ones."""
    leaves = [(path, leaf) for path, leaf in jax.tree.leaves_with_path(state) if leaf.size]
    return {_name(path): jax.random.key_data(leaf) if _is_key(leaf) else leaf for path, leaf in leaves}


def _leaf(arrays: dict[str, jax.Array], path: jax.tree_util.KeyPath, like: jax.Array) -> jax.Array:
    if not like.size or _name(path) not in arrays:
        return like
    return jax.random.wrap_key_data(arrays[_name(path)]) if _is_key(like) else arrays[_name(path)]


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".").removeprefix("learner.")


def _is_key(leaf: jax.Array) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
