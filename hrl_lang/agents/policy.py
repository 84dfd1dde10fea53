"""One motor step of a trained agent, flat or hierarchical. `rollout` drives it in batches, `interactive` by hand."""

from typing import Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import seeds, trees
from hrl_lang.agents import memory as lstm
from hrl_lang.agents.encoders import EncodedSentence
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Instructed, Network, Params
from hrl_lang.agents.turns import Progress, TurnRule
from hrl_lang.envs.protocol import Environment
from hrl_lang.language.tokenizer import END


class Order(struct.PyTreeNode):
    """A sentence from outside the agent."""

    sentence: Int[Array, " tokens"]
    stands: Bool[Array, ""]  # Whether it takes the place of the high level's.
    is_new: Bool[Array, ""]  # Whether it was just given or withdrawn, which ends the turn.


class TurnState(struct.PyTreeNode):
    sentence: Int[Array, " tokens"]
    own: Int[Array, " tokens"]  # The high level's, which may be overruled.
    encoded: EncodedSentence
    taken: Int[Array, ""]
    keys: PRNGKeyArray  # One for the turns to come, and then one for each step of this turn.
    progress: Progress


class TopLevel(Protocol):
    """A high level, whose action is a sentence: a network or a plan. Or else a flat agent, which has no `turn`."""

    def blank_memory(self) -> Memory: ...

    def act(
        self, memory: Memory, observation: PyTree, turn: TurnState | None, key: PRNGKeyArray
    ) -> tuple[Memory, Num[Array, " action"]]: ...


class Perceiver(Protocol):
    """A frozen network that a world puts between its observation and both levels."""

    def __call__(self, observation: PyTree) -> PyTree: ...

    def around(self, env: Environment) -> Environment: ...


class Level(struct.PyTreeNode):
    """A network and its weights."""

    network: Network = struct.field(pytree_node=False)
    params: Params

    @property
    def bound(self) -> Network:
        return self.network.bind(self.params)

    def blank_memory(self) -> Memory:
        return self.network.blank_memory()

    def act(
        self, memory: Memory, observation: PyTree, turn: TurnState | None, key: PRNGKeyArray
    ) -> tuple[Memory, Num[Array, " action"]]:
        return self.bound.act(memory, self.with_order(observation, turn), jnp.bool(False), key)

    def with_order(self, observation: PyTree, turn: TurnState | None) -> PyTree:
        return Instructed(observation, turn.own) if turn and self.network.standing_orders else observation


class PolicyState(struct.PyTreeNode):
    top_memory: Memory
    top_key: PRNGKeyArray
    low_memory: Memory
    turn: TurnState | None = None


class Policy(struct.PyTreeNode):
    """`top` is the high level, or the flat agent if there is no `low`. A low level alone hears only orders."""

    top: TopLevel | None
    low: Level | None
    rule: TurnRule
    perceiver: Perceiver | None = None

    def start(self, key: PRNGKeyArray) -> PolicyState:
        """Returns the initial state for the episode whose level has this key."""

        def blank(level: TopLevel | None) -> Memory:
            return level.blank_memory() if level else lstm.blank(0)

        low_key, top_key = seeds.policy_keys(key)
        state = PolicyState(blank(self.top), top_key, blank(self.low))
        if self.low is None:
            return state
        silence = jnp.full(self.low.network.sentence_tokens, END, jnp.int32)
        encoded = trees.zeros(jax.eval_shape(lambda: self._encode(silence)))
        # A turn that is over, so that the first step begins one.
        keys = jnp.broadcast_to(low_key, (self.rule.steps + 1, *low_key.shape))
        turn = TurnState(silence, silence, encoded, jnp.int32(self.rule.steps), keys, self.rule.start())
        return state.replace(turn=turn)

    def step(
        self, state: PolicyState, observation: PyTree, order: Order | None = None, batch_axis: str | None = None
    ) -> tuple[PolicyState, Num[Array, " action"]]:
        """The next motor action, after a new sentence if the turn is over. Both are sampled, as in training.

        Under a `vmap` with the name `batch_axis`, the high level runs only on steps at which some member needs it.
        """
        if self.low is None:
            return self._top_acts(state, self._see(observation))
        (state, is_over), seen = self.watch(state, observation), self._see(observation)
        is_over |= order.is_new if order else False
        state = jax.lax.cond(
            jax.lax.pmax(is_over.astype(jnp.int32), batch_axis) > 0 if batch_axis else is_over,
            lambda: trees.select(is_over, self._begin_turn(state, seen, order), state),
            lambda: state,
        )
        turn = state.turn
        assert turn
        key = turn.keys[1 + turn.taken]
        memory, action = self.low.bound.act(state.low_memory, seen, jnp.bool(False), key, turn.encoded)
        return state.replace(low_memory=memory, turn=turn.replace(taken=turn.taken + 1)), action

    def watch(
        self, state: PolicyState, observation: PyTree, success: Bool[Array, ""] | bool = False
    ) -> tuple[PolicyState, Bool[Array, ""]]:
        """Keeps track of the goals, and says whether the turn is over. `step` does so too."""
        turn = state.turn
        assert turn
        progress, is_over = self.rule.check(turn.progress, turn.sentence, turn.taken, observation, success)
        return state.replace(turn=turn.replace(progress=progress)), is_over

    def begin_turn(self, state: PolicyState, observation: PyTree, order: Order | None = None) -> PolicyState:
        """Has the high level choose a sentence. It also runs under an order, to keep its memory up to date."""
        return self._begin_turn(self.watch(state, observation)[0], self._see(observation), order)

    def choose(
        self, state: PolicyState, observation: PyTree, sentences: Int[Array, "sentences tokens"]
    ) -> tuple[PolicyState, Int[Array, ""]]:
        """In place of `begin_turn`: the index of the sentence that is likeliest under the high level's decoder.

        A standing order is kept if it is among them, and silence is likelier than speech.
        """
        assert isinstance(self.top, Level) and state.turn
        high, turn = self.top.bound, state.turn
        seen = trees.index(self.top.with_order(self._see(observation), turn), None)
        memory, features = high(state.top_memory, seen, jnp.zeros(1, bool))
        choices = jnp.concatenate([sentences, jnp.full_like(sentences[:1], END)])
        log_probs = high.policy.log_prob(jnp.repeat(features, len(choices), axis=0), choices)
        stands = jnp.all(sentences == turn.own[None], axis=1)
        keeps = self.rule.standing_orders & stands.any() & (log_probs[-1] > jnp.log(0.5))
        choice = jnp.where(keeps, jnp.argmax(stands), jnp.argmax(log_probs[:-1]))
        return state.replace(top_memory=memory, turn=turn.replace(own=sentences[choice])), choice

    def _begin_turn(self, state: PolicyState, seen: PyTree, order: Order | None) -> PolicyState:
        turn = state.turn
        assert turn
        own, restarts = turn.own, order is not None and order.is_new
        if self.top is not None:
            state, said = self._top_acts(state, seen)
            own = self.rule.next_order(own, said)
        sentence = own if order is None else jnp.where(order.stands, order.sentence, own)
        if self.rule.standing_orders:
            is_new = jnp.any(sentence != turn.sentence) | restarts
            state = state.replace(low_memory=trees.select(is_new, trees.zeros(state.low_memory), state.low_memory))
        keys = jax.random.split(turn.keys[0], self.rule.steps + 1)
        return state.replace(turn=TurnState(sentence, own, self._encode(sentence), jnp.int32(0), keys, turn.progress))

    def _see(self, observation: PyTree) -> PyTree:
        return self.perceiver(observation) if self.perceiver else observation

    def _top_acts(self, state: PolicyState, observation: PyTree) -> tuple[PolicyState, Num[Array, " action"]]:
        assert self.top
        key, action_key = jax.random.split(state.top_key)
        memory, action = self.top.act(state.top_memory, observation, state.turn, action_key)
        return state.replace(top_memory=memory, top_key=key), action

    def _encode(self, sentence: Int[Array, " tokens"]) -> EncodedSentence:
        assert self.low
        return self.low.bound.encode_sentence(sentence)
