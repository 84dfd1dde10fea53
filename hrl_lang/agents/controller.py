"""The low level of the off-policy learner: two policies, and critics that choose between their actions.

This is IBRL (Hu, Mirchandani and Sadigh, 2023), but the cloned policy goes on learning from the agent's own successes.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents import memory as lstm
from hrl_lang.agents import vector
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Params
from hrl_lang.envs.protocol import BoxSpec, Spec

_DROPPED = 26  # The dropout rate in training, in 256ths.
Inputs = Float[Array, "batch inputs"]
Actions = Float[Array, "batch units"]


class Units(NamedTuple):
    """Actions as numbers from -1 to 1. A discrete entry has one for each value, of which the highest is taken."""

    spec: Spec

    @property
    def size(self) -> int:
        return self.spec.shape[0] if isinstance(self.spec, BoxSpec) else sum(self.spec.sizes)

    def encode(self, actions: Num[Array, "batch action"]) -> Actions:
        if isinstance(self.spec, BoxSpec):
            low, high = np.array([[self.spec.low], [self.spec.high]], np.float32)
            return (2 * actions - low - high) / np.where(high > low, high - low, 1)
        return jnp.concatenate([2 * nn.one_hot(actions[:, at], n) - 1 for at, n in enumerate(self.spec.sizes)], axis=1)

    def decode(self, units: Actions) -> Num[Array, "batch action"]:
        if isinstance(self.spec, BoxSpec):
            low, high = np.array([[self.spec.low], [self.spec.high]], np.float32)
            return jnp.clip((low + high + units * (high - low)) / 2, low, high)
        blocks = jnp.split(units, np.cumsum(self.spec.sizes)[:-1], axis=1)
        return jnp.stack([block.argmax(axis=1) for block in blocks], axis=1)

    def nearest(self, units: Actions) -> Actions:
        """The action that would be taken. Gradients pass straight through."""
        if isinstance(self.spec, BoxSpec):
            return units
        return units + jax.lax.stop_gradient(self.encode(self.decode(units)) - units)


class _Policy(nn.Module):
    width: int
    outputs: int

    @nn.compact
    def __call__(self, x: Inputs, dropout_key: PRNGKeyArray | None = None) -> Actions:
        noise = None if dropout_key is None else _random_bytes(dropout_key, (2, len(x)), self.width)
        for layer in range(2):
            x = nn.relu(nn.Dense(self.width)(x))
            x = x if noise is None else x * (noise[layer] >= _DROPPED) * (256 / (256 - _DROPPED))
        return nn.tanh(nn.Dense(self.outputs, kernel_init=nn.initializers.normal(0.01))(x))


def _random_bytes(key: PRNGKeyArray, batch: tuple[int, ...], count: int) -> Int[Array, "*batch count"]:
    """Returns random bytes, four from each 32-bit hash. JAX's own sampler would use one hash for each byte."""
    words = jax.random.bits(key, (*batch, -(-count // 4)), jnp.uint32)
    return jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(*batch, -1)[..., :count]


class _Critic(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: Inputs) -> Float[Array, " batch"]:
        for _ in range(2):
            x = nn.relu(nn.LayerNorm()(nn.Dense(self.width)(x)))
        return nn.Dense(1)(x)[:, 0]


class Controller(nn.Module):
    """The two policies and the critics. It has no memory, and a sentence is the number of a plan step, from 1."""

    inputs: vector.Vector
    units: Units
    steps: int
    width: int

    sentence_tokens = 1

    def setup(self) -> None:
        self.imitator, self.actor = (_Policy(self.width, self.units.size) for _ in range(2))
        self.critics = [_Critic(self.width) for _ in range(2)]

    @nn.nowrap
    def features(self, x: Float[Array, "batch entries"], step: Int[Array, " batch"]) -> Inputs:
        weights = jnp.asarray(self.inputs.weights)[step] if self.inputs.weights else 1
        return jnp.concatenate([self.inputs(x) * weights, nn.one_hot(step, self.steps)], axis=1)

    def logits(self, features: Inputs, actions: Actions) -> Float[Array, "critics batch"]:
        """Returns the logit of each critic's value. The values lie from 0 to 1."""
        both = jnp.concatenate([features, actions], axis=1)
        return jnp.stack([critic(both) for critic in self.critics])

    def best(self, features: Inputs, critics: "Controller | None" = None) -> tuple[Actions, Float[Array, " batch"]]:
        """Returns the better of the two policies' actions and its logit, as scored by the minimum of the critics."""
        proposals = self.units.nearest(jnp.concatenate([self.imitator(features), self.actor(features)]))
        logits = (critics or self).logits(jnp.tile(features, (2, 1)), proposals).min(axis=0).reshape(2, -1)
        return trees.select(logits[1] > logits[0], *jnp.split(proposals, 2)[::-1]), logits.max(axis=0)

    # The methods below have the same interface as those of `Network`.

    def encode_sentence(self, sentence: Int[Array, " 1"]) -> Int[Array, " 1"]:
        return sentence - 1

    def act(
        self, memory: Memory, observation: PyTree, first: Bool[Array, ""], key: PRNGKeyArray, step: Int[Array, " 1"]
    ) -> tuple[Memory, Num[Array, " action"]]:
        features = self.features(vector.flattened(observation)[None], step)
        return memory, self.units.decode(self.best(features)[0])[0]

    @nn.nowrap
    def blank_memory(self) -> Memory:
        return lstm.blank(0)

    @nn.nowrap
    def initial_params(self, key: PRNGKeyArray, observation_spec: PyTree[jax.ShapeDtypeStruct]) -> Params:
        features = self.features(vector.flattened(trees.zeros(observation_spec))[None], jnp.zeros(1, int))
        return dict(self.init(key, features, method=Controller.best))
