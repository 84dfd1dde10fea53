"""Environments: the protocol, its wrappers, and the registered tasks."""

from hrl_lang.envs import rooms
from hrl_lang.envs.conformance import check
from hrl_lang.envs.interface import Briefing, Controls, Key
from hrl_lang.envs.mission import encode_mission
from hrl_lang.envs.protocol import ActionSpec, BoxSpec, Environment, Outcome, TimeStep
from hrl_lang.envs.registry import TASKS, make
from hrl_lang.envs.wrappers import AutoReset, TimeLimit

__all__ = [
    "TASKS",
    "ActionSpec",
    "AutoReset",
    "BoxSpec",
    "Briefing",
    "Controls",
    "Environment",
    "Key",
    "Outcome",
    "TimeLimit",
    "TimeStep",
    "check",
    "encode_mission",
    "make",
    "rooms",
]
