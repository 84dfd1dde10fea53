"""The high level of an agent with a plan. It chooses a sentence from a menu, and starts as the plan itself."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from hrl_lang.agents import heads
from hrl_lang.agents.encoders import EncodedSentence
from hrl_lang.agents.guide import FORBIDDEN, Guide, Progress
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.language.tokenizer import END


class Planned(struct.PyTreeNode):
    """An observation, with the episode's place in the plan."""

    observation: PyTree
    done: Bool[Array, "*batch steps"]
    sentence: Int[Array, "*batch 1"]  # The last that was said.
    preference: Float[Array, "*batch tokens"]  # The plan's logits, to which the network adds its own.

    @classmethod
    def of(
        cls, guide: Guide, observation: PyTree, progress: Progress, sentence: Int[Array, " 1"], ran_out: Bool[Array, ""]
    ) -> "Planned":
        """At the start of a turn. `ran_out` says that the last one took all its steps."""
        has_stalled = ran_out & (sentence[0] != END) & guide.due(progress)[sentence[0] - 1]
        preference = jnp.append(FORBIDDEN, guide.preference(progress, has_stalled))
        return cls(observation, guide.done(progress), sentence, preference)


class Chooser(Network):
    """The plan's progress is all the memory that it has. Its features are the logits, and then the value."""

    plan_steps: int = 1

    def setup(self) -> None:
        super().setup()
        self.outputs = nn.Dense(self.vocabulary + 1, kernel_init=nn.initializers.zeros)
        self.menu = _Logits((self.vocabulary,))

    @property
    def policy(self) -> heads.IndependentHead:
        return self.menu

    def __call__(
        self,
        memory: Memory,
        observation: Planned,
        first: Bool[Array, "time *batch"],
        sentence: EncodedSentence | None = None,
    ) -> tuple[Memory, Float[Array, "time *batch features"]]:
        percept = self.perceive(observation.observation, None, first.shape)
        said = nn.one_hot(observation.sentence[..., 0], self.vocabulary)
        outputs = self.outputs(self.stem(jnp.concatenate([percept, observation.done, said], -1)))
        return memory, jnp.concatenate([outputs[..., :-1] + observation.preference, outputs[..., -1:]], axis=-1)

    def value(self, features: Float[Array, "*batch features"]) -> Float[Array, "*batch"]:
        return features[..., -1]

    @nn.nowrap
    def initial_params(self, key: PRNGKeyArray, observation_spec: PyTree[jax.ShapeDtypeStruct]) -> Params:
        spec = observation_spec.observation if isinstance(observation_spec, Planned) else observation_spec
        seen = jax.tree.map(lambda part: jnp.zeros((1, *part.shape), part.dtype), spec)
        done, sentence = jnp.zeros((1, self.plan_steps), bool), jnp.zeros((1, 1), jnp.int32)
        planned = Planned(seen, done, sentence, jnp.zeros((1, self.vocabulary)))
        return dict(self.init(key, self.blank_memory(), planned, jnp.ones(1, bool)))


class _Logits(heads.IndependentHead):
    def logits(self, features: Float[Array, "*batch features"]) -> Float[Array, "*batch 1 choices"]:
        return features[..., None, :-1]
