"""An agent whose high level is a plan."""

import dataclasses
import functools
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray

import align
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.controller import Controller, Units
from hrl_lang.agents.inputs import Inputs
from hrl_lang.agents.interactive import Idling, InteractivePolicy
from hrl_lang.agents.network import Network
from hrl_lang.agents.policy import TopLevel
from hrl_lang.agents.turns import TurnRule
from hrl_lang.config import Config, OffPolicyConfig, Role
from hrl_lang.envs import Environment
from hrl_lang.envs.worlds import World
from hrl_lang.goals import idling
from hrl_lang.goals.chooser import Chooser, PlanSpeaker
from hrl_lang.goals.orders import PlanPolicy
from hrl_lang.goals.plan import Plan
from hrl_lang.goals.tracker import PlanTracker
from hrl_lang.language.listener import Listener
from hrl_lang.language.matching import Matcher
from hrl_lang.language.menu import Menu


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanAgent(Agent):
    """An agent whose sentences are the plan's steps.

    The networks see only a step's event, so "get log" and "get log a 2nd time" share one skill.
    """

    steps: Plan
    insists: bool = False  # See `PlanSpeaker`.

    @classmethod
    def of(cls, config: Config, world: World, plan: Plan, inputs: Inputs) -> "PlanAgent":
        """Returns an agent that has no weights yet."""
        menu, tracker = Menu(plan.sentences), functools.partial(PlanTracker.of, plan)
        agent = cls(config, world, menu, {}, len(plan.events) + 1, plan.sentences, inputs, tracker=tracker, steps=plan)
        return dataclasses.replace(agent, insists=isinstance(config, OffPolicyConfig))

    @property
    def plan(self) -> align.Plan:
        return self.steps.order

    @property
    def subgoals(self) -> list[str]:
        return list(self.sentences)

    @property
    def speaks(self) -> bool:
        return True

    @functools.cached_property
    def listener(self) -> Listener:
        return Matcher(self.subgoals, {text: self.subgoals[step] for step, text in self.steps.wordings})

    @functools.cached_property
    def idling(self) -> Idling:
        return idling.least_harmful(self)

    def interactive(self, env: Environment, key: PRNGKeyArray) -> InteractivePolicy:
        return PlanPolicy(self, env, key, self.steps)

    def top_level(self, rule: TurnRule) -> TopLevel:
        return PlanSpeaker(rule, self.level("high"), np.array(self.insists))

    def network(self, role: Role) -> Any:
        stage = self.config.stage(role)
        if isinstance(self.config, OffPolicyConfig):
            units = Units(self.world.make().action_spec)
            return Controller(self.inputs[0], units, len(self.sentences), stage.network.width)  # type: ignore[arg-type]
        return (Network if role == "low" else Chooser)(
            role,
            stage.network,
            self.speech_vocabulary,
            self.world.make().action_spec,
            has_value=stage.w_rl > 0,
            sentence_tokens=1,
            inputs=self.inputs,
            meanings=(0, *(1 + self.steps.event_of).tolist()),
        )
