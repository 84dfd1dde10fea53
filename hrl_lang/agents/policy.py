"""One motor step of a trained agent, flat or hierarchical. `rollout` drives it in batches, `interactive` by hand."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import seeds, trees
from hrl_lang.agents import memory as lstm
from hrl_lang.agents.chooser import Planned
from hrl_lang.agents.encoders import EncodedSentence
from hrl_lang.agents.guide import Guide, Progress
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.agents.turns import TurnRule
from hrl_lang.envs.protocol import Environment
from hrl_lang.language.tokenizer import END


class Order(struct.PyTreeNode):
    """A sentence from outside the agent."""

    sentence: Int[Array, " tokens"]
    stands: Bool[Array, ""]  # Whether it takes the place of the high level's.
    is_new: Bool[Array, ""]  # Whether it was just given or withdrawn, which ends the turn.


class Level(struct.PyTreeNode):
    """A network and its weights."""

    network: Network = struct.field(pytree_node=False)
    params: Params

    @property
    def bound(self) -> Network:
        return self.network.bind(self.params)


class TurnState(struct.PyTreeNode):
    sentence: Int[Array, " tokens"]
    encoded: EncodedSentence
    taken: Int[Array, ""]
    keys: PRNGKeyArray  # One for the turns to come, and then one for each step of this turn.
    before: PyTree  # What the turn's rule keeps of the last observation.


class PolicyState(struct.PyTreeNode):
    top_memory: Memory
    top_key: PRNGKeyArray
    low_memory: Memory
    turn: TurnState | None = None
    progress: Progress | None = None  # Through the plan, if there is one.


class Policy(struct.PyTreeNode):
    """`top` is the high level, or the flat agent if there is no `low`. A low level alone hears only orders."""

    top: Level | None
    low: Level | None
    rule: TurnRule
    env: Environment  # It is asked only whether a sub-goal has been reached.
    guide: Guide | None = None

    def start(self, key: PRNGKeyArray) -> PolicyState:
        """For the episode whose level has this key."""

        def blank(level: Level | None) -> Memory:
            return level.network.blank_memory() if level else lstm.blank(0)

        low_key, top_key = seeds.policy_keys(key)
        state = PolicyState(blank(self.top), top_key, blank(self.low))
        if self.low is None:
            return state
        silence = jnp.full(self.low.network.sentence_tokens, END, jnp.int32)
        encoded, before = trees.zeros(
            (jax.eval_shape(lambda: self._encode(silence)), self.rule.keep(self.env.observation_spec))
        )
        # A turn that is over, so that the first step begins one.
        keys = jnp.broadcast_to(low_key, (self.rule.steps + 1, *low_key.shape))
        turn = TurnState(silence, encoded, jnp.int32(self.rule.steps), keys, before)
        return state.replace(turn=turn, progress=self.guide and self.guide.start())

    def step(
        self, state: PolicyState, observation: PyTree, order: Order | None = None, batch_axis: str | None = None
    ) -> tuple[PolicyState, Num[Array, " action"]]:
        """The next motor action, after a new sentence if the turn is over. Both are sampled, as in training.

        Under a `vmap` with the name `batch_axis`, the high level runs only on steps at which some member needs it.
        """
        if self.low is None:
            return self._top_acts(state, observation)
        is_due = self.turn_is_over(state, observation) | (order.is_new if order else False)
        state = self.watch(state, observation)
        state = jax.lax.cond(
            jax.lax.pmax(is_due.astype(jnp.int32), batch_axis) > 0 if batch_axis else is_due,
            lambda: trees.select(is_due, self.begin_turn(state, observation, order), state),
            lambda: state,
        )
        turn = state.turn
        assert turn
        key = turn.keys[1 + turn.taken]
        memory, action = self.low.bound.act(state.low_memory, observation, jnp.bool(False), key, turn.encoded)
        turn = turn.replace(taken=turn.taken + 1, before=self.rule.keep(observation))
        return state.replace(low_memory=memory, turn=turn), action

    def turn_is_over(self, state: PolicyState, observation: PyTree) -> Bool[Array, ""]:
        turn, after = state.turn, self.watch(state, observation).progress
        assert turn
        is_over = self.rule.is_over(self.env, turn.sentence, turn.taken, turn.before, observation)
        if self.guide and state.progress and after:
            is_over |= self.guide.interrupts(state.progress, after, turn.sentence[0] - 1)
        return is_over

    def watch(self, state: PolicyState, observation: PyTree) -> PolicyState:
        """Keeps track of the plan. `step` does so too."""
        if not (self.guide and state.progress):
            return state
        return state.replace(progress=self.guide.advance(state.progress, self.env, observation))

    def begin_turn(self, state: PolicyState, observation: PyTree, order: Order | None = None) -> PolicyState:
        """The high level speaks. It does so under an order too, unheard, so that its memory follows the episode."""
        turn, state = state.turn, self.watch(state, observation)
        assert turn
        sentence = jnp.full_like(turn.sentence, END)
        if self.top is not None:
            state, sentence = self._top_acts(state, observation)
        if order is not None:
            sentence = jnp.where(order.stands, order.sentence, sentence)
        keys = jax.random.split(turn.keys[0], self.rule.steps + 1)
        return state.replace(turn=TurnState(sentence, self._encode(sentence), jnp.int32(0), keys, turn.before))

    def score(
        self, state: PolicyState, observation: PyTree, sentences: Int[Array, "sentences tokens"]
    ) -> tuple[PolicyState, Float[Array, " sentences"]]:
        """In place of `begin_turn`: the log-probability of each sentence under the high level's decoder."""
        assert self.top
        high, state = self.top.bound, self.watch(state, observation)
        seen = trees.index(self._top_sees(state, observation), None)
        memory, features = high(state.top_memory, seen, jnp.zeros(1, bool))
        log_probs = high.policy.log_prob(jnp.repeat(features, len(sentences), axis=0), sentences)
        return state.replace(top_memory=memory), log_probs

    def _top_acts(self, state: PolicyState, observation: PyTree) -> tuple[PolicyState, Num[Array, " action"]]:
        assert self.top
        key, action_key = jax.random.split(state.top_key)
        seen = self._top_sees(state, observation)
        memory, action = self.top.bound.act(state.top_memory, seen, jnp.bool(False), action_key)
        return state.replace(top_memory=memory, top_key=key), action

    def _top_sees(self, state: PolicyState, observation: PyTree) -> PyTree:
        if not (self.guide and state.progress and state.turn):
            return observation
        ran_out = state.turn.taken >= self.rule.steps
        return Planned.of(self.guide, observation, state.progress, state.turn.sentence, ran_out)

    def _encode(self, sentence: Int[Array, " tokens"]) -> EncodedSentence:
        assert self.low
        return self.low.bound.encode_sentence(sentence)
