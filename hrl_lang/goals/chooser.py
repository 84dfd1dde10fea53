"""The plan as a high level, and the network that can learn to choose better among what the plan allows.

The network is trained only if the agent has not passed its evaluation without it, and is kept only if it scores better.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from hrl_lang.agents import heads
from hrl_lang.agents import memory as lstm
from hrl_lang.agents.encoders import EncodedSentence
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.agents.policy import Level, TurnState
from hrl_lang.agents.turns import TurnRule
from hrl_lang.envs.protocol import ActionSpec, Outcome, State, succeeded
from hrl_lang.envs.wrappers import Wrapper
from hrl_lang.goals.tracker import PlanTracker, Progress
from hrl_lang.language.tokenizer import END

_FORBIDDEN = -1e4
_DETOUR = -3.0  # The logit of leaving the plan. Following it has the logit 0.


class Planned(struct.PyTreeNode):
    """An observation, with the episode's place in the plan."""

    observation: PyTree
    done: Bool[Array, "*batch steps"]
    sentence: Int[Array, "*batch 1"]  # The last that was said.
    preference: Float[Array, "*batch tokens"]  # The plan's logits, to which the network adds its own.

    @classmethod
    def of(
        cls,
        tracker: PlanTracker,
        observation: PyTree,
        progress: Progress,
        sentence: Int[Array, " 1"],
        ran_out: Bool[Array, ""],
    ) -> "Planned":
        """Builds the input at the start of a turn.

        If the last turn `ran_out` of steps, the chooser may change routes or skip a step.
        """
        has_stalled = ran_out & jnp.any(tracker.told(sentence) & progress.due)
        detours = (progress.ready | tracker.next_but_one(progress)) & has_stalled
        preference = jnp.where(
            progress.due | (progress.elsewhere & ran_out), 0.0, jnp.where(detours, _DETOUR, _FORBIDDEN)
        )
        return cls(observation, tracker.done(progress).any(axis=0), sentence, jnp.append(_FORBIDDEN, preference))


class PlanSpeaker(struct.PyTreeNode):
    """Says one of the steps that are due: as `chooser` prefers, or else at random.

    After a turn that runs out of steps, it may try another route. If `insists` is set, it picks a step at random and
    repeats it for as long as that step is due, as with a user's order.
    """

    rule: TurnRule
    chooser: Level | None
    insists: Bool[np.ndarray, ""]

    def blank_memory(self) -> Memory:
        return lstm.blank(0)

    def act(
        self, memory: Memory, observation: PyTree, turn: TurnState | None, key: PRNGKeyArray
    ) -> tuple[Memory, Int[Array, " 1"]]:
        tracker = self.rule.tracker
        assert turn and isinstance(tracker, PlanTracker)
        progress, ran_out = turn.progress, turn.taken >= self.rule.steps
        standing = tracker.told(turn.own) & progress.due & self.insists
        allowed = jnp.where(standing.any(), standing, progress.due | (progress.elsewhere & ran_out))
        sentence = 1 + jax.random.categorical(key, jnp.where(allowed, 0, _FORBIDDEN))[None]
        if self.chooser is not None:
            planned = Planned.of(tracker, observation, progress, turn.sentence, ran_out)
            sentence = jnp.where(self.insists, sentence, self.chooser.act(memory, planned, None, key)[1])
        return memory, sentence


class Chooser(Network):
    """A high level whose only memory is the plan's progress. Its features are the logits, and then the value."""

    def setup(self) -> None:
        super().setup()
        self.outputs = nn.Dense(self.vocabulary + 1, kernel_init=nn.initializers.zeros)
        self.menu = _Logits((len(self.meanings),))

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
        percept, meanings = self.perceive(observation.observation, None, first.shape), jnp.array(self.meanings)
        said = nn.one_hot(meanings[observation.sentence[..., 0]], self.vocabulary)
        outputs = self.outputs(self.stem(jnp.concatenate([percept, observation.done, said], -1)))
        return memory, jnp.concatenate([outputs[..., meanings] + observation.preference, outputs[..., -1:]], axis=-1)

    def value(self, features: Float[Array, "*batch features"]) -> Float[Array, "*batch"]:
        return features[..., -1]

    @nn.nowrap
    def initial_params(self, key: PRNGKeyArray, observation_spec: PyTree[jax.ShapeDtypeStruct]) -> Params:
        spec = observation_spec.observation if isinstance(observation_spec, Planned) else observation_spec
        seen, tokens = jax.tree.map(lambda part: jnp.zeros((1, *part.shape), part.dtype), spec), len(self.meanings)
        planned = Planned(seen, jnp.zeros((1, tokens - 1), bool), jnp.zeros((1, 1), jnp.int32), jnp.zeros((1, tokens)))
        return dict(self.init(key, self.blank_memory(), planned, jnp.ones(1, bool)))


class _Logits(heads.IndependentHead):
    def logits(self, features: Float[Array, "*batch features"]) -> Float[Array, "*batch 1 choices"]:
        return features[..., None, :-1]


class ChoiceState(struct.PyTreeNode):
    inner: State
    progress: Progress
    memory: Memory
    sentence: Int[Array, " 1"]
    taken: Int[Array, ""]  # The motor steps taken in this turn.
    is_over: Bool[Array, ""]  # Whether the turn is over.
    key: PRNGKeyArray


class ChoiceTask(Wrapper):
    """The chooser's training environment, which contains the frozen low level.

    A step is one motor step, so a short turn wastes no steps.

    Observation: `Planned`. Within a turn, it forbids all sentences but the current one.
    Action: a sentence, as one token.
    Reward: the task's reward divided by a demonstration's return, plus the share of the plan that the step completed.
    End: the environment's.
    """

    tracker: PlanTracker
    low: Level
    turn_steps: int = struct.field(pytree_node=False)

    @property
    def action_spec(self) -> ActionSpec:
        return ActionSpec((len(self.low.network.meanings),))

    def start(self, key: PRNGKeyArray) -> ChoiceState:
        key, level_key = jax.random.split(key)
        inner, silence = self.env.start(level_key), jnp.full(1, END, jnp.int32)
        progress = self.tracker.advance(self.tracker.start(), self.env.observe(inner))
        return ChoiceState(inner, progress, self.low.blank_memory(), silence, jnp.int32(0), jnp.bool(True), key)

    def advance(self, state: ChoiceState, action: Int[Array, " 1"]) -> tuple[ChoiceState, Outcome]:
        low, (key, motor_key) = self.low.bound, jax.random.split(state.key)
        seen = self.env.observe(state.inner)
        memory, motor = low.act(state.memory, seen, jnp.bool(False), motor_key, low.encode_sentence(action))
        inner, outcome = self.env.advance(state.inner, motor)
        success, taken = outcome.last & succeeded(self.env, inner, outcome), state.taken * ~state.is_over + 1
        rule = TurnRule(self.turn_steps, self.tracker)
        progress, is_over = rule.check(state.progress, action, taken, self.env.observe(inner), success)
        gain = (self._steps_done(progress) - self._steps_done(state.progress)) / max(map(len, self.tracker.plan.routes))
        reward = outcome.reward / self.tracker.plan.task_return + gain
        return ChoiceState(inner, progress, memory, action, taken, is_over, key), outcome.replace(reward=reward)

    def observe(self, state: ChoiceState) -> Planned:
        seen, ran_out = self.env.observe(state.inner), state.taken >= self.turn_steps
        planned = Planned.of(self.tracker, seen, state.progress, state.sentence, ran_out)
        standing = jnp.where(jnp.arange(len(planned.preference)) == state.sentence[0], 0, _FORBIDDEN)
        return planned.replace(preference=jnp.where(state.is_over, planned.preference, standing))

    def _steps_done(self, progress: Progress) -> Int[Array, ""]:
        return self.tracker.done(progress).sum(axis=1).max()
