"""From a preset and the user's overrides to a `Config`, refusing any override that could not take effect."""

import difflib
import math
from collections.abc import Iterator, Mapping
from typing import Any

from hrl_lang.config import Config, Role, Settings
from hrl_lang.errors import InputError, check_choice, check_type
from hrl_lang.training.presets import PRESETS

DEFAULTS = Config().settings
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_OF_RL = ("w_value", "w_entropy", "reward_scale", "envs", "discount", "trace_decay", "spare_levels")
_NOT_WITH_A_PLAN = (
    *("turn.standing_orders", "low.drills"),
    *("vocabulary", "turn.until_reached", "redistribution", "demos.hold_out", "demos.rehearsal", "low.rewordings"),
    *("low.network.remembers_objects", "high.network.remembers_objects"),
    *("low.network.text_width", "high.network.text_width", "high.network.memory", "high.w_bc", "high.batch"),
)


class Draft:
    """Settings that are still being settled. Overrides beat all else, and are never dropped silently."""

    def __init__(self, preset: str, overrides: Settings | None = None) -> None:
        """A value of `overrides` may be text, as it comes from a flag."""
        check_choice("preset", preset, PRESETS)
        check_type("config", overrides, Mapping | None, 'a dict such as {"high.updates": 500}')
        self.overrides = {key: _convert(key, value) for key, value in (overrides or {}).items()}
        self.preset = PRESETS[preset]
        self._settings = DEFAULTS | self.preset | self.overrides

    def __getitem__(self, key: str) -> Any:
        return self._settings[key]

    def suggest(self, settings: Settings) -> None:
        """They beat the preset, and give way to overrides."""
        self._settings |= {**settings, **self.overrides}

    def impose(self, settings: Settings, reason: str) -> None:
        """They beat the preset, and an override that differs is refused."""
        for key, value in settings.items():
            if self.overrides.get(key, value) != value:
                raise InputError(f"{reason} keeps {key} at {value!r}; drop that setting.")
        self._settings |= settings

    def config(self) -> Config:
        return Config.of(self._settings)


def build(preset: str, overrides: Settings | None = None) -> Config:
    return Draft(preset, overrides).config()


def unused(config: Config, circumstances: Mapping[str, str]) -> dict[str, str]:
    """The settings that have no effect, each with the reason. `circumstances` has those that a config cannot show."""
    reasons = [*_unused(config), *circumstances.items()]
    return {
        key: found[0]
        for key in DEFAULTS
        if (found := [why for name, why in reasons if key == name or key.startswith(f"{name}.")])
    }


def check_used(config: Config, overrides: Settings, circumstances: Mapping[str, str]) -> None:
    """Refuses an override without effect, since it would run another experiment than the one that was meant."""
    idle = unused(config, circumstances)
    for key in overrides:
        if key in idle:
            raise InputError(f"{key} has no effect, since {idle[key]}; drop it.")
    top = config.roles[-1]
    if (config.redistribution.demos or config.redistribution.by_hand) and (why := _why_no_rl(config, top)):
        raise InputError(f"Only RL learns from a redistributed reward, and {why}; change that, or drop redistribution.")


def _unused(config: Config) -> Iterator[tuple[str, str]]:
    """Pairs of a setting, or a group of them, and why it has no effect."""
    for role in ("low", "high", "flat"):
        if role not in config.roles:
            yield role, f"the agent is {config.agent}"
    if config.agent == "flat":
        yield from ((f"turn.{name}", "the agent is flat") for name in ("until_reached", "standing_orders"))
        if not (config.flat.w_language and config.flat.w_bc):
            yield "turn.steps", "the agent is flat, and predicts no sentences"
    elif config.low.source:
        reused = "the run has a reused low level (an empty low.source trains one)"
        yield from ((key, reused) for key in DEFAULTS if key.startswith(("low.", "vocabulary")) and key != "low.source")
    if not config.has_standing_orders:
        yield from ((f"high.{name}", "orders do not stand") for name in ("slow_share", "temperature"))
    if config.agent == "subgoals":
        yield from ((key, "the agent has a plan") for key in _NOT_WITH_A_PLAN)
    for name in ("restart_share", "patience", "revisit_cost"):
        if why := _why_no_rl(config, "low") if config.agent == "subgoals" else "the agent has no plan":
            yield f"low.{name}", why
    if not config.perception.updates:
        for name in ("batch", "learning_rate", "perceived_share"):
            yield f"perception.{name}", "perception.updates is 0"
    if not config.low.rewordings:
        yield "low.w_wording", "low.rewordings is 0"
    if not config.redistribution.demos:
        for name in ("agreement", "named_features", "in_order", "correction"):
            yield f"redistribution.{name}", "redistribution.demos is 0"
    yield "high.network.autoregressive_motor", "the high level has no motor head"
    for role in config.roles:
        yield from ((f"{role}.{name}", why) for name, why in _unused_in_stage(config, role))


def _unused_in_stage(config: Config, role: Role) -> Iterator[tuple[str, str]]:
    stage = config.stage(role)
    if why := _why_no_rl(config, role):
        yield from ((name, why) for name in (*_OF_RL, "slow_share", "w_rl" if stage.w_rl else "warm_up_share"))
    if not stage.w_bc:
        of_cloning = "warm_up_share", "w_language", "w_wording", "rewordings", "drills"
        yield from ((name, f"{role}.w_bc is 0") for name in of_cloning)
    needs = {"layers": ["transformer"], "heads": ["objects", "transformer"], "any_image_layout": ["generic"]}
    needs |= {"fitted_inputs": ["generic"], "remembers_objects": ["objects"], "bfloat16": ["conv", "transformer"]}
    for name, encoders in needs.items():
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
    try:
        if kind is bool:
            return _BOOLEANS[str(value).lower()]
        if kind is int and float(value).is_integer():
            return int(float(value))
        if kind is str or (kind is float and math.isfinite(float(value))):
            return kind(value)
    except (KeyError, TypeError, ValueError):
        pass
    expected = {bool: "true or false", int: "a whole number", float: "a finite number"}[kind]
    raise InputError(f"{key} must be {expected}, not {value!r}.")
