"""Environments: the protocol, its wrappers, and the key and gate tasks."""

from hrl_lang.envs.keygate.env import make
from hrl_lang.envs.keygate.levels import TASKS
from hrl_lang.envs.protocol import ActionSpec, Environment, Outcome, TimeStep
from hrl_lang.envs.wrappers import AutoReset

__all__ = ["TASKS", "ActionSpec", "AutoReset", "Environment", "Outcome", "TimeStep", "make"]
