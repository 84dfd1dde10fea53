"""Means over seeds, with their intervals."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import stats


class Estimate(NamedTuple):
    """A mean with its 95% Student's t interval, which is a point where there is one seed."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float], most: float = 1) -> "Estimate":
        sample = np.array(list(values), float)
        half = stats.t.ppf(0.975, len(sample) - 1) * stats.sem(sample) if len(sample) > 1 else 0
        return cls(sample.mean(), max(0, sample.mean() - half), min(most, sample.mean() + half))

    def shown(self) -> str:
        return f"{self.mean:.2f} ({self.low:.2f} to {self.high:.2f})"
