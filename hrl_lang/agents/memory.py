"""The LSTM that serves as the agents' memory and inside their decoders."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

Memory = tuple[Float[Array, "*batch width"], Float[Array, "*batch width"]]  # Cell and output.


def blank(width: int, batch: tuple[int, ...] = ()) -> Memory:
    return jnp.zeros((*batch, width)), jnp.zeros((*batch, width))


def step(memory: Memory, drive: Float[Array, "*batch gates"], recurrent: Float[Array, "width gates"]) -> Memory:
    """One step, given the input's share of the gates. That share is computed for all steps at once beforehand."""
    cell, output = memory
    gates = (drive + output.astype(drive.dtype) @ recurrent.astype(drive.dtype)).astype(jnp.float32)
    write, keep, read, content = jnp.split(gates, 4, axis=-1)
    cell = nn.sigmoid(keep + 1) * cell + nn.sigmoid(write) * jnp.tanh(content)
    return cell, nn.sigmoid(read) * jnp.tanh(cell)


def recurrent_weights(module: nn.Module, width: int) -> Float[Array, "width gates"]:
    return module.param("recurrent", nn.initializers.lecun_normal(), (width, 4 * width))


class LSTM(nn.Module):
    width: int
    dtype: Any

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

        return jax.lax.scan(tick, memory, (nn.Dense(4 * self.width, dtype=self.dtype)(inputs), first))
