"""Settles what a call of `train` asks for, and refuses a bad one, before any file is written."""

import dataclasses
import zlib
from pathlib import Path
from typing import Any

import jax

from hrl_lang import progress, seeds, trees
from hrl_lang.agents import generic, inputs
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.guide import Guide
from hrl_lang.agents.network import encoders_for
from hrl_lang.agents.perceiver import PATCH
from hrl_lang.config import Config, Settings
from hrl_lang.demos import curation, store
from hrl_lang.demos.store import Demonstrations
from hrl_lang.envs import BoxSpec, Environment, importing, observations
from hrl_lang.envs.worlds import World, open_world
from hrl_lang.errors import InputError
from hrl_lang.subgoals import planning
from hrl_lang.training import data, folder, presets, reuse, settings
from hrl_lang.training.settings import Draft


@dataclasses.dataclass(frozen=True, eq=False)
class Request:
    config: Config
    world: World
    env: Environment | None  # The user's own, if any.
    demos: Demonstrations | None
    source: Agent | None  # The agent to fine-tune, or else the one whose low level is reused.
    guide: Guide | None
    fields: dict[str, Any]  # For the header, beside the config.
    overridden: frozenset[str]
    unused: frozenset[str]


def settle(
    run: Path,
    preset: str | None,
    overrides: Settings | None,
    demos: Path | Demonstrations | None,
    seed: int,
    init: str | None,
    env: Environment | str | None,
    found: Guide | None = None,
) -> Request:
    """Without a `preset`, wordless demonstrations that show a plan get `subgoals`. `found` is then that plan."""
    may_choose = preset is None and not init
    preset = _default_preset(run, init, env) if preset is None else preset
    fields: dict[str, Any] = {"preset": preset, "seed": seeds.check(seed), "init": init, "demos": None}
    draft = Draft(preset, overrides)
    if preset == "finetune" and not init:
        raise InputError("The finetune preset needs a run to start from; add --init=DIR or --init=shipped.")
    env = None if env is None else importing.resolve(env)
    tuned = reuse.adopt_networks(draft, init, env) if init else None
    world = open_world(draft.config().env, env)
    draft.suggest({key: value for key, value in world.defaults.items() if not (tuned and ".network." in key)})

    if demos is not None:
        given = demos if isinstance(demos, Demonstrations) else store.load(demos)
        fields["demos"], demos = data.describe(given), given.fitted(world)
        if may_choose and preset == "custom" and (found := _plan_called_for(run, draft, world, demos)):
            return settle(run, "subgoals", overrides, given, seed, init, env, found)
        if draft["demos.hold_out"]:
            demos.check_trainable()
    _choose_agent(draft, world, demos)
    if tuned and tuned.config.agent != draft["agent"]:
        raise InputError(f"{init} is hierarchical, so fine-tuning it needs --demos with sentences.")
    frozen = reuse.adopt_low_level(draft, world, env, run)
    source = tuned or frozen
    guide = _adopt_plan(draft, world, demos, source, found)

    config = draft.config()
    fields |= _fitted_inputs(config, world, demos, source)
    if guide:  # The environment's checksum does not cover the code of its `event_features`.
        fields["plan_checksum"] = zlib.crc32(repr((guide.counters, guide.plan.steps, guide.plan.edges)).encode())
    circumstances = world.unused | _circumstances(config, world, demos)
    settings.check_used(config, draft.overrides, circumstances)
    _check_perception(config, world, demos)
    _check_fit(config, (world.make().event_observer if config.perception.updates else world.make()))
    fields |= world.identity() | ({"source_checksum": reuse.checksum(source.params)} if source else {})
    unused = frozenset(settings.unused(config, circumstances))
    return Request(config, world, env, demos, source, guide, fields, frozenset(draft.overrides), unused)


def _default_preset(run: Path, init: str | None, env: object) -> str:
    has_plan = init and folder.read_header(reuse.path_of(init)).config.agent == "subgoals"
    return "subgoals" if has_plan else presets.default(init, env)


def _plan_called_for(run: Path, draft: Draft, world: World, demos: Demonstrations) -> Guide | None:
    """A run keeps the preset that it began with, and settings of a flat agent ask for one."""
    if (run / folder.HEADER).exists():
        return planning.find(demos, world.make()) if folder.read_header(run).fields["preset"] == "subgoals" else None
    if demos.has_sentences or any(key.startswith(("agent", "flat.", "redistribution.")) for key in draft.overrides):
        return None
    try:
        return planning.find(demos, world.make())
    except planning.NoPlan as error:
        progress.note(f"The agent will be flat, since {error.cause}. For one with sub-goals, {error.cure}.")
        return None


def _adopt_plan(
    draft: Draft, world: World, demos: Demonstrations | None, source: Agent | None, found: Guide | None
) -> Guide | None:
    """Finds the plan of an agent that is to have one, and takes into `draft` the horizons that suit it."""
    if source and bool(source.guide) != (draft["agent"] == "subgoals"):
        has, cure = ("a", "use") if source.guide else ("no", "drop")
        raise InputError(f"The run to start from has {has} plan; {cure} --preset=subgoals.")
    if draft["agent"] != "subgoals":
        return None
    assert demos is not None
    guide = source.guide if source and source.guide else found or planning.find(demos, world.make())
    if not source:
        draft.suggest(planning.suggested_settings(planning.hindsight(demos, world.make(), guide)))
    return guide


def _fitted_inputs(config: Config, world: World, demos: Demonstrations | None, source: Agent | None) -> dict[str, Any]:
    """For the header. Trained weights keep the inputs that they were trained on."""
    if source and source.inputs:
        return {"inputs": inputs.to_json(source.inputs)}
    if not any(config.stage(role).network.fitted_inputs for role in config.roles):
        return {}
    if demos is None:
        raise InputError("network.fitted_inputs needs --demos to fit them to; give some, or choose another preset.")
    some = curation.select(demos, range(min(len(demos.episodes), planning.MOST_DEMOS)))
    seen = observations.named(planning.observed(some, world.make()))
    return {"inputs": inputs.to_json(inputs.fit(seen, generic.is_picture))}


def _choose_agent(draft: Draft, world: World, demos: Demonstrations | None) -> None:
    """With neither sentences nor a plan to learn from, the agent can only be flat."""
    if draft["agent"] == "subgoals":
        if demos is None:
            raise InputError("The subgoals preset finds its plan in demonstrations; add --demos=DIR.")
        if draft.preset.get("agent") != "subgoals":
            raise InputError("An agent with a plan needs the settings of its preset; use --preset=subgoals.")
    elif demos is None and not world.scripts:
        draft.impose({"agent": "flat", "flat.w_bc": 0.0}, "Training without --demos")
    elif demos is not None and not demos.has_sentences:
        if draft["agent"] != "flat" and draft["low.source"]:
            raise InputError("The Setter says nothing in these demonstrations; use a set that has sentences.")
        draft.impose({"agent": "flat", "flat.w_language": 0.0}, "A set without sentences")


def _circumstances(config: Config, world: World, demos: Demonstrations | None) -> dict[str, str]:
    """The settings that the world or the demonstrations leave without effect, and why."""
    of_scripts = ["demos.episodes", "demos.on_task_share", "demos.slow_share", "demos.chains", "low.drills"]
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


def _check_perception(config: Config, world: World, demos: Demonstrations | None) -> None:
    if not config.perception.updates:
        return
    if not world.frames or (demos and not trees.index(demos.frames, slice(1)).replay()):
        raise InputError("A perceiver learns from the poses of a built-in world; set perception.updates to 0.")
    if config.env.height % PATCH or config.env.width % PATCH:
        raise InputError(
            f"A perceiver reads patches of {PATCH} pixels; make env.height and env.width multiples of that."
        )
    if jax.process_count() > 1:
        raise InputError("A perceiver is trained on one host; drop --distributed.")


def _check_fit(config: Config, env: Environment) -> None:
    fitting = encoders_for(env.observation_spec)
    for role in config.roles:
        if (encoder := config.stage(role).network.encoder) not in fitting:
            cure = f"add --config.{role}.network.encoder={fitting[0]}"
            raise InputError(f"Encoder {encoder} cannot read this observation; {cure}.")
    if config.has_standing_orders and config.low.w_rl and env.subgoal_sentences:
        raise InputError("low.w_rl does not practise standing orders; set turn.standing_orders to false.")
    if config.agent == "hierarchical" and not env.subgoal_sentences:
        needs = {"turn.until_reached": config.turn.until_reached, "low.w_rl": config.low.w_rl}
        if key := next(filter(needs.get, needs), None):
            raise InputError(f"{key} needs an environment with `subgoal_sentences` and `subgoals_reached`; drop it.")
