"""Coordinates processes that run one command on a shared folder. Only the first, the leader, writes plain files.

Each process reads or plays the demonstrations for itself, and writes its own shards of a checkpoint.
"""

import os
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jax._src.clusters import ClusterEnv
from jax.experimental import multihost_utils

from hrl_lang import compilation
from hrl_lang.errors import InputError

_WAIT = 300  # Seconds for the first host to come up, as in JAX.


def join(coordinator: str | None, processes: int | None, process: int | None) -> None:
    """Connects to the others. JAX reads what is None from Slurm, Open MPI, Kubernetes or a TPU's metadata."""
    compilation.tune_alone()
    # That service would swallow SIGTERM.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        # JAX would listen on every interface, and has no public way to ask which address it is going to find.
        coordinator = coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS")
        if not coordinator:
            coordinator, *_ = ClusterEnv.auto_detect_unset_distributed_params(
                None, processes, process, None, None, _WAIT
            )
        bind = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS") or coordinator
        jax.distributed.initialize(coordinator, processes, process, coordinator_bind_address=bind)
    except (ValueError, RuntimeError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(
            f"The hosts could not connect ({cause}); set --coordinator, --processes and --process."
        ) from None
    largest(0)  # The first exchange has a short deadline, so do it while the hosts are in step.


def leads() -> bool:
    return jax.process_index() == 0


def largest(*values: int) -> list[int]:
    """Waits for every host, and gives the maximum of each value over them."""
    if jax.process_count() == 1:
        return list(values)
    return np.max(multihost_utils.process_allgather(np.array(values, np.int32)), axis=0).tolist()


def on_leader(work: Callable[[], object]) -> bool:
    """Runs `work` on the leader while the others wait. Every host returns whether its result was true, or raises."""
    try:
        result = leads() and bool(work())
    except Exception:
        largest(False, True)
        raise
    agreed, failed = largest(result, False)
    if failed:
        raise InputError("The first process has stopped the run; its log says why.")
    return bool(agreed)


def write_once(path: Path, write: Callable[[], object]) -> None:
    on_leader(lambda: path.exists() or write())
