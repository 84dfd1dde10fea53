"""A trained agent: its settings, its weights and its world."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

import align
from hrl_lang import seeds, trees
from hrl_lang.agents.chooser import Chooser
from hrl_lang.agents.guide import Guide
from hrl_lang.agents.hierarchy import Hierarchy
from hrl_lang.agents.inputs import Inputs
from hrl_lang.agents.interactive import InteractivePolicy
from hrl_lang.agents.network import Network, Params
from hrl_lang.agents.perceiver import Perceived, Perceiver
from hrl_lang.agents.policy import Level, Policy
from hrl_lang.agents.turns import TurnRule
from hrl_lang.config import Config, Role
from hrl_lang.envs.protocol import Environment
from hrl_lang.envs.worlds import World
from hrl_lang.errors import InputError, check_count
from hrl_lang.language.menu import Menu
from hrl_lang.language.repertoire import Repertoire
from hrl_lang.language.tokenizer import Tokenizer


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Agent:
    """A high level over a low level, or a flat agent, from `hrl_lang.load`.

    `policy`, `follow`, `subgoals` and `plan` are public.
    """

    config: Config
    world: World
    tokenizer: Tokenizer | Menu
    params: dict[Role, Params]
    speech_vocabulary: int  # The decoder stops at the last token that its demonstrations used.
    sentences: tuple[str, ...] = ()  # The commonest in the demonstrations that the user gave, or else the plan's.
    inputs: Inputs = ()
    guide: Guide | None = None
    repertoire: Repertoire | None = None
    perceiver: Perceiver | None = None

    @property
    def plan(self) -> align.Plan | None:
        return self.guide.plan if self.guide else None

    @property
    def subgoals(self) -> list[str]:
        """A sentence for each step of the plan, in an order that works. It is empty for an agent without a plan."""
        return [self.sentences[subgoal] for subgoal in self.guide.step_subgoals] if self.guide else []

    def __repr__(self) -> str:
        return f"<Agent: {self.config.agent}, in {', '.join(self.world.tasks)}>"

    def policy(self, seed: int = 0) -> InteractivePolicy:
        """A policy for one episode in your own loop: `action = policy(observation)`."""
        return self.interactive(self.world.make(), seeds.key(seed, seeds.Stream.EVALUATION))

    def follow(self, sentence: str, key: PRNGKeyArray, steps: int = 8, task: str | None = None) -> PyTree:
        """Has the low level alone follow `sentence` from the start of a fresh level. It can be jitted and vmapped.

        It gives the start and each step: the avatar's path in the key and gate tasks, and elsewhere the observations.
        """
        env = self.hierarchy(self.world.make(self.world.playable[0] if task is None else task))
        if not isinstance(key, jax.Array | np.ndarray):
            raise InputError(f"The key must come from `jax.random.key(seed)`, not be {key!r}.")
        env = env.replace(turn=TurnRule(check_count("steps", steps, least=0)))
        return _follow(env, self.tokenizer.encode_whole(sentence), key)

    def interactive(self, env: Environment, key: PRNGKeyArray) -> InteractivePolicy:
        return InteractivePolicy(self.pure_policy(env), self.tokenizer, key)

    def pure_policy(self, env: Environment) -> Policy:
        if not trees.is_finite(self.params):
            raise InputError("The agent's weights hold NaN or infinity, so its actions mean nothing; train it again.")
        levels = {role: Level(self.network(role), params) for role, params in self.params.items()}
        if self.config.has_standing_orders and (top := levels.get("high")):
            levels["high"] = top.replace(network=top.network.clone(temperature=self.config.high.temperature))
        if self.guide and "high" not in levels:  # With weights of zero, the high level is the plan.
            high = self.network("high")
            shapes = jax.eval_shape(lambda: high.initial_params(jax.random.key(0), env.observation_spec))
            levels["high"] = Level(high, jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes))
        return Policy(
            levels.get(self.config.roles[-1]), levels.get("low"), self.turn_rule(env), env, self.guide, self.perceiver
        )

    def hierarchy(self, env: Environment) -> Hierarchy:
        """`env` inside the frozen low level."""
        self.check_follows()
        low, discount = self.network("low"), self.config.high.discount
        return Hierarchy(self.perceived(env), self.params["low"], self.turn_rule(env), low, discount)

    def perceived(self, env: Environment) -> Environment:
        return Perceived(env, self.perceiver) if self.perceiver else env

    def without_perceiver(self) -> "Agent":
        """The same levels in a world that gives them the objects which are really in view."""
        if not self.config.perception.updates:
            return self
        world = dataclasses.replace(self.world, build=lambda *asked: self.world.build(*asked).event_observer)
        return dataclasses.replace(self, world=world, perceiver=None)

    def check_follows(self) -> None:
        if "low" not in self.params:
            raise InputError("A flat agent does not follow sentences; give a hierarchical run.")

    def turn_rule(self, env: Environment) -> TurnRule:
        turn = self.config.turn
        subgoals = self.encode(env.subgoal_sentences) if turn.until_reached else None
        return TurnRule(turn.steps, subgoals, self.config.has_standing_orders, self.repertoire)

    def encode(self, sentences: Sequence[str]) -> Int[Array, "sentences tokens"]:
        return jnp.asarray(self.tokenizer.encode(sentences))

    def network(self, role: Role) -> Network:
        stage = self.config.stage(role)
        kind: Any = Network
        if self.guide and role == "high":
            kind = functools.partial(Chooser, plan_steps=len(self.guide.plan.steps))
        peaks = 0
        if stage.network.remembers_objects and stage.network.encoder == "objects" and not self.guide:
            peaks = stage.network.heads * self._objects_spec.shape[-1]
        return kind(
            role,
            stage.network,
            self.tokenizer.size if role == "low" else self.speech_vocabulary,
            self.world.make().action_spec,
            has_value=role != "low" or stage.w_rl > 0,
            sentence_tokens=self.tokenizer.max_tokens,
            inputs=self.inputs,
            standing_orders=self.config.has_standing_orders,
            peaks=peaks,
        )

    @functools.cached_property
    def _objects_spec(self) -> jax.ShapeDtypeStruct:
        return self.without_perceiver().world.make().observation_spec["objects"]

    def with_params(self, role: Role, params: Params) -> "Agent":
        return dataclasses.replace(self, params={**self.params, role: params})


@jax.jit
def _follow(env: Hierarchy, sentence: Int[Array, " tokens"], key: PRNGKeyArray) -> PyTree:
    start = env.start(key)
    _, _, path = env.follow(start, sentence)
    states = jax.tree.map(lambda first, rest: jnp.concatenate([first[None], rest]), start.world, path)
    return env.world.summarize_path(states)
