"""Hierarchical reinforcement learning with natural-language sub-goals."""

import lazy_loader

# The names are listed in __init__.pyi, and imported on first use, so that `hrl-lang --help` does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
