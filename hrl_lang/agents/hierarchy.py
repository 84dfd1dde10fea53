"""A frozen low level around a world is an environment whose action is a sentence."""

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, PyTree

from hrl_lang import seeds, trees
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Instructed, Network, Params
from hrl_lang.agents.turns import TurnRule
from hrl_lang.envs.protocol import ActionSpec, Environment, Outcome, State, no_outcome
from hrl_lang.language.tokenizer import END

_SLOW_PACES = 0.15, 0.7


class HierarchyState(struct.PyTreeNode):
    world: State
    memory: Memory
    key: PRNGKeyArray
    taken: Int[Array, ""] | None = None  # The motor steps of the last turn, where turns differ in length.
    order: Int[Array, " tokens"] | None = None  # The current order, with `TurnRule.standing_orders`.
    pace: Float[Array, ""] | None = None  # The share of a turn's steps that are taken, where some episodes are slow.


class Hierarchy(Environment):
    """The environment that the high level acts in.

    Observation: the world's. With standing orders, it is `Instructed`.
    Action: a sentence, as int32 tokens. It is all that reaches the low level, which follows it for one turn.
    Reward: the sum over the turn's steps.
    End: the world's. The steps that remain of the turn are not taken.

    Where turns differ in length this is a semi-Markov process. `discount` is that of a full turn, so after `k` of its
    `n` steps both a reward and the future are discounted by `discount ** (k / n)`.

    In `slow_share` of the episodes a turn has only a few steps, so that the high level learns to wait for a person.
    """

    world: Environment
    params: Params
    turn: TurnRule
    low: Network = struct.field(pytree_node=False)
    discount: float = struct.field(pytree_node=False, default=1.0)
    slow_share: float = struct.field(pytree_node=False, default=0.0)

    @property
    def action_spec(self) -> ActionSpec:
        return ActionSpec((self.low.vocabulary,) * self.low.sentence_tokens)

    def start(self, key: PRNGKeyArray) -> HierarchyState:
        # The world gets the key itself, so that a key means the same level with or without the hierarchy.
        taken, pace = None if self.turn.tracker is None and not self.slow_share else jnp.int32(0), None
        if self.slow_share:
            (is_slow, how_slow), (least, most) = jax.random.uniform(seeds.policy_keys(key)[1], (2,)), _SLOW_PACES
            pace = jnp.where(is_slow < self.slow_share, least + how_slow * (most - least), 1)
        order = jnp.full(self.low.sentence_tokens, END, jnp.int32) if self.turn.standing_orders else None
        memory, low_key = self.low.blank_memory(), seeds.policy_keys(key)[0]
        return HierarchyState(self.world.start(key), memory, low_key, taken, order, pace)

    def advance(self, state: HierarchyState, action: Int[Array, " tokens"]) -> tuple[HierarchyState, Outcome]:
        return self.follow(state, action if state.order is None else self.turn.next_order(state.order, action))[:2]

    def observe(self, state: HierarchyState) -> PyTree:
        seen = self.world.observe(state.world)
        return seen if state.order is None else Instructed(seen, state.order)

    def step_discount(self, state: HierarchyState, discount: float) -> Float[ArrayLike, ""]:
        return discount if state.taken is None else discount ** (state.taken / self.turn.steps)

    def follow(self, state: HierarchyState, sentence: Int[Array, " tokens"]) -> tuple[HierarchyState, Outcome, State]:
        """Like `advance`, but also returns the world's state after each motor step, repeated once the turn is over."""
        chex.assert_rank(sentence, 1)
        low = self.low.bind(self.params)
        encoded, memory = low.encode_sentence(sentence), state.memory
        if state.order is not None:
            memory = trees.select(jnp.any(sentence != state.order), self.low.blank_memory(), memory)
        steps: Array | int = self.turn.steps
        if state.pace is not None:
            steps = jnp.sum(jax.random.uniform(jax.random.fold_in(state.key, 2**31), (self.turn.steps,)) < state.pace)

        def motor_step(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, State]:
            world, memory, so_far, taken, progress = carry
            observation = self.world.observe(world)
            progress, is_over = self.turn.check(progress, sentence, taken, observation)
            is_over |= so_far.last | (taken >= steps)
            memory, action = low.act(memory, observation, jnp.bool(False), key, encoded)
            world, outcome = self.world.advance(world, action)
            weight = 1 if self.turn.tracker is None else self.discount ** (taken / self.turn.steps)
            outcome = outcome.replace(reward=so_far.reward + weight * outcome.reward)
            carry = trees.select(is_over, carry, (world, memory, outcome, taken + 1, progress))
            return carry, carry[0]

        keys = jax.random.split(state.key, self.turn.steps + 1)
        start = state.world, memory, no_outcome(), jnp.int32(0), self.turn.start()
        (world, memory, outcome, taken, _), path = jax.lax.scan(motor_step, start, keys[1:])
        taken, order = None if state.taken is None else taken, None if state.order is None else sentence
        return HierarchyState(world, memory, keys[0], taken, order, state.pace), outcome, path
