"""Makes compiling quicker, and rarer, through variables that JAX reads when it is imported. The user's own win.

Only commands call this: a library has no business changing its host's settings.
"""

import contextlib
import importlib.metadata
import os
import re
import time
import warnings
from pathlib import Path
from typing import Any

# An unknown flag is fatal, so they are tied to a version.
_CPU_FLAGS_VERSION = "0.10."
_CPU_FLAGS = (
    "--xla_cpu_use_fusion_emitters=false",
    "--xla_cpu_parallel_codegen_split_count=1",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_backend_optimization_level=2",
)
_ACCELERATOR_PACKAGES = ("jax-cuda12-plugin", "jax-cuda13-plugin", "jax-rocm7-plugin", "libtpu")
_CACHE_SECONDS = 30 * 24 * 3600


def speed_up() -> None:
    """Saves a third or more of the time to compile for a CPU. Learning is as fast, but the camera is far slower."""
    if _version("jaxlib").startswith(_CPU_FLAGS_VERSION) and not any(map(_version, _ACCELERATOR_PACKAGES)):
        given = os.environ.get("XLA_FLAGS", "")
        unset = [flag for flag in _CPU_FLAGS if flag.partition("=")[0] not in given]
        os.environ["XLA_FLAGS"] = " ".join([*unset, given]).strip()


def use_cache() -> None:
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        # Without a home to write to, there is simply no cache.
        with contextlib.suppress(OSError, RuntimeError):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder := _private_cache())
            _drop_entries_that_fail(folder)


def _drop_entries_that_fail(folder: Path) -> None:
    """JAX writes an entry in place and never again, so one that a full disk cut short would fail for ever."""
    show_others = warnings.showwarning

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        if failed := re.match(r"Error \w+ persistent compilation cache entry for '([\w.-]+)'", str(message)):
            for entry in folder.glob(f"{failed[1]}-*cache"):
                entry.unlink(missing_ok=True)
        else:
            show_others(message, *where, **more)

    warnings.showwarning = show


def _private_cache() -> Path:
    """What the cache holds is run as machine code, so nobody else may be able to write there."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hrl-lang"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise PermissionError(folder)
    for entry in folder.glob("*-cache"):
        if time.time() - (status := entry.stat()).st_mtime > _CACHE_SECONDS or not status.st_size:
            entry.unlink(missing_ok=True)
    return folder


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return ""
