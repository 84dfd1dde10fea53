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

_TRIALS, _MOST_BETWEEN = 12, 40  # Trials of each way to wait, and the most agent steps between trials.
# These are in steps. A released gripper may take over 30 to open, but many trials must fit into an episode.
_SHORTEST_WAIT, _LONGEST_WAIT, _WAITS_IN_EPISODE = 6, 22, 20
_LONGEST_EPISODE, _MOST_ENTRIES = 300, 8
# The weights of drift in the observation, where harm has the weight 1. An arm's momentum does some harm however it
# waits, so drift is the more reliable signal for continuous actions.
_DISCRETE_DRIFT, _CONTINUOUS_DRIFT = 0.1, 10


def least_harmful(agent: Agent) -> Idling:
    """Returns the way to wait that least often changes a goal or ends an episode, and changes the observation least.

    The agent plays, and tries one way each time that it reaches a goal. With continuous actions the body first coasts
    to rest, so only the drift after that counts, and a goal's change counts only if the goal is undone.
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
    """Repeats `action` for `steps` steps, and returns the flattened observation."""
    for _ in range(steps):
        if not episode.outcome.last:
            episode.step(action)
    return vector.flattened(episode.observation)


def _moments(agent: Agent) -> Iterator[tuple[Recorder, InteractivePolicy, np.ndarray]]:
    """Yields an endless series of moments for a trial, each with the action that led to it.

    They also come at fixed intervals, so an agent that reaches no goal still has some.
    """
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
    """Returns the candidate ways to wait.

    Some keep entries of the last action, which a gripper needs, as do all joints under position control.
    """
    spec, controls = env.action_spec, env.keyboard_controls
    if controls.idle is None and isinstance(spec, ActionSpec) and len(spec.sizes) == 1:
        return [Idling((value,)) for value in range(spec.sizes[0])]
    idle = controls.idle or spec.controls().idle or ()
    if isinstance(spec, ActionSpec) or (controls.idle and controls != spec.controls()):
        return [Idling(idle)]
    singles = [(entry,) for entry in range(len(idle))] if 1 < len(idle) <= _MOST_ENTRIES else []
    return [Idling(idle, kept) for kept in ((), *singles, tuple(range(len(idle))))]
