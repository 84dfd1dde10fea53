"""Hierarchical reinforcement learning with natural-language sub-goals."""

import importlib
from typing import TYPE_CHECKING, Any

from hrl_lang.errors import InputError

if TYPE_CHECKING:
    from hrl_lang import envs
    from hrl_lang.agents.agent import load
    from hrl_lang.api import command, evaluate, play, train
    from hrl_lang.demos.foreign import Demonstration, save_demos

__all__ = ["Demonstration", "InputError", "command", "envs", "evaluate", "load", "play", "save_demos", "train"]

# Imported on first use, so that `hrl-lang --help` does not wait for JAX.
_HOMES = {"load": "agents.agent"} | dict.fromkeys(["Demonstration", "save_demos"], "demos.foreign")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "envs":
        return importlib.import_module("hrl_lang.envs")
    return getattr(importlib.import_module(f"hrl_lang.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
