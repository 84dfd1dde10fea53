"""Finds out by trial how an agent can wait without undoing anything, where the environment does not say."""

import itertools
from collections.abc import Iterator

import numpy as np
from jaxtyping import Array, Float

from hrl_lang import seeds
from hrl_lang.agents import vector
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.interactive import Idling, InteractivePolicy
from hrl_lang.demos.recorder import Recorder
from hrl_lang.envs import ActionSpec, Environment

_TRIALS, _MOST_BETWEEN = 12, 40  # For each way to wait; and the agent's own steps before one.
# In steps. A gripper that is let go may take over 30 to open, but a trial must fit many times into an episode.
_SHORTEST_WAIT, _LONGEST_WAIT, _WAITS_IN_EPISODE = 6, 22, 20
_LONGEST_EPISODE, _MOST_ENTRIES = 300, 8
# Beside 1 for harm. An arm's momentum does some harm whichever way it waits, so there drift is the surer sign.
_DISCRETE_DRIFT, _CONTINUOUS_DRIFT = 0.1, 10


def least_harmful(agent: Agent) -> Idling:
    """The way that least often moves a goal or ends an episode, and that changes the observation least.

    The agent plays, and each time that it reaches a goal, it tries one. With continuous actions the body first
    coasts to rest, so only the drift after that counts, and only a goal that is undone.
    """
    env, rng = agent.world.make(), np.random.default_rng(0)
    ways, coasts = _ways(env), not isinstance(env.action_spec, ActionSpec)
    if len(ways) == 1:
        return ways[0]
    trials, moments = rng.permutation(np.arange(_TRIALS * len(ways)) % len(ways)), _moments(agent)
    steps = max(_SHORTEST_WAIT, coasts * min(_LONGEST_WAIT, agent.world.time_limit // _WAITS_IN_EPISODE))
    harms, changes = [], []
    for way, (episode, policy, last) in zip(trials, moments, strict=False):
        levels, action = policy.progress_at(episode.observation).levels, ways[way].after(last)
        before = _wait(episode, action, steps) if coasts else vector.flattened(episode.observation)
        changes.append(abs(np.asarray(_wait(episode, action, steps) - before)))
        moved = policy.progress_at(episode.observation).levels - levels
        harms.append(episode.outcome.terminated or np.any(moved < 0 if coasts else moved))
    drifts = np.mean(changes / np.maximum(np.max(changes, axis=0), 1e-6), axis=1)
    costs = harms + drifts * (_CONTINUOUS_DRIFT if coasts else _DISCRETE_DRIFT)
    return ways[int(np.bincount(trials, costs).argmin())]


def _wait(episode: Recorder, action: np.ndarray, steps: int) -> Float[Array, " features"]:
    """Gives the observation afterwards."""
    for _ in range(steps):
        if not episode.outcome.last:
            episode.step(action)
    return vector.flattened(episode.observation)


def _moments(agent: Agent) -> Iterator[tuple[Recorder, InteractivePolicy, np.ndarray]]:
    """Without end, and each with the action that led to it. An agent that reaches nothing is interrupted as well."""
    for number in itertools.count():
        key = seeds.key(number, seeds.Stream.RANDOM_PLAY)
        episode = Recorder(agent.world, agent.world.tasks[0], key)
        policy = agent.interactive(episode.env, key)
        while not episode.outcome.last and episode.steps < _LONGEST_EPISODE:
            episode.step(action := policy.act(episode.observation))
            has_reached = policy.progress_at(episode.observation).reached.any()
            if episode.steps % _MOST_BETWEEN == 1 or (has_reached and not episode.outcome.last):
                yield episode, policy, action


def _ways(env: Environment) -> list[Idling]:
    """A gripper must be kept as it is, and so must all joints where actions are positions and not moves."""
    spec, controls = env.action_spec, env.keyboard_controls
    if controls.idle is None and isinstance(spec, ActionSpec) and len(spec.sizes) == 1:
        return [Idling((value,)) for value in range(spec.sizes[0])]
    idle = controls.idle or spec.controls().idle or ()
    if isinstance(spec, ActionSpec) or (controls.idle and controls != spec.controls()):
        return [Idling(idle)]
    singles = [(entry,) for entry in range(len(idle))] if 1 < len(idle) <= _MOST_ENTRIES else []
    return [Idling(idle, kept) for kept in ((), *singles, tuple(range(len(idle))))]
