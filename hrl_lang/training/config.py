"""Builds a run's configuration from a preset and overrides, and refuses a bad one before any work is done."""

import difflib
import functools
import json
import math
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from hrl_lang.agents import ROLES
from hrl_lang.errors import InputError, check_choice
from hrl_lang.language import STEPS_PER_SENTENCE
from hrl_lang.training import presets

Config = dict[str, Any]
_OBSERVATION_OF_ENCODER = {"objects": "objects", "conv": "pixels", "transformer": "pixels", "generic": ""}
_SHARES = ("_share", "discount", "trace_decay", "rehearsal", "agreement", "stop_at")
_LEAST = {
    "vocabulary": 320,  # The bytes, and room for an alphabet.
    "demos.episodes": 2,  # One is held out.
    "low.rewordings": 0,
    "demos.chains": 0,
    "redistribution.demos": 0,
}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def build(preset: str, overrides: Mapping[str, Any] | None = None) -> Config:
    """Keys of `overrides` are dotted paths. A value may be text, as it comes from a flag."""
    check_choice("preset", preset, presets.PRESETS)
    defaults = flatten(presets.BASE)
    # Through JSON, since the stages of BASE share dicts that must not change together.
    config = ConfigDict(json.loads(json.dumps(presets.BASE)))
    for key, value in (presets.PRESETS[preset] | dict(overrides or {})).items():
        if key not in defaults:
            close = " or ".join(difflib.get_close_matches(key, defaults, n=2))
            cure = f"did you mean {close}?" if close else "`hrl-lang train --help` lists them."
            raise InputError(f"Unknown config key {key!r}; {cure}")
        config.update_from_flattened_dict({key: _convert(key, value, type(defaults[key]))})
    built = config.to_dict()
    _check(built)
    if built["low"]["source"]:
        for key in overrides or {}:
            if key.startswith("low.") and key != "low.source":
                raise InputError(f"{key} has no effect on a reused low level; add --config.low.source= to train one.")
    return built


def impose(config: Config, settings: Mapping[str, Any], overrides: Mapping[str, Any], reason: str) -> None:
    """Changes `config` to `settings`. They beat a preset, but the user's own overrides are never dropped silently."""
    for key, value in settings.items():
        *path, name = key.split(".")
        section = functools.reduce(dict.__getitem__, path, config)
        if key in overrides and section[name] != value:
            raise InputError(f"{reason} keeps {key} at {value!r}; drop that setting.")
        section[name] = value


def check_used(config: Config, overrides: Mapping[str, Any]) -> None:
    """Refuses a setting for a network that this kind of agent lacks, since it would run the wrong experiment."""
    roles = ROLES[config["agent"]]
    for key in overrides:
        if key.startswith(("low.", "high.", "flat.")) and key.partition(".")[0] not in roles:
            own = " or ".join(f"{role}.*" for role in roles)
            raise InputError(f"{key} has no effect, since the agent is {config['agent']}; set {own}.")
    settings = config["redistribution"]
    if (settings["demos"] or settings["by_hand"]) and not config[roles[-1]]["w_rl"]:
        raise InputError(f"Only RL learns from a redistributed reward; raise {roles[-1]}.w_rl.")
    for key in ("agreement", "in_order", "correction"):
        if f"redistribution.{key}" in overrides and not settings["demos"]:
            raise InputError(f"redistribution.{key} has no effect without --config.redistribution.demos; add that.")


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def _convert(key: str, value: Any, kind: type) -> Any:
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


def _check(config: Config) -> None:
    for key, value in flatten(config).items():
        if type(value) is int and value < (least := _LEAST.get(key, 1)):
            raise InputError(f"{key} must be at least {least}, not {value}.")
        if type(value) is float and key.endswith(_SHARES) and not 0 <= value <= 1:
            raise InputError(f"{key} must be from 0 to 1, not {value}.")
        if type(value) is float and value < 0:
            raise InputError(f"{key} must be at least 0, not {value}.")
    if config["demos"]["rehearsal"] == 1:
        raise InputError("demos.rehearsal must be under 1, or --demos would not be learned.")
    if config["demos"]["chain_share"] == 1:
        raise InputError("demos.chain_share must be under 1; to clone nothing else, give KeyChain episodes as --demos.")
    check_choice("agent", config["agent"], ROLES)
    check_choice("observation", config["env"]["observation"], ("objects", "pixels"))
    if config["redistribution"]["demos"] and config["redistribution"]["by_hand"]:
        raise InputError("redistribution.by_hand takes the place of demonstrations; drop it or redistribution.demos.")
    for role in ROLES[config["agent"]]:
        _check_stage(role, config[role], config["env"]["observation"])


def _check_stage(role: str, stage: Config, observation: str) -> None:
    network = stage["network"]
    check_choice("encoder", network["encoder"], _OBSERVATION_OF_ENCODER)
    if _OBSERVATION_OF_ENCODER[network["encoder"]] not in (observation, "") and not stage.get("source"):
        fitting = next(encoder for encoder, reads in _OBSERVATION_OF_ENCODER.items() if reads == observation)
        raise InputError(
            f"Encoder {network['encoder']} cannot read {observation}; add --config.{role}.network.encoder={fitting}."
        )
    if network["encoder"] == "transformer" and 4 * network["channels"] % network["heads"]:
        raise InputError(f"{role}.network.heads must divide 4 x {role}.network.channels, the transformer's width.")
    if network["text_width"] < 2:
        raise InputError(f"{role}.network.text_width must be at least 2.")
    if role != "high" and stage["unroll"] % STEPS_PER_SENTENCE:
        raise InputError(f"{role}.unroll must be a multiple of {STEPS_PER_SENTENCE}, not {stage['unroll']}.")
    if role != "low" and not (stage["w_bc"] or stage["w_rl"]):
        raise InputError(f"{role}.w_bc and {role}.w_rl are both 0, so nothing would be learned; raise one.")
