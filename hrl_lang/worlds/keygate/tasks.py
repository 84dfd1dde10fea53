"""Builds the key and gate tasks by name."""

from collections.abc import Sequence
from typing import Any

from hrl_lang.errors import InputError
from hrl_lang.worlds.keygate import chain, env
from hrl_lang.worlds.keygate.options import CHAIN


def make(task: str | Sequence[str], *arguments: Any, **options: Any) -> env.KeyGate:
    names = [task] if isinstance(task, str) else list(task)
    if names == [CHAIN]:
        return chain.make(*arguments, **options)
    if CHAIN in names or "stages" in options:
        raise InputError(f"Only {CHAIN} has stages, and it cannot be mixed with other tasks; give it alone.")
    return env.make(task, *arguments, **options)
