"""Demonstrations from a scripted player."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

import hrl_lang
from hrl_lang import progress, seeds
from hrl_lang.envs import Environment

# From the state, the observation and a source of chance, to an action.
Player = Callable[[Any, Any, np.random.Generator], int]


def successes(
    env: Environment, player: Player, count: int, seed: int, noise: float
) -> Iterator[hrl_lang.Demonstration]:
    """The player's first `count` successes. The share `noise` of its actions is replaced by random ones."""
    return (demonstration for demonstration, _ in with_states(env, player, count, seed, noise))


def with_states(
    env: Environment, player: Player, count: int, seed: int, noise: float
) -> Iterator[tuple[hrl_lang.Demonstration, list[Any]]]:
    """`successes`, each with the state before each action."""
    reset, step = jax.jit(env.reset), jax.jit(env.step)
    rng, found, spent = np.random.default_rng(seed), 0, 0
    for attempt in itertools.count():
        state, timestep = jax.device_get(
            reset(jax.random.fold_in(seeds.key(seed, seeds.Stream.DEMONSTRATIONS), attempt))
        )
        seen, rewards, states = [timestep.observation], [], []
        actions: list[int] = []
        while not timestep.last:
            states.append(state)
            errs = noise and rng.random() < noise
            actions.append(int(rng.integers(env.action_spec.sizes[0])) if errs else player(state, seen[-1], rng))  # type: ignore[union-attr]
            state, timestep = jax.device_get(step(state, np.array(actions[-1:], np.int32)))
            seen.append(timestep.observation)
            rewards.append(float(timestep.reward))
        spent += len(actions)
        if timestep.won:
            yield hrl_lang.Demonstration(seen, actions, rewards), states
            if (found := found + 1) == count:
                progress.note(f"The scripted player won {count} of {attempt + 1} episodes, in {spent:,} steps.")
                return
