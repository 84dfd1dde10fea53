"""How often the low level does what it is told, when that step is ready."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from hrl_lang.agents import rollout
from hrl_lang.agents.agent import Agent
from hrl_lang.agents.policy import Order
from hrl_lang.envs.protocol import succeeded

_STEPS = 128


def rates(agent: Agent, seed: int) -> dict[str, float]:
    """Gives orders that are due, at random, on unseen levels. One is followed if it is the next sub-goal reached.

    One that the end of the episode or of the test cuts short counts as not followed.
    """
    env, guide = agent.world.make(), agent.guide
    assert guide
    policy, count = agent.pure_policy(env), len(agent.sentences)

    def step(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Array]:
        world, state, told, is_new, running = carry
        seen = env.observe(world)
        before = policy.watch(state, seen).progress
        assert before
        told = jnp.where(is_new, jnp.argmax(guide.due(before) * (1 + jax.random.uniform(key, (count,)))), told)
        state, action = policy.step(state, seen, Order(told[None] + 1, jnp.bool(True), is_new))
        world, outcome = env.advance(world, action)
        after = guide.advance(before, env, env.observe(world), outcome.last & succeeded(env, world, outcome))
        reached = after.counts > before.counts
        tally = jnp.outer(jnp.array([is_new, reached[told]]) & running, jnp.arange(count) == told)
        return (world, state, told, reached.any(), running & ~outcome.last), tally

    def episode(key: PRNGKeyArray) -> Array:
        start = env.start(key), policy.start(key), jnp.int32(0), jnp.bool(True), jnp.bool(True)
        return jax.lax.scan(step, start, jax.random.split(jax.random.fold_in(key, 1), _STEPS))[1].sum(axis=0)

    keys = rollout.level_keys(agent.world, agent.world.tasks[0], seed, count=256)
    orders, followed = np.sum(jax.jit(jax.vmap(episode))(keys), axis=0)
    return dict(zip(agent.sentences, (followed / np.maximum(orders, 1)).tolist(), strict=True))
