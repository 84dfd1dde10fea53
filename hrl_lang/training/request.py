"""Settles what a call of `train` asks for, and refuses a bad one, before any file is written."""

import dataclasses
import statistics
from pathlib import Path
from typing import Any

from hrl_lang import migrations, seeds
from hrl_lang.agents import generic, inputs, vector
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import encoders_for
from hrl_lang.config import Config, EnvConfig, GoalsConfig, HierarchyConfig, OffPolicyConfig, Settings
from hrl_lang.demos import curation, sources, verdicts
from hrl_lang.demos.demonstrations import Demonstrations
from hrl_lang.envs import BoxSpec, Environment, identity, importing, names, observations, source_code
from hrl_lang.envs.worlds import World, open_world
from hrl_lang.errors import InputError, check_count
from hrl_lang.goals import find, play
from hrl_lang.goals.labels import Labels
from hrl_lang.goals.plan import Plan
from hrl_lang.training import additions, data, folder, planning, reuse, settings
from hrl_lang.training.folder import Header
from hrl_lang.training.settings import Draft

# What makes a run the same run, besides its settings.
_IDENTITY = {
    "seed": "seed",
    "env": "--env",
    **dict.fromkeys(["env_fingerprint", "env_checksum"], "the checksum of --env"),
    "env_code": "the checksum of the code of --env",
    "source_checksum": "the checksum of the weights that it starts from",
    "demos": "demonstration set",
    "given_plan": "the checksum of --plan",
    "steps": "--steps",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Request:
    config: Config
    world: World
    env: Environment | None  # The user's own, if any.
    demos: Demonstrations | None
    source: Agent | None  # The agent to fine-tune, or else the one whose low level is reused.
    plan: Plan | None
    fields: dict[str, Any]  # For the header, beside the settings.

    @property
    def header(self) -> Header:
        return Header(self.config, self.world.options, self.fields)

    def changes_from(self, stored: Header) -> list[str]:
        """Lists the differences from a stored run that have an effect. A run keeps the defaults it began with."""
        wanted, fields = self.header, self.fields | migrations.older_identity(stored.fields, self.env)
        identity = {
            name: (stored.fields[key], fields.get(key)) for key, name in _IDENTITY.items() if key in stored.fields
        }
        identity |= {"--env": (stored.fields.get("env"), fields.get("env"))}
        if {fields["init"], self.config.low_source} & folder.SHIPPED_RUNS.keys():
            identity.pop(_IDENTITY["source_checksum"], None)  # A release may bring new weights.

        # If the source's checksum is stored, its path does not matter, only whether there is a source.
        by_content = "source_checksum" in stored.fields
        was, now = (
            header.settings
            | {
                key: bool(name) if by_content else name and str(reuse.path_of(name))
                for key, name in {"--init": header.fields["init"], "low.source": header.config.low_source}.items()
            }
            for header in (stored, wanted)
        )
        chosen = {"agent", "--init", "low.source", *stored.fields["overridden"], *fields["overridden"]}
        keys = [key for key in now if key in chosen or stored.fields["preset"] != fields["preset"]]
        idle = unused(self.config, self.world, self.demos is not None)
        identity |= {key: (was.get(key), now[key]) for key in keys if key not in idle}
        return [f"{name} is {old!r}, not {new!r}" for name, (old, new) in identity.items() if old != new]


def settle(
    run: Path,
    preset: str | None,
    overrides: Settings | None = None,
    demos: Path | Demonstrations | None = None,
    seed: int = 0,
    init: str | None = None,
    env: Environment | str | None = None,
    plan: Path | None = None,
    steps: int | None = None,
) -> Request:
    """Checks the arguments of `train`, and returns them as a `Request`. `init` is a run to fine-tune, or "shipped".

    Without `demos`, the world's scripted players make them, if it has any. Without a `preset`, demonstrations that show
    a plan and have no sentences get `subgoals`.
    """
    may_choose = preset is None and env is not None and not init
    preset = _default_preset(run, init, env, plan) if preset is None else preset
    steps = None if steps is None else check_count("steps", steps)
    fields: dict[str, Any] = {"seed": seeds.check(seed), "init": init, "demos": None, "steps": steps}
    draft = Draft(preset, overrides)
    if preset == "finetune" and not init:
        raise InputError("The finetune preset needs a run to start from; add --init=DIR or --init=shipped.")
    env = None if env is None else importing.resolve(env)
    tuned = reuse.adopt_networks(draft, init, env) if init else None
    check_count("env.time_limit", draft["env.time_limit"])  # The rest is checked once the kind of agent is known.
    world, found = open_world(draft.settings, env), None

    if demos is not None:
        given = demos if isinstance(demos, Demonstrations) else sources.load(demos, world.make())
        fields["demos"], demos = data.describe(given), given.fitted(world)
    if env is not None:
        if demos is not None:
            demos, fields["success_rule"] = verdicts.judged(demos, env)
        limit = {"env.time_limit": _time_limit(draft, env, demos)}
        world = open_world(draft.settings | limit, env)
        world = dataclasses.replace(world, defaults={**world.defaults, **limit})
    if demos is not None:
        if may_choose and preset == "custom" and (found := planning.plan_for_new_run(run, draft, world, demos, fields)):
            draft = Draft(preset := "subgoals", overrides)
        if draft["demos.hold_out"]:
            demos.check_trainable()
    draft.suggest({key: value for key, value in world.defaults.items() if not (tuned and ".network." in key)})
    _choose_agent(draft, world, demos)
    if tuned and tuned.config.agent != draft["agent"]:
        raise InputError(f"{init} is hierarchical, so fine-tuning it needs --demos with sentences.")
    frozen = reuse.adopt_low_level(draft, world, env, run)
    source = tuned or frozen
    world = open_world(draft.settings, env) if source else world  # The source may have changed the world's options.
    if demos is not None and draft["agent"] == "subgoals":
        demos = verdicts.until_success(demos)

    adopted = planning.adopt(run, draft, world, demos, source, plan, found, fields)
    if steps is not None:
        _spend(draft, steps - fields.get("random_steps", 0))
    config = draft.config()
    settings.check_used(config, draft.overrides, unused(config, world, demos is not None))
    additions.of(world).check(config, demos)
    _check_fit(config, world.make().event_observer if world.perceiver else world.make())
    fields |= {"preset": preset, "overridden": list(draft.overrides)}
    fields |= _fitted_inputs(config, world, demos, source, adopted)
    if env:
        fields |= {"env": identity.name_of(env), "env_fingerprint": identity.fingerprint(env)}
        fields["env_code"] = source_code.checksum(env)
    if source:
        fields["source_checksum"] = reuse.checksum({role: source.params.get(role) for role in source.config.roles})
    return Request(config, world, env, demos, source, adopted, fields)


def unused(config: Config, world: World, has_demos: bool) -> dict[str, str]:
    """The settings that have no effect in this world, each with the reason."""
    reasons = list(additions.of(world).unused(config, has_demos))
    if isinstance(world.make().action_spec, BoxSpec):
        reasons += [(f"{role}.network.autoregressive_motor", "the actions are continuous") for role in config.roles]
    return settings.unused(config, reasons)


def _time_limit(draft: Draft, env: Environment, demos: Demonstrations | None) -> int:
    """Returns the time limit. If it is too short to succeed, a preset's is replaced and any other is refused."""
    lengths = [one.success_step or one.steps for one in (demos.episodes if demos else ()) if one.success]
    needed, own = statistics.median_low(lengths or [0]), env.own_time_limit
    limit = draft.settings.get("env.time_limit")
    if limit is None or (limit < needed and "env.time_limit" not in draft.overrides):
        limit = own or max(EnvConfig().time_limit, 2 * needed)
    if (held := min(limit, own or limit)) < needed:
        cure = "raise env.time_limit" if held != own else "raise the environment's own time limit"
        raise InputError(f"Episodes end after {held:,} steps, and a demonstration needs {needed:,}; {cure}.")
    return limit


def _default_preset(run: Path, init: str | None, env: object, plan: Path | None) -> str:
    """Returns the preset to use if none is given. A resumed run keeps the one that it began with."""
    has_plan = init and isinstance(folder.read_header(reuse.path_of(init)).config, GoalsConfig)
    has_begun_so = env and (run / folder.HEADER).exists() and folder.read_header(run).fields["preset"] == "subgoals"
    return "subgoals" if plan or has_plan or has_begun_so else settings.default_preset(init, env)


def _spend(draft: Draft, steps: int) -> None:
    updates = settings.budget(draft.config(), steps)
    if key := next((key for key in updates if key in draft.overrides), None):
        raise InputError(f"--steps and {key} both set the budget; drop one.")
    draft.suggest(updates)


def _fitted_inputs(
    config: Config, world: World, demos: Demonstrations | None, source: Agent | None, plan: Plan | None
) -> dict[str, Any]:
    """Returns the header's `inputs` field. Trained weights keep the inputs that they were trained on."""
    if source and source.inputs:
        return {"inputs": inputs.to_json(source.inputs)}
    if isinstance(config, OffPolicyConfig) and demos:
        env = world.make()
        fitted = vector.fit(frames := play.observed(demos, env), names.spans(env))
        if plan and plan.has_only_flags:
            fitted = vector.focused(fitted, frames, Labels.of(plan, demos, env).segments)
        return {"inputs": inputs.to_json((fitted,))}
    if not any(config.stage(role).network.fitted_inputs for role in config.roles):
        return {}
    if demos is None:
        raise InputError("network.fitted_inputs needs --demos to fit them to; give some, or choose another preset.")
    some = curation.select(demos, range(min(len(demos.episodes), find.MOST_DEMOS)))
    seen = observations.named(play.observed(some, world.make()))
    return {"inputs": inputs.to_json(inputs.fit(seen, generic.is_picture))}


def _choose_agent(draft: Draft, world: World, demos: Demonstrations | None) -> None:
    """With neither sentences nor a plan to learn from, the agent can only be flat."""
    if draft["agent"] == "subgoals":
        if demos is None:
            raise InputError("The subgoals preset finds its plan in demonstrations; add --demos=DIR.")
        if draft.stated.get("agent") != "subgoals":
            raise InputError("An agent with a plan needs the settings of its preset; use --preset=subgoals.")
    elif demos is None and not world.entry.scripts:
        draft.impose({"agent": "flat", "flat.w_bc": 0.0}, "Training without --demos")
    elif demos is not None and not demos.has_sentences:
        if draft["agent"] != "flat" and draft["low.source"]:
            raise InputError("The Setter says nothing in these demonstrations; use a set that has sentences.")
        draft.impose({"agent": "flat", "flat.w_language": 0.0}, "A set without sentences")


def _check_fit(config: Config, env: Environment) -> None:
    fitting = encoders_for(env.observation_spec)
    for role in config.roles:
        if (encoder := config.stage(role).network.encoder) not in fitting:
            cure = f"add --config.{role}.network.encoder={fitting[0]}"
            raise InputError(f"Encoder {encoder} cannot read this observation; {cure}.")
    if not isinstance(config, HierarchyConfig):
        return
    if config.has_standing_orders and config.low.w_rl and env.subgoal_sentences:
        raise InputError("low.w_rl does not practise standing orders; set turn.standing_orders to false.")
    needs = {"turn.until_reached": config.turn.until_reached, "low.w_rl": config.low.w_rl}
    if not env.subgoal_sentences and (key := next(filter(needs.get, needs), None)):
        raise InputError(f"{key} needs an environment with `subgoal_sentences` and `subgoals_reached`; drop it.")
