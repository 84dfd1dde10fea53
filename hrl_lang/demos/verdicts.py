"""Applies the definition of success to a whole demonstration set."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from hrl_lang import trees
from hrl_lang.demos.demonstrations import Demonstrations, Episode
from hrl_lang.envs import Environment, success
from hrl_lang.envs.protocol import states_success


def judged(demos: Demonstrations, env: Environment | None = None) -> tuple[Demonstrations, success.Rule]:
    """Infers the set's success rule, and returns the set with every episode judged by it, and the rule.

    If the environment reports success but the set recorded none, all its episodes count as successes.
    """
    played = list(map(_played, demos.episodes, _rewards(demos)))
    rule = success.rule_for(played, are_demonstrations=True)
    verdicts = [rule.judge(one) for one in played]
    rewards_agree = verdicts == [rule.judge(one._replace(stated=None)) for one in played]
    if env and states_success(env):
        verdicts = verdicts if any(verdicts) else [one.stated is not False for one in played]
        rule = success.Rule("stated", None)
    elif not rewards_agree and any(episode.success_step for episode in demos.episodes):
        rule = success.Rule("stated", None)  # Some environments report success only once it comes.
    elif not rewards_agree and rule.kind == "ended":
        rule = success.Rule("undefined", None)
    episodes = [
        dataclasses.replace(one, success=verdict) for one, verdict in zip(demos.episodes, verdicts, strict=True)
    ]
    return Demonstrations(episodes, demos.frames), rule


def until_success(demos: Demonstrations) -> Demonstrations:
    """Cuts each episode at the step at which success was first reported."""
    lengths = [episode.success_step or episode.steps for episode in demos.episodes]
    if lengths == [episode.steps for episode in demos.episodes]:
        return demos
    episodes = [
        dataclasses.replace(one, steps=steps, utterances=tuple(said for said in one.utterances if said.step < steps))
        for one, steps in zip(demos.episodes, lengths, strict=True)
    ]
    rows = np.concatenate([start + np.arange(steps + 1) for start, steps in zip(demos.starts, lengths, strict=False)])
    return Demonstrations(episodes, trees.index(demos.frames, rows))


def _rewards(demos: Demonstrations) -> Sequence[np.ndarray]:
    rewards = np.asarray(demos.frames.reward)
    return [rewards[start : end - 1] for start, end in itertools.pairwise(demos.starts)]


def _played(episode: Episode, rewards: np.ndarray) -> success.Played:
    terminated = episode.success if episode.terminated is None else episode.terminated
    return success.Played(rewards, terminated and episode.steps > 0, episode.success if episode.is_stated else None)
