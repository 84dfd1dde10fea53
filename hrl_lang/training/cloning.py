"""The baseline for a run with RL: the same networks, demonstrations and seed, with cloning alone."""

import dataclasses
from pathlib import Path

from hrl_lang.agents.agent import Agent
from hrl_lang.config import Config, OffPolicyConfig, config_of
from hrl_lang.training import folder
from hrl_lang.training.request import Request


def baseline_of(request: Request) -> Request | None:
    """Returns the request without RL, or None if it has no RL to leave out or nothing to clone."""
    if not (changes := _without_rl(request.config)):
        return None
    return dataclasses.replace(request, config=config_of(request.config.values | changes))


def share_weights(trained: Agent, run: Path, baseline: Agent) -> None:
    """Copies into the baseline's folder `run` the trained networks that the baseline would train identically."""
    for name, params in trained.params.items():
        if name in trained.config.roles and trained.config.stage(name) != baseline.config.stage(name):
            break
        folder.write_weights(folder.params_path(run, name), params)


def _without_rl(config: Config) -> dict[str, float]:
    if isinstance(config, OffPolicyConfig):
        cloning = config.low.cloning_updates
        return {"low.updates": cloning} if 0 < cloning < config.low.updates else {}
    stages = {role: config.stage(role) for role in config.roles if role not in config.optional_roles}
    if not all(stage.w_bc for stage in stages.values()):
        return {}
    changes = {f"{role}.w_rl": 0.0 for role, stage in stages.items() if stage.first_rl_update < stage.updates}
    return changes and changes | {f"{role}.updates": 0 for role in config.optional_roles}
