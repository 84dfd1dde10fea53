"""The `Episode` type, which all readers return."""

import dataclasses
from collections.abc import Hashable

import numpy as np
from jaxtyping import Float


@dataclasses.dataclass(frozen=True)
class Episode:
    """An episode of a file: its events, or, from an `.npz` file, its states and the names of their columns."""

    name: str | int
    events: list[Hashable]
    episode_return: float = 1.0
    states: Float[np.ndarray, "T features"] | None = dataclasses.field(default=None, compare=False, repr=False)
    features: tuple[str, ...] = ()
