"""The one definition of success, for recording, importing, training and evaluation.

An episode succeeds if that is stated: by the user, by the environment's `is_success`, or by its `info` at any step.
Otherwise it succeeds if it terminates on a reward above a threshold (`bar`), which `rule_for` infers from episodes.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

INFO_KEYS = "success", "is_success"
_MARGIN = 1.1  # With dense rewards, the last is often slightly the highest even without success.
_WORDS = {
    "stated": "Success is what the environment reports.",
    "paid": "Success is termination on a positive reward.",
    "ended": "Success is termination, since no reward is positive and the demonstrations end that way.",
    "undefined": "Success is undefined, since neither the environment nor its rewards show it.",
}


class Played(NamedTuple):
    """What the definition needs to know of an episode."""

    rewards: Float[np.ndarray, " steps"]
    terminated: bool
    stated: bool | None = None


class Rule(NamedTuple):
    kind: Literal["stated", "paid", "ended", "undefined"] = "paid"
    bar: float | None = 0.0  # What the last reward must exceed, unless success is stated. None means infinity.

    def __str__(self) -> str:
        return _WORDS[self.kind]

    @property
    def least(self) -> float:
        return math.inf if self.bar is None else self.bar

    def judge(self, episode: Played) -> bool:
        if episode.stated is not None:
            return episode.stated
        return bool(episode.terminated and episode.rewards[-1] > self.least)


def in_info(info: Mapping[str, Any]) -> Any:
    """Returns what a step's `info` says about success, or None."""
    return next((info[key] for key in INFO_KEYS if key in info), None)


def rule_for(episodes: Sequence[Played], are_demonstrations: bool = False) -> Rule:
    """Infers the rule from the rewards. Only demonstrations can show that an end without reward is a success."""
    episodes = [episode for episode in episodes if len(episode.rewards)]
    if not episodes:
        return Rule()
    ordinary = np.concatenate([[0.0], *(episode.rewards[:-1] for episode in episodes)])
    ends = np.array([episode.rewards[-1] for episode in episodes if episode.terminated])
    usually_pays, bar = np.median(ordinary) > 0, _MARGIN * float(ordinary.max())
    if np.any(ends > bar):
        return Rule("paid", bar if usually_pays else 0.0)
    if not usually_pays and 2 * np.sum(ends > 0) >= len(episodes):  # Sparse rewards, as high for sub-goals.
        return Rule()
    never_pays = all(episode.rewards.max() <= 0 for episode in episodes)
    if never_pays and are_demonstrations and _ending_is_good(episodes):
        # A final penalty far above a step's cost, such as for a fall, is no success.
        return Rule("ended", 2 * float(ordinary.min() or ends.min()) - 1e-6)
    return Rule("undefined", None) if ordinary.any() else Rule()


def judge_alone(episode: Played) -> bool:
    """Judges one episode as it is recorded. If all its rewards are 0, only the whole set can show a success."""
    return rule_for([episode], are_demonstrations=bool(episode.rewards[:-1].any())).judge(episode)


def by_task(played: Mapping[str, Sequence[Played]], rule: Rule | None = None) -> dict[str, list[bool]]:
    """Judges an agent's episodes, or returns {} if success is undefined. `rule` is the demonstrations', if any."""
    episodes = [episode for own in played.values() for episode in own]
    if rule is None or (rule.kind == "ended" and any(np.any(episode.rewards > 0) for episode in episodes)):
        rule = rule_for(episodes)
    if rule.bar is None and all(episode.stated is None for episode in episodes):
        return {}
    return {task: list(map(rule.judge, own)) for task, own in played.items()}


def _ending_is_good(episodes: Sequence[Played]) -> bool:
    """Returns whether some episodes terminate, and all truncated ones have a lower return than their median."""
    ended, cut = ([one.rewards.sum() for one in episodes if one.terminated == flag] for flag in (True, False))
    return bool(ended) and (not cut or bool(max(cut) < np.median(ended)))
