"""The one network: encoder, memory, heads. The low level, the high level and the flat agent configure it."""

import dataclasses
from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents import Role, encoders, heads
from hrl_lang.agents import memory as lstm
from hrl_lang.agents.encoders import Heard
from hrl_lang.agents.generic import GenericEncoder
from hrl_lang.agents.memory import Memory
from hrl_lang.envs.protocol import BoxSpec, Spec
from hrl_lang.language.tokenizer import MAX_TOKENS

Params = dict[str, Any]
_Head = heads.IndependentHead | heads.AutoregressiveHead | heads.GaussianHead


@dataclasses.dataclass(frozen=True)
class Architecture:
    encoder: str
    channels: int
    heads: int
    layers: int  # Of the transformer.
    width: int
    memory: int
    text_width: int  # Of the sentence encoder and the decoders.
    autoregressive_motor: bool


class Network(nn.Module):
    """A recurrent policy.

    | role | hears sentences | policy | other heads |
    | low  | yes             | motor  |             |
    | high | no              | speech | value       |
    | flat | no              | motor  | value, and speech as an auxiliary task |
    """

    role: Role
    architecture: Architecture
    vocabulary: int
    actions: Spec
    dtype: Any = jnp.float32

    def setup(self) -> None:
        shape, dtype = self.architecture, self.dtype
        self.listener = encoders.SentenceEncoder(self.vocabulary, shape.text_width, dtype)
        self.encoder = _encoder(shape, dtype)
        self.stem = _Block(shape.width, dtype)
        self.lstm = lstm.LSTM(shape.memory, dtype)
        self.trunk = _Block(shape.width, dtype)
        self.motor = _motor_head(self.actions, shape, dtype)
        self.speech = heads.AutoregressiveHead(
            (self.vocabulary,) * MAX_TOKENS, shape.text_width, dtype, is_sentence=True
        )
        self.critic = nn.Dense(1, dtype=dtype, kernel_init=nn.initializers.zeros)

    @property
    def policy(self) -> _Head:
        return self.speech if self.role == "high" else self.motor

    def listen(self, sentence: Int[Array, "*batch tokens"]) -> Heard:
        return self.listener(sentence)

    def __call__(
        self, memory: Memory, observation: PyTree, first: Bool[Array, "time *batch"], heard: Heard | None = None
    ) -> tuple[Memory, Float[Array, "time *batch features"]]:
        """Unrolls over time, and gives the features that the heads read."""
        chex.assert_tree_shape_prefix(observation, first.shape)
        generic = isinstance(self.encoder, GenericEncoder)  # It cannot tell the batch axes from an array's own.
        percept = self.encoder(observation, heard, first.shape) if generic else self.encoder(observation, heard)
        percept = self.stem(percept if heard is None else jnp.concatenate([percept, heard.gist], axis=-1))
        memory, recalled = self.lstm(memory, percept, first)
        return memory, self.trunk(jnp.concatenate([percept, recalled.astype(self.dtype)], axis=-1))

    def act(
        self,
        memory: Memory,
        observation: PyTree,
        first: Bool[Array, "*batch"],
        key: PRNGKeyArray,
        heard: Heard | None = None,
    ) -> tuple[Memory, Num[Array, "*batch action"]]:
        """One step of the policy."""
        memory, features = self(memory, *trees.index((observation, first, heard), None))
        return memory, self.policy.sample(features[0], key)

    def value(self, features: Float[Array, "*batch features"]) -> Float[Array, "*batch"]:
        return self.critic(features)[..., 0].astype(jnp.float32)

    @nn.nowrap
    def blank_memory(self, batch: tuple[int, ...] = ()) -> Memory:
        return lstm.blank(self.architecture.memory, batch)

    @nn.nowrap
    def initial_params(self, key: PRNGKeyArray, observation_spec: PyTree[jax.ShapeDtypeStruct]) -> Params:
        def use_every_part(network: Network) -> None:
            observation = jax.tree.map(lambda spec: jnp.zeros((1, *spec.shape), spec.dtype), observation_spec)
            heard = network.listen(jnp.zeros((1, MAX_TOKENS), jnp.int32)) if self.role == "low" else None
            _, features = network(self.blank_memory(), observation, jnp.ones(1, bool), heard)
            network.policy.sample(features, key)
            if self.role != "low":
                network.value(features)
                network.speech.sample(features, key)

        return dict(self.init(key, method=use_every_part))


class _Block(nn.Module):
    """A projection and one residual layer."""

    width: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch width"]:
        x = nn.relu(nn.LayerNorm(dtype=self.dtype)(nn.Dense(self.width, dtype=self.dtype)(x)))
        return x + nn.relu(nn.Dense(self.width, dtype=self.dtype)(x))


def _motor_head(actions: Spec, shape: Architecture, dtype: Any) -> _Head:
    if isinstance(actions, BoxSpec):
        return heads.GaussianHead(actions, dtype)
    if shape.autoregressive_motor:
        return heads.AutoregressiveHead(actions.sizes, shape.text_width, dtype, is_sentence=False)
    return heads.IndependentHead(actions.sizes, dtype)


def _encoder(shape: Architecture, dtype: Any) -> nn.Module:
    if shape.encoder == "generic":
        return GenericEncoder(shape.channels, dtype)
    if shape.encoder == "objects":
        return encoders.ObjectEncoder(shape.channels, shape.heads, dtype)
    if shape.encoder == "conv":
        return encoders.ConvEncoder(shape.channels, dtype)
    return encoders.TransformerEncoder(shape.channels, shape.heads, shape.layers, dtype)


def compute_dtype() -> Any:
    """bfloat16 on accelerators. Weights, memories, logits and losses stay float32 everywhere."""
    return jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
