"""Settles what a call of `train` asks for, and refuses a bad one, before any file is written."""

import dataclasses
from pathlib import Path
from typing import Any

from hrl_lang import seeds
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import encoders_for
from hrl_lang.config import Config, Settings
from hrl_lang.demos import store
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs import BoxSpec, Environment, importing
from hrl_lang.envs.worlds import World, open_world
from hrl_lang.errors import InputError
from hrl_lang.training import data, reuse, settings
from hrl_lang.training.settings import Draft


@dataclasses.dataclass(frozen=True, eq=False)
class Request:
    config: Config
    world: World
    env: Environment | None  # The user's own, if any.
    demos: Demonstrations | None
    source: Agent | None  # The agent to fine-tune, or else the one whose low level is reused.
    fields: dict[str, Any]  # For the header, beside the config.
    overridden: frozenset[str]
    unused: frozenset[str]


def settle(
    run: Path,
    preset: str,
    overrides: Settings | None,
    demos: Path | Demonstrations | None,
    seed: int,
    init: str | None,
    env: Environment | str | None,
) -> Request:
    fields: dict[str, Any] = {"preset": preset, "seed": seeds.check(seed), "init": init, "demos": None}
    draft = Draft(preset, overrides)
    if preset == "finetune" and not init:
        raise InputError("The finetune preset needs a run to start from; add --init=DIR or --init=shipped.")
    env = None if env is None else importing.resolve(env)
    tuned = reuse.adopt_networks(draft, init, env) if init else None
    world = open_world(draft.config().env, env)
    draft.suggest({key: value for key, value in world.defaults.items() if not (tuned and ".network." in key)})

    if demos is not None:
        demos = demos if isinstance(demos, Demonstrations) else store.load(demos)
        fields["demos"], demos = data.describe(demos), demos.fitted(world)
        demos.check_trainable()
    _choose_agent(draft, world, demos)
    if tuned and tuned.config.agent != draft["agent"]:
        raise InputError(f"{init} is hierarchical, so fine-tuning it needs --demos with sentences.")
    frozen = reuse.adopt_low_level(draft, world, env, run)

    config, source = draft.config(), tuned or frozen
    circumstances = world.unused | _circumstances(config, world, demos)
    settings.check_used(config, draft.overrides, circumstances)
    _check_fit(config, world.make())
    fields |= world.identity() | ({"source_checksum": reuse.checksum(source.params)} if source else {})
    unused = frozenset(settings.unused(config, circumstances))
    return Request(config, world, env, demos, source, fields, frozenset(draft.overrides), unused)


def _choose_agent(draft: Draft, world: World, demos: Demonstrations | None) -> None:
    """Without sentences to learn from, the agent can only be flat."""
    if demos is None and not world.scripts:
        draft.impose({"agent": "flat", "flat.w_bc": 0.0}, "Training without --demos")
    elif demos is not None and not demos.has_sentences:
        if draft["agent"] != "flat" and draft["low.source"]:
            raise InputError("The Setter says nothing in these demonstrations; use a set that has sentences.")
        draft.impose({"agent": "flat", "flat.w_language": 0.0}, "A set without sentences")


def _circumstances(config: Config, world: World, demos: Demonstrations | None) -> dict[str, str]:
    """The settings that the world or the demonstrations leave without effect, and why."""
    of_scripts = ["demos.episodes", "demos.on_task_share", "demos.chains"]
    unused: dict[str, str] = {}
    if not world.scripts:
        without = [*of_scripts, "demos.rehearsal", "redistribution.by_hand"]
        unused |= dict.fromkeys(without, "this environment has no scripted players")
    elif demos is None:
        unused["demos.rehearsal"] = "there are no --demos to mix scripted episodes with"
    elif not config.demos.rehearsal:
        unused |= dict.fromkeys(of_scripts, "it only shapes scripted demonstrations, and --demos takes their place")
    if isinstance(world.make().action_spec, BoxSpec):
        unused |= {f"{role}.network.autoregressive_motor": "the actions are continuous" for role in config.roles}
    return unused


def _check_fit(config: Config, env: Environment) -> None:
    fitting = encoders_for(env.observation_spec)
    for role in config.roles:
        if (encoder := config.stage(role).network.encoder) not in fitting:
            cure = f"add --config.{role}.network.encoder={fitting[0]}"
            raise InputError(f"Encoder {encoder} cannot read this observation; {cure}.")
    if "low" in config.roles and not env.subgoal_sentences:
        needs = {"turn.until_reached": config.turn.until_reached, "low.w_rl": config.low.w_rl}
        if key := next(filter(needs.get, needs), None):
            raise InputError(f"{key} needs an environment with `subgoal_sentences` and `subgoals_reached`; drop it.")
