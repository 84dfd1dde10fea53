"""Environments: the protocol, its wrappers, and the registered tasks."""

import lazy_loader

# The names are listed in __init__.pyi, and imported on first use, so that reading the registry does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
