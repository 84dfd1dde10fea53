"""From a preset and the user's overrides to a `Config`, refusing any override that could not take effect."""

import difflib
import importlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hrl_lang.config import (
    FEW_DEMOS_MOTOR,
    Config,
    FlatConfig,
    GoalsConfig,
    HierarchyConfig,
    OffPolicyConfig,
    Role,
    SentencesConfig,
    Settings,
    config_of,
    for_roles,
    validated,
)
from hrl_lang.envs import registry
from hrl_lang.errors import InputError, check_choice, check_type

BUILT_IN = importlib.import_module(registry.DEFAULT.options)
WORLD_OPTIONS = BUILT_IN.Options().values
# Every setting, for its type and for the help. Where kinds of agent differ, the value is the hierarchy's.
DEFAULTS = (
    OffPolicyConfig().settings
    | GoalsConfig().settings
    | FlatConfig().settings
    | HierarchyConfig().settings
    | WORLD_OPTIONS
)

PRESETS: dict[str, dict[str, Any]] = {
    "subgoals": {
        "agent": "subgoals",
        # With agent=flat, the same network, inputs and budget.
        **for_roles("flat", FEW_DEMOS_MOTOR | {"network.fitted_inputs": True, "network.memory": 32, "w_language": 0.0}),
        **for_roles("evaluation", {"episodes": 512, "curve_points": 4}),
        "demos.hold_out": False,
    },
    "custom": {},
    **{name: BUILT_IN.BASE | changes for name, changes in BUILT_IN.PRESETS.items()},
}
_OF_RL = ("w_value", "w_entropy", "reward_scale", "envs", "discount", "trace_decay", "spare_levels", "slow_share")
_OF_CLONING = ("warm_up_share", "w_language", "w_wording", "rewordings")
_ENCODERS_THAT_READ = {
    "layers": ["transformer"],
    "heads": ["objects", "transformer"],
    "bfloat16": ["conv", "transformer"],
    **{name: ["generic"] for name in ("any_image_layout", "fitted_inputs")},
    **{name: ["objects"] for name in ("remembers_objects", "object_kinds")},
}


class Draft:
    """Settings that are still being settled. Overrides have the highest priority, and are never dropped silently."""

    def __init__(self, preset: str, overrides: Settings | None = None) -> None:
        """A value of `overrides` may be text, as it comes from a flag."""
        check_choice("preset", preset, PRESETS)
        check_type("config", overrides, Mapping | None, 'a dict such as {"high.updates": 500}')
        self.overrides = {key: _convert(key, value) for key, value in (overrides or {}).items()}
        self.stated = BUILT_IN.PRESETS.get(preset, PRESETS[preset])  # What sets the preset apart.
        self.settings = PRESETS[preset] | self.overrides

    def __getitem__(self, key: str) -> Any:
        return self.settings.get(key, DEFAULTS[key])

    def suggest(self, settings: Settings) -> None:
        """Applies `settings` over the preset. The user's overrides still take priority."""
        self.settings |= {**settings, **self.overrides}

    def impose(self, settings: Settings, reason: str) -> None:
        """Applies `settings` over the preset, and refuses an override that differs from them."""
        for key, value in settings.items():
            if self.overrides.get(key, value) != value:
                raise InputError(f"{reason} keeps {key} at {value!r}; drop that setting.")
        self.settings |= settings

    def config(self) -> Config:
        BUILT_IN.Options.of(self.settings)  # Refuses invalid options.
        return config_of(self.settings)


def default_preset(init: object, env: object) -> str:
    return "finetune" if init else "quick" if env is None else "custom"


def build(preset: str, overrides: Settings | None = None) -> Config:
    return Draft(preset, overrides).config()


def unused(config: Config, of_world: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """The settings that have no effect, each with the reason. `of_world` has the reasons that a config cannot show."""
    has_plan = isinstance(config, GoalsConfig)
    foreign = DEFAULTS.keys() - config.settings.keys() - WORLD_OPTIONS.keys()
    reasons = dict.fromkeys(foreign, "the agent has a plan" if has_plan else f"the agent is {config.agent}")
    if isinstance(config, GoalsConfig):
        of_another = foreign & {*GoalsConfig().settings, *OffPolicyConfig().settings}
        reasons |= dict.fromkeys(of_another, f"the learner is {config.learner} (the setting `learner` chooses it)")
    for name, why in [*_unused(config), *of_world]:
        reasons = {key: why for key in DEFAULTS if key == name or key.startswith(f"{name}.")} | reasons
    return reasons


def check_used(config: Config, overrides: Settings, idle: Mapping[str, str]) -> None:
    """Refuses an override without effect, since it would run another experiment than the one that was meant."""
    for key in overrides:
        if key in idle:
            raise InputError(f"{key} has no effect, since {idle[key]}; drop it.")
    is_moved = any(value for key, value in overrides.items() if key.startswith("redistribution."))
    if is_moved and (why := _why_no_rl(config, config.roles[-1])):
        raise InputError(f"Only RL learns from a redistributed reward, and {why}; change that, or drop redistribution.")


def budget(config: Config, steps: int) -> dict[str, int]:
    """Returns numbers of updates, in the proportions of `config`, that take at most `steps` environment steps."""
    if isinstance(config, OffPolicyConfig):
        calls = steps // (config.low.steps_per_update * config.low.updates_per_call)
        if calls < 1:
            raise InputError("--steps leaves too few steps for one update; raise it.")
        return {"low.updates": config.low.cloning_updates + calls * config.low.updates_per_call}
    stages = {role: config.stage(role) for role in config.roles if role != "low" or config.trains_low_level}
    taken = {role: (one.updates - one.first_rl_update) * config.steps_per_update(role) for role, one in stages.items()}
    if not any(taken.values()):
        raise InputError("--steps has no effect, since the agent only clones; drop it.")
    scaled = {role: stages[role].updates * steps // sum(taken.values()) for role, own in taken.items() if own}
    if next(iter(scaled.values())) < 1:
        raise InputError("--steps leaves too few steps for one update; raise it.")
    # A round number divides into compiled calls of one length.
    return {
        f"{role}.updates": count - count % (25 if count > 500 else 5 if count > 50 else 1)
        for role, count in scaled.items()
    }


def _unused(config: Config) -> Iterator[tuple[str, str]]:
    """Pairs of a setting, or a group of them, and why it has no effect."""
    if isinstance(config, FlatConfig):
        yield from ((key, "the agent is flat") for key in ("low", "turn.until_reached", "turn.standing_orders"))
        if not (config.flat.w_language and config.flat.w_bc):
            yield "turn.steps", "the agent is flat, and predicts no sentences"
    if config.low_source:
        reused = "the run has a reused low level (an empty low.source trains one)"
        yield from ((key, reused) for key in DEFAULTS if key.startswith(("low.", "vocabulary")) and key != "low.source")
    if not config.has_standing_orders:
        yield from ((f"high.{name}", "orders do not stand") for name in ("slow_share", "temperature"))
    if isinstance(config, HierarchyConfig) and not config.low.rewordings:
        yield "low.w_wording", "low.rewordings is 0"
    if isinstance(config, SentencesConfig) and not config.redistribution.demos:
        for name in ("agreement", "named_features", "in_order", "correction"):
            yield f"redistribution.{name}", "redistribution.demos is 0"
    if isinstance(config, OffPolicyConfig):
        return
    if isinstance(config, GoalsConfig) and not config.high.updates:
        yield from ((key, "high.updates is 0") for key in DEFAULTS if key.startswith("high.") and key != "high.updates")
    yield "high.network.autoregressive_motor", "the high level has no motor head"
    for role in config.roles:
        yield from ((f"{role}.{name}", why) for name, why in _unused_in_stage(config, role))


def _unused_in_stage(config: Config, role: Role) -> Iterator[tuple[str, str]]:
    stage = config.stage(role)
    if why := _why_no_rl(config, role):
        idle = (*_OF_RL, "patience", "revisit_cost", "w_rl" if stage.w_rl else "warm_up_share")
        yield from ((name, why) for name in idle)
    if not stage.w_bc:
        yield from ((name, f"{role}.w_bc is 0") for name in _OF_CLONING)
    for name, encoders in _ENCODERS_THAT_READ.items():
        if stage.network.encoder not in encoders:
            yield f"network.{name}", f"the encoder is {stage.network.encoder}"


def _why_no_rl(config: Config, role: Role) -> str:
    stage = config.stage(role)
    if not stage.w_rl:
        return f"{role}.w_rl is 0"
    return f"{role}.warm_up_share leaves no update for RL" if stage.first_rl_update >= stage.updates else ""


def _convert(key: str, value: Any) -> Any:
    if key not in DEFAULTS:
        close = " or ".join(difflib.get_close_matches(str(key), DEFAULTS, n=2))
        cure = f"did you mean {close}?" if close else "`hrl-lang train --help` lists them."
        raise InputError(f"Unknown config key {key!r}; {cure}")
    kind = type(DEFAULTS[key])
    if kind is str:
        return str(value)
    return validated(kind, validated(float, value, key) if kind is int else value, key)  # 1e3 is a whole number.
