"""Hierarchical reinforcement learning with natural-language sub-goals."""

import importlib
from typing import TYPE_CHECKING, Any

from hrl_lang.errors import InputError

if TYPE_CHECKING:
    from hrl_lang import envs
    from hrl_lang.agents.agent import load

__all__ = ["InputError", "envs", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `hrl-lang --help` does not wait for JAX.
    if name == "envs":
        return importlib.import_module("hrl_lang.envs")
    if name == "load":
        return importlib.import_module("hrl_lang.agents.agent").load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
