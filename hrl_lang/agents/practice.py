"""The environment in which a low level learns by RL: it is told sub-goals, and paid for reaching them."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, Num, PRNGKeyArray

from hrl_lang.agents.network import Instructed
from hrl_lang.envs.protocol import Outcome, State
from hrl_lang.envs.wrappers import Wrapper


class PracticeState(struct.PyTreeNode):
    inner: State
    subgoal: Int[Array, ""]
    taken: Int[Array, ""]  # Steps since it was told.
    key: PRNGKeyArray


class Practice(Wrapper):
    """Tells one of the environment's sub-goals at random, and another when that is reached or `steps` have passed.

    Observation: the environment's, and the sentence.
    Reward: 1 for reaching the sub-goal that was told. The return is cut wherever a new one is told.
    End: the environment's.
    """

    sentences: Int[Array, "subgoals tokens"]
    steps: int = struct.field(pytree_node=False)

    def start(self, key: PRNGKeyArray) -> PracticeState:
        key, level_key, subgoal_key = jax.random.split(key, 3)
        return PracticeState(self.env.start(level_key), self._draw(subgoal_key), jnp.int32(0), key)

    def advance(self, state: PracticeState, action: Num[Array, " action"]) -> tuple[PracticeState, Outcome]:
        inner, outcome = self.env.advance(state.inner, action)
        reached = self.env.subgoals_reached(self.env.observe(state.inner), self.env.observe(inner))[state.subgoal]
        is_over = reached | (state.taken + 1 >= self.steps)
        key, subgoal_key = jax.random.split(state.key)
        subgoal, taken = jnp.where(is_over, self._draw(subgoal_key), state.subgoal), (state.taken + 1) * ~is_over
        return PracticeState(inner, subgoal, taken, key), outcome.replace(reward=reached.astype(jnp.float32))

    def observe(self, state: PracticeState) -> Instructed:
        return Instructed(self.env.observe(state.inner), self.sentences[state.subgoal])

    def step_discount(self, state: PracticeState, discount: float) -> Float[Array, ""]:
        return jnp.where(state.taken == 0, 0.0, discount)

    def _draw(self, key: PRNGKeyArray) -> Int[Array, ""]:
        return jax.random.randint(key, (), 0, len(self.sentences))
