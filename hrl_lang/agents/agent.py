"""A trained agent: its settings, its weights and its world."""

import dataclasses
import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

import align
from hrl_lang import seeds, trees
from hrl_lang.agents import rollout
from hrl_lang.agents.hierarchy import Hierarchy
from hrl_lang.agents.inputs import Inputs
from hrl_lang.agents.interactive import Idling, InteractivePolicy
from hrl_lang.agents.network import Network, Params
from hrl_lang.agents.policy import Level, Perceiver, Policy, TopLevel
from hrl_lang.agents.turns import Tracker, TurnRule
from hrl_lang.config import Config, HierarchyConfig, OffPolicyConfig, Role
from hrl_lang.envs.protocol import Environment
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError, check_count
from hrl_lang.language.listener import Listener
from hrl_lang.language.menu import Menu
from hrl_lang.language.own_words import OwnWords
from hrl_lang.language.repertoire import Repertoire
from hrl_lang.language.tokenizer import Tokenizer

PERCEPTION = "perception"  # The name of a perceiver's weights.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Agent:
    """A high level over a low level, or a flat agent, from `hrl_lang.load`.

    `policy`, `understand`, `follow`, `subgoals` and `plan` are public.
    """

    config: Config
    world: World
    tokenizer: Tokenizer | Menu
    params: dict[str, Params]  # By role, and any perceiver's.
    speech_vocabulary: int  # The decoder stops at the last token that its demonstrations used.
    sentences: tuple[str, ...] = ()  # The commonest in the demonstrations that the user gave, or else the plan's.
    inputs: Inputs = ()
    repertoire: Repertoire | None = None
    tracker: Callable[[Environment], Tracker] | None = None  # Set if a turn ends once its goal is reached.

    @property
    def plan(self) -> align.Plan | None:
        """The order of the steps, as `align` keeps it. It is None for an agent without a plan."""
        return None

    @property
    def subgoals(self) -> list[str]:
        """A sentence for each step of the plan, in an order that works. It is empty for an agent without a plan."""
        return []

    @property
    def speaks(self) -> bool:
        return "high" in self.params

    @property
    def episodes_at_once(self) -> int:
        """The number of parallel episodes in evaluation.

        An instance of a hosted robot takes a second to create, and its environment already has two.
        """
        if not isinstance(self.config, OffPolicyConfig):
            return rollout.BATCH
        return 2 if self.world.make().is_hosted else self.config.evaluation.curve_episodes

    @property
    def perceiver(self) -> Perceiver | None:
        return self.world.perceiver(self.params[PERCEPTION]) if self.world.perceiver else None

    def __repr__(self) -> str:
        return f"<Agent: {self.config.agent}, in {', '.join(self.world.tasks)}>"

    def policy(self, seed: int = 0) -> InteractivePolicy:
        """A policy for one episode in your own loop: `action = policy(observation)`."""
        return self.interactive(self.world.make(), seeds.key(seed, seeds.Stream.EVALUATION))

    def follow(self, sentence: str, key: PRNGKeyArray, steps: int = 8, task: str | None = None) -> PyTree:
        """Has the low level alone follow `sentence` from the start of a fresh level. It can be jitted and vmapped.

        It gives the start and each step, as the environment's `summarize_path` does: by default, the observations.
        """
        env = self.hierarchy(self.world.make(self.world.playable[0] if task is None else task))
        if not isinstance(key, jax.Array | np.ndarray):
            raise InputError(f"The key must come from `jax.random.key(seed)`, not be {key!r}.")
        env = env.replace(turn=TurnRule(check_count("steps", steps, least=0)))
        understood = [] if sentence == "" else self.understand(sentence)
        if len(understood) > 1:
            raise InputError(f"`follow` takes one sentence, not {understood}; give these to `hrl_lang.command`.")
        return _follow(env, self.tokenizer.encode(understood or [sentence])[0], key)

    def understand(self, text: str) -> list[str]:
        """The sentences that it would follow for `text`, in order, and none for "stop". Raises `NotUnderstood`."""
        self.check_follows()
        return self.listener.understand(text)

    @functools.cached_property
    def listener(self) -> Listener:
        kind: Any = pkgutil.resolve_name(self.world.entry.listener) if self.world.entry.listener else OwnWords
        listener = kind([*dict.fromkeys([*self.world.make().subgoal_sentences, *self.sentences])], self.tokenizer)
        listener.can_stop = self.idling is not None
        return listener

    @functools.cached_property
    def idling(self) -> Idling | None:
        idle = self.world.make().keyboard_controls.idle
        return Idling(idle) if idle else None

    def interactive(self, env: Environment, key: PRNGKeyArray) -> InteractivePolicy:
        return InteractivePolicy(self, env, key)

    def pure_policy(self, env: Environment) -> Policy:
        if not trees.is_finite(self.params):
            raise InputError("The agent's weights hold NaN or infinity, so its actions mean nothing; train it again.")
        rule = self.turn_rule(env)
        return Policy(self.top_level(rule), self.level("low"), rule, self.perceiver)

    def level(self, role: Role) -> Level | None:
        return Level(self.network(role), self.params[role]) if role in self.params else None

    def top_level(self, rule: TurnRule) -> TopLevel | None:
        top = self.level(self.config.roles[-1])
        if top and isinstance(self.config, HierarchyConfig) and self.config.has_standing_orders:
            return top.replace(network=top.network.clone(temperature=self.config.high.temperature))
        return top

    def hierarchy(self, env: Environment) -> Hierarchy:
        """Returns `env` wrapped in the frozen low level, so that its action is a sentence."""
        self.check_follows()
        low, discount = self.network("low"), self.config.stage("high").discount
        return Hierarchy(self.perceived(env), self.params["low"], self.turn_rule(env), low, discount)

    def perceived(self, env: Environment) -> Environment:
        return self.perceiver.around(env) if self.perceiver else env

    def check_follows(self) -> None:
        if "low" not in self.params:
            raise InputError("A flat agent does not follow sentences; give a hierarchical run.")

    def turn_rule(self, env: Environment) -> TurnRule:
        tracker = self.tracker(env) if self.tracker and self.config.turn.until_reached else None
        return TurnRule(self.config.turn.steps, tracker, self.config.has_standing_orders, self.repertoire)

    def network(self, role: Role) -> Network:
        stage = self.config.stage(role)
        remembers = stage.network.remembers_objects and stage.network.encoder == "objects"
        return Network(
            role,
            stage.network,
            self.tokenizer.size if role == "low" else self.speech_vocabulary,
            self.world.make().action_spec,
            has_value=role != "low" or stage.w_rl > 0,
            sentence_tokens=self.tokenizer.max_tokens,
            inputs=self.inputs,
            standing_orders=self.config.has_standing_orders,
            remembered=stage.network.heads * self.input_spec["objects"].shape[-1] if remembers else 0,
        )

    @functools.cached_property
    def input_spec(self) -> PyTree[jax.ShapeDtypeStruct]:
        """The spec of the observation that the networks receive."""
        return self.perceived(self.world.make()).observation_spec

    def with_params(self, name: str, params: Params) -> "Agent":
        return dataclasses.replace(self, params={**self.params, name: params})


@jax.jit
def _follow(env: Hierarchy, sentence: Int[Array, " tokens"], key: PRNGKeyArray) -> PyTree:
    start = env.start(key)
    _, _, path = env.follow(start, sentence)
    states = jax.tree.map(lambda first, rest: jnp.concatenate([first[None], rest]), start.world, path)
    return env.world.summarize_path(states)
