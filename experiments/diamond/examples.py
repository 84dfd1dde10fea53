"""The demonstrations as batches for the learner to clone."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from experiments.diamond import senses
from experiments.diamond.demos import Demos
from experiments.diamond.subgoals import Briefing, Plan
from hrl_lang import trees
from hrl_lang.demos.batching import Batch


class Examples(struct.PyTreeNode):
    """Every demonstration and its mirror image, end to end.

    A share `smoothing` of the moves read is replaced by a random one. Ten demonstrations are soon known by heart,
    and a policy that is sure of itself walks in circles and gives V-trace nothing to compare.
    """

    observation: Briefing
    first: Bool[Array, " frames"]
    action: Int[Array, " frames"]
    smoothing: Float[Array, ""]

    @functools.partial(jax.jit, static_argnums=(2, 3))
    def read(self, updates: Int[Array, " updates"], slots: int, steps: int) -> Batch:
        """A batch for each of `updates`, stacked."""
        spread = jnp.arange(slots) * len(self.first) // slots
        return jax.vmap(lambda update: self._batch(spread + update * steps, steps))(updates)

    def _batch(self, cursor: Int[Array, " batch"], steps: int) -> Batch:
        """The cursors count on past the end, so that every pass has noise of its own."""
        frames = (jnp.arange(steps)[:, None] + cursor[None]) % len(self.first)
        observation, first, action = trees.index((self.observation, self.first, self.action), frames)
        whether, which = jax.random.split(jax.random.key(cursor[0]))
        replaced = jax.random.bernoulli(whether, self.smoothing, frames.shape) & (action >= 1) & (action <= 4)
        taught = jnp.where(replaced, jax.random.randint(which, frames.shape, 1, 5), jnp.maximum(action, 0))
        no_sentence = jnp.zeros((*frames.shape, 0), jnp.int32)
        return Batch(observation, first, action >= 0, taught[..., None], no_sentence)


def make(demos: Demos, plan: Plan | None, smoothing: float) -> Examples:
    """Each step teaches the agent that `plan` would have chosen there; without a plan, agent 0."""
    first = np.roll(demos.action < 0, 1)
    agent = plan.agents_along(demos.observation.inventory, first) if plan else np.zeros(len(first), np.int32)
    both = (demos.observation, demos.action), senses.mirrored(demos.observation, jnp.asarray(demos.action))
    seen, action = jax.tree.map(lambda *halves: jnp.concatenate(halves), *both)
    return Examples(Briefing(seen, jnp.tile(agent, 2)), jnp.tile(first, 2), action, jnp.float32(smoothing))
