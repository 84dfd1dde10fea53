"""Step 1: events from states, for episodes that do not come with their own."""

import lazy_loader

# The names in `__init__.pyi` are imported on first use, so that reading a log does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
