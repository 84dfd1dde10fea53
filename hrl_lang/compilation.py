"""Makes compiling quicker, and rarer, through variables that JAX reads on import. The user's values have priority.

Only commands call these functions, because a library must not change its host's settings.
"""

import contextlib
import importlib.metadata
import importlib.util
import os
import re
import time
import warnings
from pathlib import Path
from typing import Any

_FEWER_PASSES = "--xla_llvm_disable_expensive_passes=true"
_OLD_EMITTERS, _LAST_WITH_OLD_EMITTERS = "--xla_cpu_use_fusion_emitters=false", "0.10."  # An unknown flag is fatal.
_ACCELERATOR_MODULES = "jax_plugins", "libtpu"  # Where JAX itself looks for them.
_CACHE_SECONDS = 30 * 24 * 3600  # JAX's own limit on the size stops all writing once an entry lacks its time stamp.


def _has_accelerator() -> bool:
    return any(map(importlib.util.find_spec, _ACCELERATOR_MODULES))


# `compiler_options` for a program that runs once. On a CPU they more than halve the time to compile it.
RUN_ONCE = {} if _has_accelerator() else {"xla_backend_optimization_level": 0}


def speed_up(optimise: bool = True) -> None:
    """Saves up to a third of the time to compile for a CPU. Updates get a little slower, and rendering far slower.

    Without `optimise` it saves more, and all compiled code is slower.
    """
    if not _has_accelerator():
        emitters = [_OLD_EMITTERS] if importlib.metadata.version("jaxlib").startswith(_LAST_WITH_OLD_EMITTERS) else []
        _add_flags(_FEWER_PASSES, *emitters, f"--xla_backend_optimization_level={2 if optimise else 0}")


def tune_alone() -> None:
    """Makes each host autotune its own GPU kernels.

    Hosts that share the tuning wait for each other, so all must compile the same programs. Ours do not, since only the
    first writes the cache and evaluates.
    """
    _add_flags("--xla_gpu_shard_autotuning=false")


def _add_flags(*flags: str) -> None:
    given = os.environ.get("XLA_FLAGS", "")
    missing = [flag for flag in flags if flag.partition("=")[0] not in given]
    os.environ["XLA_FLAGS"] = " ".join([*missing, given]).strip()


def use_cache() -> None:
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")  # Even the smallest program loads sooner.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        # Without a home to write to, there is simply no cache.
        with contextlib.suppress(OSError, RuntimeError):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder := _private_cache())
            _drop_entries_that_fail(folder)


def _drop_entries_that_fail(folder: Path) -> None:
    """Deletes cache entries that fail. JAX never rewrites one, so an entry cut short by a full disk would stay."""
    show_others = warnings.showwarning

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        if failed := re.match(r"Error \w+ persistent compilation cache entry for '([\w.-]+)'", str(message)):
            for entry in folder.glob(f"{failed[1]}-*cache"):
                entry.unlink(missing_ok=True)
        else:
            show_others(message, *where, **more)

    warnings.showwarning = show


def _private_cache() -> Path:
    """Returns the cache folder. Its entries run as machine code, so it is refused if others can write there."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hrl-lang"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise PermissionError(folder)
    for entry in folder.glob("*-cache"):
        if time.time() - (status := entry.stat()).st_mtime > _CACHE_SECONDS or not status.st_size:
            entry.unlink(missing_ok=True)
    return folder
