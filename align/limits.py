"""The sizes that `align` takes, checked before any long work starts."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from align.errors import InputError

MAX_DEMONSTRATIONS = 5_000
MAX_EPISODE_EVENTS = 50_000
MAX_DISTINCT_EVENTS = 10_000
MAX_TOTAL_EVENTS = 500_000
MAX_LOG_EVENTS = 5_000_000  # Fitting a plan needs no alignment, so its limit is higher.
BYTES_PER_LOG_EVENT = 250


def check_size(lengths: Sequence[int], distinct: int) -> None:
    """Refuses demonstrations beyond the limits."""
    for size, limit, what, cure in [
        (len(lengths), MAX_DEMONSTRATIONS, "demonstrations", "fit on a sample; a few good ones are enough"),
        (max(lengths), MAX_EPISODE_EVENTS, "events in one demonstration", "collapse repeats or drop routine events"),
        (distinct, MAX_DISTINCT_EVENTS, "distinct events", "strip ids and times from their names, or cluster them"),
        (sum(lengths), MAX_TOTAL_EVENTS, "events in all", "fit on fewer demonstrations, or collapse repeats"),
    ]:
        _check(size, limit, what, cure)


def check_log_size(lengths: Sequence[int]) -> None:
    """Refuses episodes beyond the limits of a plan."""
    _check(max(lengths), MAX_EPISODE_EVENTS, "events in one episode", "collapse repeats or drop routine events")
    _check(sum(lengths), MAX_LOG_EVENTS, "events in all", "fit on a sample of the episodes")
    check_memory(BYTES_PER_LOG_EVENT * sum(lengths), "finding the plan")


def _check(size: int, limit: int, what: str, cure: str) -> None:
    if size > limit:
        raise InputError(f"{size:,} {what} is over the limit of {limit:,}; {cure}")


def check_memory(needed: float, purpose: str, cure: str = "use fewer or shorter episodes, or fewer events") -> None:
    """Refuses work that needs more bytes than the machine has."""
    if needed > (memory := machine_memory()):
        raise InputError(f"{purpose} needs about {needed / 1e9:.1f} GB of memory, of {memory / 1e9:.1f} GB; {cure}")


def machine_memory() -> float:
    """The least of the machine's memory, its container's and the process's limit, as far as they can be read."""
    limits = [float("inf")]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes":
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    with contextlib.suppress(ImportError):
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)
