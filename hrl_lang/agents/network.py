"""The one network: encoder, memory, heads. The low level, the high level and the flat agent configure it."""

import math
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
    """An observation together with the current sentence."""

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
    has_value: bool = True
    sentence_tokens: int = MAX_TOKENS
    usual_lengths: tuple[int, int] = heads.USUAL_LENGTHS  # Of the sentences that it says. Only speed depends on them.
    inputs: Inputs = ()
    standing_orders: bool = False
    temperature: float = 1.0  # For sampling sentences.
    remembered: int = 0  # How many of the encoder's first features have a running maximum in the memory.
    meanings: tuple[int, ...] = ()  # Where each sentence is one token of a menu: its place in the vocabulary.

    def setup(self) -> None:
        shape = self.architecture
        if self.role == "high":
            self.listener: nn.Module = encoders.BagOfWords(self.vocabulary, shape.text_width // 2)
        else:
            self.listener = encoders.SentenceEncoder(self.vocabulary, shape.text_width)
        self.encoder = _encoder(shape, self.inputs)
        self.matcher = encoders.Matcher(shape.heads)
        self.stem = _Block(shape.width)
        self.lstm = lstm.LSTM(shape.memory)
        self.trunk = _Block(shape.width)
        self.motor = _motor_head(self.actions, shape)
        self.speech = heads.AutoregressiveHead(
            (self.vocabulary,) * self.sentence_tokens,
            shape.text_width,
            is_sentence=True,
            usual_lengths=self.usual_lengths,
            temperature=self.temperature,
        )
        self.critic = nn.Dense(1, kernel_init=nn.initializers.zeros)

    @property
    def policy(self) -> _Head:
        return self.speech if self.role == "high" else self.motor

    @property
    def hears(self) -> bool:
        return self.role == "low" or (self.role == "high" and self.standing_orders)

    def encode_sentence(self, sentence: Int[Array, "*batch tokens"]) -> EncodedSentence:
        if self.meanings:
            return encoders.encode_choice(jnp.array(self.meanings)[sentence], self.vocabulary)
        return self.listener(sentence)

    def perceive(self, observation: PyTree, sentence: EncodedSentence | None, batch: tuple[int, ...]) -> Array:
        """Encodes observations. An unroll of more than `frames_at_once` is encoded in chunks, with checkpointing."""
        most, per_step = self.architecture.frames_at_once, math.prod(batch[1:])
        if not most or batch[0] == 1 or batch[0] * per_step <= most:
            return _encode(self.encoder, observation, sentence, batch)
        encoder, weights = self.encoder.unbind()
        one_step = jax.checkpoint(lambda seen: _encode(encoder.bind(weights), seen[0], seen[1], batch[1:]))
        return jax.lax.map(one_step, (observation, sentence), batch_size=max(1, most // per_step))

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
        memory, maxima = memory[:2], memory[2:]
        if self.remembered:
            latest, kept = lstm.running_maximum(maxima[0], percept[..., : self.remembered], first)
            matches = self.matcher(percept[..., : self.remembered], kept)
            percept, maxima = jnp.concatenate([percept, kept, matches], axis=-1), (latest,)
        percept = percept if sentence is None else jnp.concatenate([percept, sentence.embedding], axis=-1)
        percept = self.stem(percept, sentence if self.meanings else None)
        memory, recalled = self.lstm(memory, percept, first)
        return (*memory, *maxima), self.trunk(jnp.concatenate([percept, recalled], axis=-1))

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
        return self.critic(features)[..., 0]

    @nn.nowrap
    def blank_memory(self, batch: tuple[int, ...] = ()) -> Memory:
        memory = lstm.blank(self.architecture.memory, batch)
        return (*memory, jnp.zeros((*batch, self.remembered))) if self.remembered else memory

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

    @nn.compact
    def __call__(
        self, x: Float[Array, "*batch inputs"], sentence: EncodedSentence | None = None
    ) -> Float[Array, "*batch width"]:
        x = nn.LayerNorm()(nn.Dense(self.width)(x))
        x = nn.relu(encoders.Modulation()(x, sentence))
        return x + nn.relu(nn.Dense(self.width)(x))


def _motor_head(actions: Spec, shape: Architecture) -> _Head:
    if isinstance(actions, BoxSpec):
        return heads.GaussianHead(actions)
    if shape.autoregressive_motor:
        return heads.AutoregressiveHead(actions.sizes, shape.text_width, is_sentence=False)
    return heads.IndependentHead(actions.sizes)


def _encoder(shape: Architecture, inputs: Any) -> nn.Module:
    if shape.encoder == "generic":
        return GenericEncoder(shape.channels, shape.any_image_layout, inputs if shape.fitted_inputs else ())
    if shape.encoder == "objects":
        return encoders.ObjectEncoder(shape.channels, shape.heads, shape.object_kinds * shape.remembers_objects)
    if shape.encoder == "conv":
        return encoders.ConvEncoder(shape.channels, _image_dtype(shape))
    return encoders.TransformerEncoder(shape.channels, shape.heads, shape.layers, _image_dtype(shape))


def _encode(encoder: nn.Module, observation: PyTree, sentence: EncodedSentence | None, batch: tuple[int, ...]) -> Array:
    generic = isinstance(encoder, GenericEncoder)  # It cannot tell the batch axes from an array's own.
    return (encoder(observation, sentence, batch) if generic else encoder(observation, sentence)).astype(jnp.float32)


def encoders_for(observation_spec: PyTree[jax.ShapeDtypeStruct]) -> tuple[str, ...]:
    """Returns the names of the encoders that can read the observation, the most specialised first."""
    if isinstance(observation_spec, dict) and observation_spec.keys() == {"objects", "pose"}:
        return "objects", "generic"
    is_frame = getattr(observation_spec, "ndim", 0) == 3 and observation_spec.dtype == jnp.uint8
    return ("conv", "transformer", "generic") if is_frame else ("generic",)


def _image_dtype(shape: Architecture) -> Any:
    """Returns bfloat16 if it is configured, except on a CPU, which would only emulate it."""
    return jnp.bfloat16 if shape.bfloat16 and jax.default_backend() != "cpu" else jnp.float32
