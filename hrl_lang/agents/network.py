"""The one network: encoder, memory, heads. The low level, the high level and the flat agent configure it."""

from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents import encoders, heads
from hrl_lang.agents import memory as lstm
from hrl_lang.agents.encoders import EncodedSentence
from hrl_lang.agents.generic import GenericEncoder
from hrl_lang.agents.inputs import Inputs
from hrl_lang.agents.memory import Memory
from hrl_lang.config import Architecture, Role
from hrl_lang.envs.protocol import BoxSpec, Spec
from hrl_lang.language.tokenizer import MAX_TOKENS

Params = dict[str, Any]
_Head = heads.IndependentHead | heads.AutoregressiveHead | heads.GaussianHead


class Instructed(struct.PyTreeNode):
    """An observation that brings the standing sentence along."""

    observation: PyTree
    sentence: Int[Array, "*batch tokens"]


class Network(nn.Module):
    """A recurrent policy.

    | role | hears sentences        | policy | other heads |
    | low  | yes                    | motor  | value, if it learns by RL |
    | high | its own, if they stand | speech | value       |
    | flat | no                     | motor  | value, and speech as an auxiliary task |
    """

    role: Role
    architecture: Architecture
    vocabulary: int
    actions: Spec
    dtype: Any = jnp.float32
    has_value: bool = True
    sentence_tokens: int = MAX_TOKENS
    usual_lengths: tuple[int, int] = heads.USUAL_LENGTHS  # Of the sentences that it says. Only speed depends on them.
    inputs: Inputs = ()
    standing_orders: bool = False

    def setup(self) -> None:
        shape, dtype = self.architecture, self.dtype
        if self.role == "high":
            self.listener: nn.Module = encoders.BagOfWords(self.vocabulary, shape.text_width // 2, dtype)
        else:
            self.listener = encoders.SentenceEncoder(self.vocabulary, shape.text_width, dtype)
        self.encoder = _encoder(shape, dtype, self.inputs)
        self.stem = _Block(shape.width, dtype)
        self.lstm = lstm.LSTM(shape.memory, dtype)
        self.trunk = _Block(shape.width, dtype)
        self.motor = _motor_head(self.actions, shape, dtype)
        self.speech = heads.AutoregressiveHead(
            (self.vocabulary,) * self.sentence_tokens,
            shape.text_width,
            dtype,
            is_sentence=True,
            usual_lengths=self.usual_lengths,
        )
        self.critic = nn.Dense(1, dtype=dtype, kernel_init=nn.initializers.zeros)

    @property
    def policy(self) -> _Head:
        return self.speech if self.role == "high" else self.motor

    @property
    def has_menu(self) -> bool:
        """Whether each sentence is one token."""
        return self.sentence_tokens == 1

    @property
    def hears(self) -> bool:
        return self.role == "low" or (self.role == "high" and self.standing_orders)

    def encode_sentence(self, sentence: Int[Array, "*batch tokens"]) -> EncodedSentence:
        return (
            encoders.encode_choice(sentence, self.vocabulary, self.dtype) if self.has_menu else self.listener(sentence)
        )

    def perceive(self, observation: PyTree, sentence: EncodedSentence | None, batch: tuple[int, ...]) -> Array:
        generic = isinstance(self.encoder, GenericEncoder)  # It cannot tell the batch axes from an array's own.
        return self.encoder(observation, sentence, batch) if generic else self.encoder(observation, sentence)

    def __call__(
        self,
        memory: Memory,
        observation: PyTree,
        first: Bool[Array, "time *batch"],
        sentence: EncodedSentence | None = None,
    ) -> tuple[Memory, Float[Array, "time *batch features"]]:
        """Unrolls over time, and gives the features that the heads read."""
        chex.assert_tree_shape_prefix(observation, first.shape)
        if isinstance(observation, Instructed):
            observation, sentence = observation.observation, self.encode_sentence(observation.sentence)
        percept = self.perceive(observation, sentence, first.shape)
        percept = percept if sentence is None else jnp.concatenate([percept, sentence.embedding], axis=-1)
        percept = self.stem(percept, sentence if self.has_menu else None)
        memory, recalled = self.lstm(memory, percept, first)
        return memory, self.trunk(jnp.concatenate([percept, recalled.astype(self.dtype)], axis=-1))

    def act(
        self,
        memory: Memory,
        observation: PyTree,
        first: Bool[Array, "*batch"],
        key: PRNGKeyArray,
        sentence: EncodedSentence | None = None,
    ) -> tuple[Memory, Num[Array, "*batch action"]]:
        """One step of the policy."""
        memory, features = self(memory, *trees.index((observation, first, sentence), None))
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
            sentence = network.encode_sentence(jnp.zeros((1, self.sentence_tokens), jnp.int32)) if self.hears else None
            _, features = network(self.blank_memory(), observation, jnp.ones(1, bool), sentence)
            network.policy.sample(features, key)
            if self.has_value:
                network.value(features)
            if self.role != "low":
                network.speech.sample(features, key)

        return dict(self.init(key, method=use_every_part))


class _Block(nn.Module):
    """A projection, which a sentence may scale, and one residual layer."""

    width: int
    dtype: Any

    @nn.compact
    def __call__(
        self, x: Float[Array, "*batch inputs"], sentence: EncodedSentence | None = None
    ) -> Float[Array, "*batch width"]:
        x = nn.LayerNorm(dtype=self.dtype)(nn.Dense(self.width, dtype=self.dtype)(x))
        x = nn.relu(encoders.Modulation(self.dtype)(x, sentence))
        return x + nn.relu(nn.Dense(self.width, dtype=self.dtype)(x))


def _motor_head(actions: Spec, shape: Architecture, dtype: Any) -> _Head:
    if isinstance(actions, BoxSpec):
        return heads.GaussianHead(actions, dtype)
    if shape.autoregressive_motor:
        return heads.AutoregressiveHead(actions.sizes, shape.text_width, dtype, is_sentence=False)
    return heads.IndependentHead(actions.sizes, dtype)


def _encoder(shape: Architecture, dtype: Any, inputs: Inputs) -> nn.Module:
    if shape.encoder == "generic":
        return GenericEncoder(shape.channels, dtype, shape.any_image_layout, inputs if shape.fitted_inputs else ())
    if shape.encoder == "objects":
        return encoders.ObjectEncoder(shape.channels, shape.heads, dtype)
    if shape.encoder == "conv":
        return encoders.ConvEncoder(shape.channels, dtype)
    return encoders.TransformerEncoder(shape.channels, shape.heads, shape.layers, dtype)


def encoders_for(observation_spec: PyTree[jax.ShapeDtypeStruct]) -> tuple[str, ...]:
    """Those that can read the observation, the most specialised first."""
    if isinstance(observation_spec, dict) and observation_spec.keys() == {"objects", "pose"}:
        return "objects", "generic"
    is_frame = getattr(observation_spec, "ndim", 0) == 3 and observation_spec.dtype == jnp.uint8
    return ("conv", "transformer", "generic") if is_frame else ("generic",)


def compute_dtype() -> Any:
    """bfloat16 on accelerators. Weights, memories, logits and losses stay float32 everywhere."""
    return jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
