"""A frozen low level around a world is an environment whose action is a sentence."""

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.envs.protocol import ActionSpec, Environment, Outcome, State, no_outcome
from hrl_lang.language import STEPS_PER_SENTENCE
from hrl_lang.language.tokenizer import MAX_TOKENS


class HierarchyState(struct.PyTreeNode):
    world: State
    memory: Memory
    key: PRNGKeyArray


class Hierarchy(Environment):
    """The world as the high level meets it.

    Observation: the world's.
    Action: a sentence, as int32 [24] tokens. It is all that reaches the low level, which follows it for 8 steps.
    Reward: the sum over those steps.
    End: the world's. The steps that remain of the 8 are not taken.
    """

    world: Environment
    params: Params
    low: Network = struct.field(pytree_node=False)

    @property
    def action_spec(self) -> ActionSpec:
        return ActionSpec((self.low.vocabulary,) * MAX_TOKENS)

    def start(self, key: PRNGKeyArray) -> HierarchyState:
        # The world gets the key itself, so that a key means the same level with or without the hierarchy.
        return HierarchyState(self.world.start(key), self.low.blank_memory(), jax.random.fold_in(key, 2**31))

    def advance(self, state: HierarchyState, action: Int[Array, " tokens"]) -> tuple[HierarchyState, Outcome]:
        return self.follow(state, action)[:2]

    def observe(self, state: HierarchyState) -> PyTree:
        return self.world.observe(state.world)

    def follow(
        self, state: HierarchyState, sentence: Int[Array, " tokens"], steps: int = STEPS_PER_SENTENCE
    ) -> tuple[HierarchyState, Outcome, State]:
        """`advance`, with the world's state after each motor step too."""
        chex.assert_shape(sentence, (MAX_TOKENS,))
        heard = self.low.bind(self.params).listen(sentence)

        def motor_step(carry: tuple[State, Memory, Outcome], key: PRNGKeyArray) -> tuple[tuple, State]:
            world, memory, so_far = carry
            memory, action = self.low.bind(self.params).act(
                memory, self.world.observe(world), jnp.bool(False), key, heard
            )
            after, outcome = self.world.advance(world, action)
            outcome = outcome.replace(reward=so_far.reward + outcome.reward)
            world, outcome = trees.select(so_far.last, (world, so_far), (after, outcome))
            return (world, memory, outcome), world

        keys = jax.random.split(state.key, steps + 1)
        (world, memory, outcome), path = jax.lax.scan(motor_step, (state.world, state.memory, no_outcome()), keys[1:])
        return HierarchyState(world, memory, keys[0]), outcome, path
