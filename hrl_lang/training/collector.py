"""Rolls a policy out in a batch of environments, inside the compiled step."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.envs import AutoReset, Environment, TimeStep
from hrl_lang.envs.protocol import State
from hrl_lang.envs.wrappers import SpareReset, SpareState


class Actors(struct.PyTreeNode):
    """A batch of episodes in progress."""

    state: State
    timestep: TimeStep
    first: Bool[Array, " batch"]
    memory: Memory


class Trajectory(struct.PyTreeNode):
    """Time-major experience: `time` actions between `time + 1` timesteps. An action after a last step is void."""

    memory: Memory  # Before the first timestep.
    timestep: TimeStep
    first: Bool[Array, "time+1 batch"]
    action: Int[Array, "time batch action"]
    discount: Float[Array, "time batch"]  # Over each action, whether or not the episode ends with it.


def start(env: Environment, network: Network, key: PRNGKeyArray, count: int, spares: bool = False) -> Actors:
    """With `spares`, call `renew_spares` before each rollout."""
    state, timestep = jax.vmap((SpareReset if spares else AutoReset)(env).reset)(jax.random.split(key, count))
    return Actors(state, timestep, jnp.ones(count, bool), network.blank_memory((count,)))


def renew_spares(actors: Actors, make: Callable[[PRNGKeyArray], State], key: PRNGKeyArray) -> Actors:
    """Replaces those that were used: one by one on a CPU, and all at once elsewhere, with the same result."""
    used, spares = actors.state.used, actors.state.spare
    keys = jax.random.split(key, len(used))

    def renew(turn: Int[Array, ""], spares: State) -> State:
        at = jnp.argmax(jnp.cumsum(used) > turn)
        return jax.tree.map(lambda all, one: all.at[at].set(one), spares, make(keys[at]))

    if jax.default_backend() == "cpu":
        spares = jax.lax.fori_loop(0, used.sum(), renew, spares)
    else:
        spares = trees.select(used, jax.vmap(make)(keys), spares)
    return actors.replace(state=actors.state.replace(spare=spares, used=jnp.zeros_like(used)))


def roll_out(
    env: Environment, network: Network, params: Params, actors: Actors, key: PRNGKeyArray, steps: int, discount: float
) -> tuple[Actors, Trajectory]:
    resetting = (SpareReset if isinstance(actors.state, SpareState) else AutoReset)(env)

    def step(actors: Actors, key: PRNGKeyArray) -> tuple[Actors, tuple]:
        memory, action = network.bind(params).act(actors.memory, actors.timestep.observation, actors.first, key)
        state, timestep = jax.vmap(resetting.step)(actors.state, action)
        gamma = jax.vmap(lambda state: jnp.float32(env.step_discount(state.inner, discount)))(state)
        return Actors(state, timestep, actors.timestep.last, memory), (actors.timestep, actors.first, action, gamma)

    after, (timesteps, firsts, actions, discounts) = jax.lax.scan(step, actors, jax.random.split(key, steps))
    timesteps, firsts = jax.tree.map(
        lambda earlier, latest: jnp.concatenate([earlier, latest[None]]),
        (timesteps, firsts),
        (after.timestep, after.first),
    )
    return after, Trajectory(actors.memory, timesteps, firsts, actions, discounts)
