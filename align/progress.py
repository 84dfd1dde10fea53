"""Progress bars on standard error."""

from tqdm import tqdm

QUIET_SECONDS = 2


def progress_bar(name: str, total: int, enabled: bool) -> tqdm:
    """A bar that appears only if the work takes a while."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    return tqdm(desc=name, total=total, disable=not enabled, delay=QUIET_SECONDS, mininterval=1, bar_format=layout)
