"""The agents' memory: an LSTM, which also serves inside their decoders, and each feature's running maximum.

An LSTM alone takes over twice the updates to learn which sensor had which colour, and forgets it during a long wait.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

Memory = tuple[Float[Array, "*batch _width"], ...]  # The LSTM's cell and output, and then any running maxima.


def blank(width: int, batch: tuple[int, ...] = ()) -> Memory:
    return jnp.zeros((*batch, width)), jnp.zeros((*batch, width))


def step(memory: Memory, drive: Float[Array, "*batch gates"], recurrent: Float[Array, "width gates"]) -> Memory:
    """One LSTM step. `drive` is the input's contribution to the gates, which is computed for all steps beforehand."""
    cell, output = memory
    write, keep, read, content = jnp.split(drive + output @ recurrent, 4, axis=-1)
    cell = nn.sigmoid(keep + 1) * cell + nn.sigmoid(write) * jnp.tanh(content)
    return cell, nn.sigmoid(read) * jnp.tanh(cell)


def recurrent_weights(module: nn.Module, width: int) -> Float[Array, "width gates"]:
    return module.param("recurrent", nn.initializers.lecun_normal(), (width, 4 * width))


def running_maximum(
    so_far: Float[Array, "*batch features"],
    seen: Float[Array, "time *batch features"],
    first: Bool[Array, "time *batch"],
) -> tuple[Float[Array, "*batch features"], Float[Array, "time *batch features"]]:
    """The largest value that each feature has had in the episode, at the end and at every step.

    An LSTM is slow to learn to keep two things that matter only together, and it forgets them if it has to wait.
    """

    def tick(so_far: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        seen, first = now
        so_far = jnp.maximum(jnp.where(first[..., None], 0, so_far), seen)
        return so_far, so_far

    return jax.lax.scan(tick, so_far, (seen, first))


class LSTM(nn.Module):
    width: int

    @nn.compact
    def __call__(
        self, memory: Memory, inputs: Float[Array, "time *batch inputs"], first: Bool[Array, "time *batch"]
    ) -> tuple[Memory, Float[Array, "time *batch width"]]:
        """Unrolls over time, forgetting everything where an episode starts."""
        recurrent = recurrent_weights(self, self.width)

        def tick(memory: Memory, now: tuple[Array, Array]) -> tuple[Memory, Array]:
            drive, first = now
            memory = step(jax.tree.map(lambda part: jnp.where(first[..., None], 0, part), memory), drive, recurrent)
            return memory, memory[1]

        return jax.lax.scan(tick, memory, (nn.Dense(4 * self.width)(inputs), first))
