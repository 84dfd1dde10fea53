"""Progress bars on standard error."""

import numpy as np
from tqdm import tqdm

from align.plumbing.checks import check_type

QUIET_SECONDS = 2


def progress_bar(name: str, total: int, enabled: bool) -> tqdm:
    """A bar that appears only if the work takes a while."""
    check_type("progress", enabled, bool | np.bool_, "True or False")
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    return tqdm(desc=name, total=total, disable=not enabled, delay=QUIET_SECONDS, mininterval=1, bar_format=layout)
