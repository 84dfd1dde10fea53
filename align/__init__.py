"""Align-RUDDER: sub-goals and per-step rewards from a few successful episodes.

model = align.fit([["key", "door", "gold"], ["key", "map", "door", "gold"]])
model.subgoals()
model.redistribute(["map", "key", "door"], episode_return=0)
"""

import lazy_loader

# The names in `__init__.pyi` are imported on first use, so that `align-rudder --help` does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
