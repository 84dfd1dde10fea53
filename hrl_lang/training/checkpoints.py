"""Orbax checkpoints of a learner's whole state."""

from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

from hrl_lang.errors import InputError
from hrl_lang.training.learner import LearnerState


class Checkpoints:
    """Keeps the two newest states of one stage."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()  # Orbax takes only absolute paths.
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(self._folder, options=options)

    def save(self, state: LearnerState) -> None:
        if not self._manager.save(int(state.update), args=ocp.args.StandardSave(_arrays(state)), force=True):
            raise RuntimeError(f"Orbax did not save update {int(state.update)} in {self._folder}.")

    def restore(self, fresh: LearnerState) -> LearnerState:
        """The newest state, or `fresh` if there is none."""
        update = self._manager.latest_step()
        if update is None:
            return fresh
        try:
            arrays = self._manager.restore(update, args=ocp.args.StandardRestore(_arrays(fresh)))
        except Exception as error:  # Orbax and TensorStore raise all sorts.
            raise InputError(
                f"The checkpoint {self._folder / str(update)} is damaged; delete it to resume from the one before."
            ) from error

        def leaf(path: jax.tree_util.KeyPath, like: jax.Array) -> jax.Array:
            array = jax.numpy.array(arrays[_name(path)])
            return jax.random.wrap_key_data(array) if _is_key(like) else array

        return jax.tree.map_with_path(leaf, fresh)

    def close(self) -> None:
        self._manager.close()


def _arrays(state: LearnerState) -> dict[str, np.ndarray]:
    """Plain arrays by name, so that a checkpoint depends on no class and no device."""
    leaves = jax.tree.leaves_with_path(state)
    return {_name(path): np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf) for path, leaf in leaves}


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _is_key(leaf: jax.Array) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
