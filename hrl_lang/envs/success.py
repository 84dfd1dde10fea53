"""The one definition of success, for recording, importing, training and evaluation.

An episode succeeds if that is stated: by the user, by the environment's `is_success`, or by its `info` at any step.
Otherwise it succeeds if it terminates on a reward above a bar, which `rule_for` reads off the episodes at hand.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

INFO_KEYS = "success", "is_success"
_MARGIN = 1.1  # Where every step pays, the last is often the best by a little.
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
    bar: float | None = 0.0  # What the last reward must exceed, where nothing is stated. None is out of reach.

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
    """What a step's `info` says about success, or None."""
    return next((info[key] for key in INFO_KEYS if key in info), None)


def rule_for(episodes: Sequence[Played], are_demonstrations: bool = False) -> Rule:
    """The rule that the rewards call for. Only demonstrations can show that an unpaid end is a good one."""
    episodes = [episode for episode in episodes if len(episode.rewards)]
    if not episodes:
        return Rule()
    ordinary = np.concatenate([[0.0], *(episode.rewards[:-1] for episode in episodes)])
    ends = np.array([episode.rewards[-1] for episode in episodes if episode.terminated])
    usually_pays, bar = np.median(ordinary) > 0, _MARGIN * float(ordinary.max())
    if np.any(ends > bar):
        return Rule("paid", bar if usually_pays else 0.0)
    if not usually_pays and 2 * np.sum(ends > 0) >= len(episodes):  # Sub-goals pay as much, but most steps do not.
        return Rule()
    never_pays = all(episode.rewards.max() <= 0 for episode in episodes)
    if never_pays and are_demonstrations and _ending_is_good(episodes):
        # A fall that costs far more than a step is no success.
        return Rule("ended", 2 * float(ordinary.min() or ends.min()) - 1e-6)
    return Rule("undefined", None) if ordinary.any() else Rule()


def judge_alone(episode: Played) -> bool:
    """For an episode that is being recorded. If nothing pays or costs, only its set can tell that it ended well."""
    return rule_for([episode], are_demonstrations=bool(episode.rewards[:-1].any())).judge(episode)


def by_task(played: Mapping[str, Sequence[Played]], rule: Rule | None = None) -> dict[str, list[bool]]:
    """For an agent's episodes. It is empty if success is undefined. `rule` is that of the demonstrations, if any."""
    episodes = [episode for own in played.values() for episode in own]
    if rule is None or (rule.kind == "ended" and any(np.any(episode.rewards > 0) for episode in episodes)):
        rule = rule_for(episodes)
    if rule.bar is None and all(episode.stated is None for episode in episodes):
        return {}
    return {task: list(map(rule.judge, own)) for task, own in played.items()}


def _ending_is_good(episodes: Sequence[Played]) -> bool:
    """Whether all terminate, but for those that ran out of time and earned less for it."""
    ended, cut = ([one.rewards.sum() for one in episodes if one.terminated == flag] for flag in (True, False))
    return bool(ended) and (not cut or bool(max(cut) < np.median(ended)))
