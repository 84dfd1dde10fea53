"""Starts a run from another: with its low level frozen, or with all its weights to be fine-tuned."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from hrl_lang.agents import agent as agents
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.network import Params
from hrl_lang.errors import InputError
from hrl_lang.language.tokenizer import UNUSED
from hrl_lang.training.config import Config, flatten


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


def adopt_networks(config: Config, name: str, overrides: Mapping[str, Any]) -> Agent:
    """Opens the agent to fine-tune, and takes into `config` all that its weights depend on."""
    source, wanted = _open(name), flatten(config)
    config["agent"], config["low"]["source"] = source.config["agent"], ""
    config["env"] |= {key: source.config["env"][key] for key in ("observation", "height", "width")}
    for role in source.params:
        config[role]["network"] = dict(source.config[role]["network"])
    adopted = flatten(config)
    for key in overrides:
        if adopted[key] != wanted[key]:
            raise InputError(f"Fine-tuning keeps {key} at {adopted[key]!r}; drop that setting, or drop --init.")
    return source


def grown(trained: Params, fresh: Params) -> Params:
    """Trained weights in the shapes of `fresh`. A new token starts as a copy of the one that is never said."""

    def grow(weight: jax.Array, wanted: jax.Array) -> jax.Array:
        for axis, (old, new) in enumerate(zip(weight.shape, wanted.shape, strict=True)):
            weight = jnp.take(weight, jnp.where(jnp.arange(new) < old, jnp.arange(new), UNUSED), axis=axis)
        return weight

    return jax.tree.map(grow, trained, fresh)


def _open(name: str) -> Agent:
    return agents.load(None if name == "shipped" else name)
