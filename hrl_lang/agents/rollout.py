"""Plays whole episodes with a trained policy, for evaluation and for showing."""

import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.agents.hierarchy import Hierarchy
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.envs.protocol import Environment, Outcome, State


class Decision(struct.PyTreeNode):
    """One action in each episode of a batch."""

    running: Bool[Array, " batch"]  # Where false, the episode had ended and the rest means nothing.
    action: Int[Array, "batch action"]
    outcome: Outcome
    path: State  # The world after each motor step that the action lasted: [batch, steps, ...].


class _Episodes(struct.PyTreeNode):
    state: State
    memory: Memory
    running: Bool[Array, " batch"]
    keys: PRNGKeyArray


def play(env: Environment, network: Network, params: Params, level_keys: PRNGKeyArray) -> Iterator[Decision]:
    """Plays one episode for each key, side by side, sampling from the policy as training does."""
    episodes = _start(env, network, level_keys)
    while episodes.running.any():
        episodes, decision = _decide(env, network, params, episodes)
        yield decision


@functools.partial(jax.jit, static_argnames="network")
def _start(env: Environment, network: Network, level_keys: PRNGKeyArray) -> _Episodes:
    keys = jax.vmap(lambda key: jax.random.fold_in(key, 2**31 + 1))(level_keys)
    return _Episodes(
        jax.vmap(env.start)(level_keys), network.blank_memory(keys.shape), jnp.ones(keys.shape, bool), keys
    )


@functools.partial(jax.jit, static_argnames="network")
def _decide(env: Environment, network: Network, params: Params, episodes: _Episodes) -> tuple[_Episodes, Decision]:
    # Each episode has its own randomness, so it plays the same alone as in any batch.
    def decide(state: State, memory: Memory, key: PRNGKeyArray) -> tuple:
        key, action_key = jax.random.split(key)
        memory, action = network.bind(params).act(memory, env.observe(state), jnp.bool(False), action_key)
        if isinstance(env, Hierarchy):
            state, outcome, path = env.follow(state, action)
        else:
            state, outcome = env.advance(state, action)
            path = trees.index(state, None)
        return state, memory, key, action, outcome, path

    state, memory, keys, action, outcome, path = jax.vmap(decide)(episodes.state, episodes.memory, episodes.keys)
    return _Episodes(state, memory, episodes.running & ~outcome.last, keys), Decision(
        episodes.running, action, outcome, path
    )
