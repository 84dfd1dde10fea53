"""The baseline for a run with RL: the same networks, demonstrations and seed, with cloning alone."""

import dataclasses
import itertools
from pathlib import Path

from hrl_lang.agents.agent import PERCEPTION, Agent
from hrl_lang.config import Config, OffPolicyConfig, config_of
from hrl_lang.training import folder
from hrl_lang.training.request import Request


def baseline_of(request: Request) -> Request | None:
    """Returns None if the run has no RL to leave out, has nothing to clone, or starts from trained weights."""
    if request.fields["init"] or not (changes := _without_rl(request.config)):
        return None
    return dataclasses.replace(request, config=config_of(request.config.values | changes))


def share_weights(trained: Agent, run: Path, baseline: Agent) -> None:
    """Copies into the baseline's folder `run` the trained networks that the baseline would train identically."""
    is_same = {role: trained.config.stage(role) == baseline.config.stage(role) for role in trained.config.roles}
    for name in trained.params.keys() & {PERCEPTION, *itertools.takewhile(is_same.get, trained.config.roles)}:
        folder.write_weights(folder.params_path(run, name), trained.params[name])


def _without_rl(config: Config) -> dict[str, float]:
    if isinstance(config, OffPolicyConfig):
        cloning = config.low.cloning_updates
        return {"low.updates": cloning} if 0 < cloning < config.low.updates else {}
    stages = {role: config.stage(role) for role in config.roles if role not in config.optional_roles}
    if not all(stage.w_bc for stage in stages.values()):
        return {}
    changes = {f"{role}.w_rl": 0.0 for role, stage in stages.items() if stage.first_rl_update < stage.updates}
    return changes and changes | {f"{role}.updates": 0 for role in config.optional_roles}
