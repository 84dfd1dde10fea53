"""Align-RUDDER: sub-goals and per-step rewards from a few successful episodes.

model = align.fit([["key", "door", "gold"], ["key", "map", "door", "gold"]])
model.subgoals()
model.redistribute(["map", "key", "door"], episode_return=0)
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from align import events, plots, rudder
    from align.dp.prefix import prefix_scores
    from align.errors import InputError, InputWarning
    from align.fitting import align_sequences, analyze, fit
    from align.io.episode import Episode
    from align.io.reading import read
    from align.io.stored import load
    from align.model import Model
    from align.profile import Strategy
    from align.scoring import Gaps, Matrix

__all__ = [
    "Episode",
    "Gaps",
    "InputError",
    "InputWarning",
    "Matrix",
    "Model",
    "Strategy",
    "align_sequences",
    "analyze",
    "events",
    "fit",
    "load",
    "plots",
    "prefix_scores",
    "read",
    "rudder",
]

# Names are imported on first use, so that `align-rudder --help` does not wait for JAX.
_HOMES = {
    "dp.prefix": ["prefix_scores"],
    "errors": ["InputError", "InputWarning"],
    "fitting": ["align_sequences", "analyze", "fit"],
    "io.episode": ["Episode"],
    "io.reading": ["read"],
    "io.stored": ["load"],
    "model": ["Model"],
    "profile": ["Strategy"],
    "scoring": ["Gaps", "Matrix"],
}


def __getattr__(name: str) -> Any:
    if name in ("events", "plots", "rudder"):
        return importlib.import_module(f"align.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"align.{home}"), name)
    raise AttributeError(f"module 'align' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
