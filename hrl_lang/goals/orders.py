"""A person's orders to an agent with a plan. It first does what an order needs, and stops when the order is done."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Num, PRNGKeyArray, PyTree

from hrl_lang.agents.interactive import InteractivePolicy
from hrl_lang.agents.policy import Policy
from hrl_lang.envs import BoxSpec, Environment
from hrl_lang.goals.goals import Goals
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.tracker import Progress
from hrl_lang.language.matching import Matcher
from hrl_lang.language.menu import Menu
from hrl_lang.language.tokenizer import Tokenizer


class Status(NamedTuple):
    done: list[str]  # In this episode.
    doing: str  # Empty once an order is done.
    remaining: list[str]  # After that: of the order, or without one of the plan.


class PlanPolicy(InteractivePolicy):
    def __init__(
        self, policy: Policy, env: Environment, tokenizer: Tokenizer | Menu, key: PRNGKeyArray, plan: Plan
    ) -> None:
        super().__init__(policy, env, tokenizer, key)
        self._plan, self._goals, self._matcher = plan, Goals(env, plan.goals), Matcher(plan.sentences)
        self._progress: Progress = policy.rule.start()
        self._text: str | None = None
        self._targets: list[int] | None = None  # The steps that the order still asks for. None if there is no order.
        self._is_repeat: bool | None = None  # Whether the first of them has happened before. None until it is begun.
        idle, kind = env.keyboard_controls.idle, np.float32 if isinstance(env.action_spec, BoxSpec) else np.int32
        self._idle = None if idle is None else np.array(idle, kind)

    @property
    def sentence(self) -> str:
        return "" if self._targets == [] else super().sentence

    @property
    def status(self) -> Status:
        """As of the last observation."""
        sentences, happened = self._plan.sentences, np.asarray(self._progress.happened)
        if self._targets is None:
            wanted = list(max(self._plan.routes, key=lambda route: happened[list(route)].sum()))
            wanted = [step for step in wanted if not happened[step]]
        else:
            wanted = [step for target in self._targets for step in (*self._missing(target), target)]
        remaining = [sentences[step] for step in dict.fromkeys(wanted) if sentences[step] != self.sentence]
        return Status([sentences[step] for step in np.flatnonzero(happened)], self.sentence, remaining)

    def tell(self, sentence: str | None) -> None:
        """Gives an order in any words, and None hands back. Repeating one that is under way changes nothing."""
        if sentence is None:
            self._targets = None
            super().tell(None)
        elif not (self._targets and sentence == self._text):
            understood = [] if sentence == "" else self._matcher.understand(sentence)
            self._targets = [self._plan.sentences.index(one) for one in understood]
            self._text, self._is_repeat = sentence, None
            if self._targets:
                super().tell(self._plan.sentences[self._next_step(self._targets[0])])

    def act(self, observation: PyTree) -> Num[np.ndarray, " action"]:
        before, self._progress = self._progress, self.progress_at(observation)
        while self._targets and self._is_finished(self._targets, before):
            self._targets, self._is_repeat, before = self._targets[1:], None, self._progress
        if self._targets:
            super().tell(self._plan.sentences[self._next_step(self._targets[0])])
        action = super().act(observation)
        return self._idle.copy() if self._targets == [] and self._idle is not None else action

    def _is_finished(self, targets: list[int], before: Progress) -> bool:
        """Whether the first is. On beginning it, "get wood" becomes the next of the plan's times for that."""
        plan, now = self._plan, self._progress
        if self._is_repeat is None:
            later = np.flatnonzero((plan.event_of == plan.event_of[targets[0]]) & ~np.asarray(before.happened))
            targets[0] = int(min(later[later >= targets[0]], default=targets[0]))
            self._is_repeat = bool(before.happened[targets[0]])
        target = targets[0]
        if not self._is_repeat:
            return bool(now.happened[target])
        is_counted = sum(plan.event_of == plan.event_of[target]) > 1 or plan.goals[target].reading.is_momentary
        holds = self._goals.passes(now.levels)
        return bool(now.levels[target] > before.levels[target] if is_counted else holds[target])

    def _missing(self, target: int) -> list[int]:
        """The steps before `target` that have not happened or have been undone, in the route that lacks the fewest."""
        plan, holds, ways = self._plan, self._goals.passes(self._progress.levels), []
        for route in (number for number, steps in enumerate(plan.routes) if target in steps):
            missing = set(np.flatnonzero(plan.before[route, :, target] & ~np.asarray(self._progress.happened)).tolist())
            first = min(missing, default=target)
            for own, need, step in sorted(plan.needs, key=lambda need: -need[2]):
                if own == route and step <= first and step in {target, *missing} and not holds[need]:
                    missing.add(need)
            ways.append(sorted(missing))
        return min(ways, key=len)

    def _next_step(self, target: int) -> int:
        missing = self._missing(target)
        due = [step for step in missing if self._progress.due[step]]
        standing = [step for step in due if self._plan.sentences[step] == self.sentence]
        return [*standing, *due, *missing, target][0]
