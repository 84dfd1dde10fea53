"""Plays each of a set of worlds once, to its end."""

import functools

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int

from experiments.diamond.subgoals import Guided, GuidedState
from hrl_lang import trees
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.envs import Outcome

_SLOTS = 64


class Results(struct.PyTreeNode):
    diamond: Bool[Array, " worlds"]
    reached: Bool[Array, "worlds subgoals"]  # In any order, since a flat agent need not keep to the plan.
    steps: Int[Array, " worlds"]


class Slots(struct.PyTreeNode):
    """Episodes in progress."""

    world: Int[Array, " slots"]  # Past the last world where a slot is idle.
    state: GuidedState
    memory: Memory


def enter(env: Guided, network: Network, world: Int[Array, " slots"]) -> Slots:
    state = jax.vmap(lambda one: GuidedState(trees.index(env.task.worlds, one), env.plan.start()))(world)
    return Slots(world, state, network.blank_memory(world.shape))


def step(env: Guided, network: Network, params: Params, slots: Slots) -> tuple[Slots, Outcome]:
    """Samples from the policy. All chance comes from the episode's own key, so it plays the same in any slot."""
    bound, first = network.bind(params), jnp.zeros((1, len(slots.world)), bool)
    memory, features = bound(slots.memory, trees.index(jax.vmap(env.observe)(slots.state), None), first)
    keys = jax.vmap(lambda key: jax.random.fold_in(key, 2**31))(slots.state.inner.key)
    state, outcome = jax.vmap(env.advance)(slots.state, jax.vmap(bound.policy.sample)(features[0], keys))
    return Slots(slots.world, state, memory), outcome


@functools.partial(jax.jit, static_argnames="network")
def evaluate(env: Guided, network: Network, params: Params) -> Results:
    """A slot whose episode ends takes the next world, so no episode is padded and none is cut short."""
    count = len(env.task.worlds.key)

    def play(carry: tuple[Slots, Results]) -> tuple[Slots, Results]:
        slots, results = carry
        slots, outcome = step(env, network, params, slots)
        game = slots.state.inner.game
        now = Results(game.inventory.diamond > 0, jax.vmap(env.plan.happened)(slots.state.counts), game.timestep)
        results = jax.tree.map(lambda table, row: table.at[slots.world].set(row, mode="drop"), results, now)
        fresh = enter(env, network, slots.world.max() + jnp.cumsum(outcome.last))
        return trees.select(outcome.last, fresh, slots), results

    blank = Results(jnp.zeros(count, bool), jnp.zeros((count, len(env.plan.subgoals)), bool), jnp.zeros(count, int))
    start = enter(env, network, jnp.arange(min(_SLOTS, count))), blank
    return jax.lax.while_loop(lambda carry: carry[0].world.min() < count, play, start)[1]
