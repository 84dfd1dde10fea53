"""A team of agents with no weights in common, as one `Network` for the project's learner."""

import math
from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from experiments.diamond import senses
from experiments.diamond.subgoals import Briefing
from hrl_lang.agents import heads
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.config import Architecture
from hrl_lang.envs import ActionSpec

_DECAYS = 0.7, 0.95  # Of the two running means of the facing.


class Team(Network):
    """Each agent is a perceptron with two hidden layers, and the observation says which one acts.

    The memory is not learned: it is the recent mean of the facing, which is enough to hold a course.
    The features are the logits followed by the value.
    """

    agents: int = 1

    def setup(self) -> None:
        width = self.architecture.width
        self.layers = [_Dense(self.agents, width), _Dense(self.agents, width)]
        assert isinstance(self.actions, ActionSpec)
        self.output = _Dense(self.agents, self.actions.sizes[0] + 1, scale=0.01)
        self.head = _Logits(self.actions.sizes, self.dtype)

    @property
    def policy(self) -> heads.IndependentHead:
        return self.head

    def __call__(
        self, memory: Memory, observation: Briefing, first: Bool[Array, "time *batch"], sentence: Any = None
    ) -> tuple[Memory, Float[Array, "time *batch features"]]:
        chex.assert_tree_shape_prefix(observation, first.shape)
        memory, courses = jax.lax.scan(_remember, memory, (observation.seen.facing, first))
        now, courses = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[first.ndim :]), (observation, courses))
        facing = now.seen.facing
        x = jnp.concatenate([senses.describe(now.seen), *(senses.to_own(one, facing) for one in courses)], axis=-1)

        place, rows, owners = sort_into_blocks(now.agent, self.agents)
        x = x[rows]
        for layer in self.layers:
            x = nn.relu(layer(x, owners))
        x = self.output(x, owners).reshape(rows.size, -1)[place]
        # Actions 1 to 4 are the moves, which an agent chooses relative to its facing.
        return memory, x.at[:, 1:5].set(senses.from_own(x[:, 1:5], facing)).reshape(*first.shape, -1)

    def value(self, features: Float[Array, "*batch features"]) -> Float[Array, "*batch"]:
        return features[..., -1]

    @nn.nowrap
    def initial_params(self, key: PRNGKeyArray, observation_spec: PyTree[jax.ShapeDtypeStruct]) -> Params:
        observation = jax.tree.map(lambda spec: jnp.zeros((1, *spec.shape), spec.dtype), observation_spec)
        return dict(self.init(key, self.blank_memory(), observation, jnp.ones(1, bool)))


def make(agents: int, width: int, actions: int) -> Team:
    # The learner's "high" role is the one with a value and without sentences to hear or to predict on the side.
    shape = Architecture("", 0, 0, 0, width=width, memory=4, text_width=0, autoregressive_motor=False)
    return Team("high", shape, vocabulary=0, actions=ActionSpec((actions,)), agents=agents)


def sort_into_blocks(
    agent: Int[Array, " count"], agents: int
) -> tuple[Int[Array, " count"], Int[Array, "blocks size"], Int[Array, " blocks"]]:
    """Groups rows into blocks of one agent each, so that a row pays for its own agent and not for all.

    Gives each row's place in the flattened blocks, the row at each place, and each block's agent.
    """
    count = len(agent)
    size = math.ceil(2 * math.sqrt(count))  # Balances padding against fetching weights.
    blocks = min(count, (count - 1) // size + agents)
    ranks = jnp.cumsum(jax.nn.one_hot(agent, agents, dtype=jnp.int32), axis=0)
    needed = -(-ranks[-1] // size)
    place = size * (jnp.cumsum(needed) - needed)[agent] + ranks[jnp.arange(count), agent] - 1
    rows = jnp.zeros(blocks * size, jnp.int32).at[place].set(jnp.arange(count)).reshape(blocks, size)
    return place, rows, agent[rows[:, 0]]


def _remember(memory: Memory, now: tuple[Array, Array]) -> tuple[Memory, Memory]:
    facing, first = now
    fast, slow = (
        decay * jnp.where(first[..., None], 0, mean) + (1 - decay) * jax.nn.one_hot(facing, 4)
        for decay, mean in zip(_DECAYS, memory, strict=True)
    )
    return (fast, slow), (fast, slow)


class _Dense(nn.Module):
    """A dense layer for each agent."""

    agents: int
    width: int
    scale: float = 2.0

    @nn.compact
    def __call__(
        self, x: Float[Array, "blocks size inputs"], owners: Int[Array, " blocks"]
    ) -> Float[Array, "blocks size width"]:
        initial = nn.initializers.variance_scaling(self.scale, "fan_in", "normal", batch_axis=0)
        kernel = self.param("kernel", initial, (self.agents, x.shape[-1], self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.agents, 1, self.width))
        return x @ kernel[owners] + bias[owners]


class _Logits(heads.IndependentHead):
    def logits(self, features: Float[Array, "*batch features"]) -> Float[Array, "*batch 1 choices"]:
        return features[..., None, :-1]
