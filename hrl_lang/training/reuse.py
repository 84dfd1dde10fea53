"""Starts a run from another: with its low level frozen, or with all its weights to be fine-tuned."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from hrl_lang.agents import agent as agents
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import Params
from hrl_lang.envs import Environment
from hrl_lang.errors import InputError
from hrl_lang.language.tokenizer import UNUSED
from hrl_lang.training.config import Config, flatten, impose
from hrl_lang.training.presets import PRESETS

# Settings that were chosen for the task, which fine-tuning keeps unless it is told otherwise.
_OF_THE_TASK = (
    *(".tasks", ".stages", ".time_limit"),
    *(".reward_scale", ".discount", ".trace_decay", ".w_entropy", ".unroll", ".batch", ".envs"),
)


def adopt_low_level(config: Config) -> Agent | None:
    """Opens the agent whose low level is to be reused, and takes that level's settings into `config`."""
    name = config["low"]["source"]
    if not name or config["agent"] == "flat":
        return None
    source = _open(name)
    if "low" not in source.params:
        raise InputError(f"{name} is a flat agent, with no low level to reuse; give a hierarchical run as low.source.")
    if agents.make_world(source.config).observation_spec != agents.make_world(config).observation_spec:
        raise InputError(
            f"The low level of {name!r} was trained on another observation; add --config.low.source= to train one."
        )
    config["low"] = {**source.config["low"], "source": name}
    config["vocabulary"] = source.config["vocabulary"]
    return source


def adopt_networks(
    config: Config, name: str, preset: str, overrides: Mapping[str, Any], env: Environment | None
) -> Agent:
    """Opens the agent to fine-tune, and takes into `config` all that its weights depend on."""
    source = _open(name, env)
    fixed = ("agent", "env.observation", "env.height", "env.width", *(f"{role}.network." for role in source.params))
    kept = {key: value for key, value in flatten(source.config).items() if key.startswith(fixed)}
    chosen = {*PRESETS[preset], *overrides}
    kept |= {
        key: value for key, value in flatten(source.config).items() if key.endswith(_OF_THE_TASK) and key not in chosen
    }
    # The high level speaks in the tokens of its own low level, so no other can be frozen under it.
    if overrides.get("low.source", "") not in ("", name):
        raise InputError(f"Fine-tuning can freeze only the low level of --init; set low.source to {name}, or drop it.")
    impose(config, kept | {"low.source": overrides.get("low.source", "")}, overrides, "Fine-tuning")
    return source


def grown(trained: Params, fresh: Params) -> Params:
    """Trained weights in the shapes of `fresh`. A new token starts as a copy of the one that is never said."""

    def grow(weight: jax.Array, wanted: jax.Array) -> jax.Array:
        for axis, (old, new) in enumerate(zip(weight.shape, wanted.shape, strict=True)):
            weight = jnp.take(weight, jnp.where(jnp.arange(new) < old, jnp.arange(new), UNUSED), axis=axis)
        return weight

    return jax.tree.map(grow, trained, fresh)


def _open(name: str, env: Environment | None = None) -> Agent:
    return agents.load(None if name == "shipped" else name, env)
