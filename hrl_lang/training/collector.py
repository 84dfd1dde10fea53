"""Rolls a policy out in a batch of environments, inside the compiled step."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from hrl_lang import trees
from hrl_lang.agents.memory import Memory
from hrl_lang.envs import AutoReset, Environment, TimeStep
from hrl_lang.envs.protocol import State
from hrl_lang.envs.wrappers import SpareReset
from hrl_lang.learners.learner import Actor, LearnerState, Trajectory


class Actors(struct.PyTreeNode):
    """A batch of episodes in progress."""

    state: State
    timestep: TimeStep
    first: Bool[Array, " batch"]
    memory: Memory


@dataclasses.dataclass(frozen=True)
class Collector:
    """Runs `envs` environments in parallel, and collects `unroll` steps from each for a trajectory."""

    actor: Actor
    envs: int
    unroll: int
    discount: float
    spare_levels: bool = False

    def start(self, env: Environment, key: PRNGKeyArray) -> Actors:
        state, timestep = jax.vmap(self._resetting(env).reset)(jax.random.split(key, self.envs))
        return Actors(state, timestep, jnp.ones(self.envs, bool), self.actor.blank_memory(self.envs))

    def collect(
        self, env: Environment, learner_state: LearnerState, actors: Actors, key: PRNGKeyArray
    ) -> tuple[Actors, Trajectory]:
        if self.spare_levels:
            key, spares_key = jax.random.split(key)
            actors = _renew_spares(actors, env, spares_key)

        def step(actors: Actors, key: PRNGKeyArray) -> tuple[Actors, tuple]:
            timestep, first = actors.timestep, actors.first
            memory, action = self.actor.act(learner_state, actors.memory, timestep.observation, first, key)
            state, next_timestep = jax.vmap(self._resetting(env).step)(actors.state, action)
            discount = jax.vmap(lambda state: jnp.float32(env.step_discount(state.inner, self.discount)))(state)
            return Actors(state, next_timestep, timestep.last, memory), (timestep, first, action, discount)

        after, (timesteps, firsts, actions, discounts) = jax.lax.scan(step, actors, jax.random.split(key, self.unroll))
        timesteps, firsts = jax.tree.map(
            lambda earlier, latest: jnp.concatenate([earlier, latest[None]]),
            (timesteps, firsts),
            (after.timestep, after.first),
        )
        return after, Trajectory(actors.memory, timesteps, firsts, actions, discounts)

    def _resetting(self, env: Environment) -> Environment:
        return (SpareReset if self.spare_levels else AutoReset)(env)


def _renew_spares(actors: Actors, env: Environment, key: PRNGKeyArray) -> Actors:
    """Replaces the used spare levels: one by one on a CPU, and all at once elsewhere, with the same result."""
    used, spares = actors.state.used, actors.state.spare
    keys = jax.random.split(key, len(used))

    def renew(turn: Int[Array, ""], spares: State) -> State:
        at = jnp.argmax(jnp.cumsum(used) > turn)
        return jax.tree.map(lambda all, one: all.at[at].set(one), spares, env.start(keys[at]))

    if jax.default_backend() == "cpu":
        spares = jax.lax.fori_loop(0, used.sum(), renew, spares)
    else:
        spares = trees.select(used, jax.vmap(env.start)(keys), spares)
    return actors.replace(state=actors.state.replace(spare=spares, used=jnp.zeros_like(used)))
