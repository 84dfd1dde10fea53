"""A person's orders to an agent with a plan. It first does what an order needs, and stops when the order is done."""

import numpy as np
from jaxtyping import Num, PRNGKeyArray, PyTree

from hrl_lang.agents.agent import Agent
from hrl_lang.agents.interactive import InteractivePolicy, Status
from hrl_lang.envs import Environment
from hrl_lang.goals.goals import Goals
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.tracker import Progress

_PATIENCE = 3  # An order is abandoned after this many times the steps that training allows for one goal.


class PlanPolicy(InteractivePolicy):
    def __init__(self, agent: Agent, env: Environment, key: PRNGKeyArray, plan: Plan) -> None:
        super().__init__(agent, env, key)
        self._plan, self._goals = plan, Goals(env, plan.goals)
        self._patience, self._stalled = _PATIENCE * agent.config.values["low.patience"], 0
        self._progress: Progress = self._policy.rule.start()
        self._targets: list[int] | None = None  # The steps that the order still asks for. None if there is no order.
        self._is_repeat: bool | None = None  # Whether the first of them has happened before. None until it is begun.

    @property
    def sentence(self) -> str:
        return "" if self._is_stopped else super().sentence

    @property
    def status(self) -> Status:
        """`done` counts from the episode's start. `remaining` is the rest of the order or, without one, of the plan."""
        sentences, happened = self._plan.sentences, np.asarray(self._progress.happened)
        if self._targets is None:
            wanted = list(max(self._plan.routes, key=lambda route: happened[list(route)].sum()))
            wanted = [step for step in wanted if not happened[step]]
        else:
            wanted = [step for target in self._targets for step in (*self._missing(target), target)]
        remaining = [sentences[step] for step in dict.fromkeys(wanted) if sentences[step] != self.sentence]
        return Status([sentences[step] for step in np.flatnonzero(happened)], self.sentence, remaining, self._given_up)

    def tell(self, sentence: str | None) -> None:
        """Repeating an order changes nothing while it is under way, and afterwards has it done again."""
        if sentence is None:
            self._targets, self._given_up = None, []
            self.hear(None)
        elif not (self._targets and sentence == self._text):
            self._targets = [self._plan.sentences.index(one) for one in self._understood(sentence)]
            self._text, self._is_repeat, self._stalled, self._given_up = sentence, None, 0, []
            self._hear_next_step()

    def act(self, observation: PyTree) -> Num[np.ndarray, " action"]:
        self._stalled += 1
        return super().act(observation)

    def watch(self, observation: PyTree, action: Num[np.ndarray, " action"] | None = None) -> None:
        self._progress = self.progress_at(observation)
        super().watch(observation, action)

    def track(self, observation: PyTree) -> None:
        before, self._progress = self._progress, self.progress_at(observation)
        self._stalled *= np.array_equal(self._progress.happened, before.happened)
        while self._targets and self._is_finished(self._targets, before):
            self._targets, self._is_repeat, self._stalled, before = self._targets[1:], None, 0, self._progress
        if self._targets and self._stalled > self._patience:
            self._given_up, self._targets = [self._plan.sentences[step] for step in self._targets], []
        self._hear_next_step()

    @property
    def _is_stopped(self) -> bool:
        return self._targets == []

    def _hear_next_step(self) -> None:
        if self._targets and (sentence := self._plan.sentences[self._next_step(self._targets[0])]) != self._told:
            self.hear(sentence)

    def _is_finished(self, targets: list[int], before: Progress) -> bool:
        """Returns whether the first target is finished.

        When a target such as "get wood" is begun, it is replaced by the plan's next occurrence of that event. A step of
        a countdown names its value, so it is finished once the counter is there.
        """
        plan, now = self._plan, self._progress
        goal = plan.goals[targets[0]]
        is_countdown = goal.test == "falls to" and not plan.is_reversal[targets[0]]
        if is_countdown and f"{goal.sentence} a 2nd time" not in plan.sentences:
            return bool(now.happened[targets[0]] and self._goals.passes(now.levels)[targets[0]])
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
        plan, holds, missing_by_route = self._plan, self._goals.passes(self._progress.levels), []
        for route in (number for number, steps in enumerate(plan.routes) if target in steps):
            missing = set(np.flatnonzero(plan.before[route, :, target] & ~np.asarray(self._progress.happened)).tolist())
            first = min(missing, default=target)
            for own, need, step in sorted(plan.needs, key=lambda need: -need[2]):
                if own == route and step <= first and step in {target, *missing} and not holds[need]:
                    missing.add(need)
            missing_by_route.append(sorted(missing))
        return min(missing_by_route, key=len)

    def _next_step(self, target: int) -> int:
        missing = self._missing(target)
        due = [step for step in missing if self._progress.due[step]]
        standing = [step for step in due if self._plan.sentences[step] == self.sentence]
        return [*standing, *due, *missing, target][0]
