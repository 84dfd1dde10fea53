"""Environments: the protocol, its wrappers, the key and gate tasks, and the rooms."""

from collections.abc import Sequence
from typing import Any, Literal, overload

from hrl_lang.envs import rooms
from hrl_lang.envs.conformance import check
from hrl_lang.envs.keygate import chain
from hrl_lang.envs.keygate import env as keygate_env
from hrl_lang.envs.keygate.levels import CHAIN, TASKS
from hrl_lang.envs.mission import encode_mission
from hrl_lang.envs.protocol import ActionSpec, BoxSpec, Environment, Outcome, TimeStep
from hrl_lang.envs.wrappers import AutoReset, TimeLimit
from hrl_lang.errors import InputError

__all__ = [
    "TASKS",
    "ActionSpec",
    "AutoReset",
    "BoxSpec",
    "Environment",
    "Outcome",
    "TimeLimit",
    "TimeStep",
    "check",
    "encode_mission",
    "make",
    "rooms",
]


@overload
def make(  # type: ignore[overload-overlap]
    task: Literal["FourRooms", "EightRooms"], *, repaired: bool = ..., slip: float = ...
) -> rooms.Rooms: ...
@overload
def make(
    task: str | Sequence[str],
    observation: str = ...,
    height: int = ...,
    width: int = ...,
    time_limit: int = ...,
    stages: int = ...,
) -> keygate_env.KeyGate: ...
def make(task: str | Sequence[str], *arguments: Any, **options: Any) -> Environment:
    """Builds an environment by name.

    One or several of `TASKS` take `observation`, `height`, `width` and `time_limit`, and "KeyChain" also takes
    `stages`. One of `rooms.TASKS` takes `repaired` and `slip`.
    """
    names = [task] if isinstance(task, str) else list(task)
    if names == [CHAIN]:
        return chain.make(*arguments, **options)
    if CHAIN in names or "stages" in options:
        raise InputError(f"Only {CHAIN} has stages, and it cannot be mixed with other tasks; give it alone.")
    if not (isinstance(task, str) and "room" in task.lower()):  # Loosely, so that a misspelling gets the right hint.
        return keygate_env.make(task, *arguments, **options)
    if arguments or options.keys() - {"repaired", "slip"}:
        raise InputError(f"{task} takes only repaired and slip, by name; other options are for {', '.join(TASKS)}.")
    return rooms.make(task, **options)
