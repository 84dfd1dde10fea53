"""Detects the objects in a frame, so that policies which read the `objects` observation can act from pixels."""

import math
from collections.abc import Callable

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Float, Num, PRNGKeyArray, PyTree, UInt8

from hrl_lang.envs.protocol import Environment, Outcome, State
from hrl_lang.worlds.keygate import view
from hrl_lang.worlds.keygate.scene import Scene
from hrl_lang.worlds.keygate.view import Labels

PATCH = 8  # Pixels. A frame's sides are multiples of it.
_FINE_CHANNELS, _CHANNELS, _SUMMARY, _SLOT_WIDTH = 32, 64, 192, 96
_HUBER_DELTA = 0.1


class Estimate(struct.PyTreeNode):
    """`Labels`, with logits for what is true or false, and for each slot's patch."""

    present: Float[Array, "*batch slots"]
    flags: Float[Array, "*batch slots flags"]
    measures: Float[Array, "*batch slots measures"]
    patch: Float[Array, "*batch slots patches"]
    pose: Float[Array, "*batch pose"]


class PerceiverNetwork(nn.Module):
    """A detector built from patches and matrix products, which a CPU runs far faster than XLA's convolutions.

    Two layers read each patch, and one mixes the patches. Each slot then attends to the patch with its object.
    """

    slots: int
    flags: int
    measures: int
    pose: int

    @classmethod
    def of(cls, env: Environment) -> "PerceiverNetwork":
        like = jax.eval_shape(lambda: view.labels(env.start(jax.random.key(0)).scene))
        slots, flags = like.flags.shape
        return cls(slots, flags, like.measures.shape[1], like.pose.size)

    @nn.compact
    def __call__(self, frames: UInt8[Array, "*batch height width 3"]) -> Estimate:
        *batch, height, width, _ = frames.shape
        x = frames.reshape(-1, height // PATCH, 2, PATCH // 2, width // PATCH, 2, 3 * PATCH // 2)
        x = x.transpose(0, 1, 4, 2, 5, 3, 6).reshape(-1, 3 * PATCH**2 // 4)
        x = nn.relu(nn.Dense(_FINE_CHANNELS)((x.astype(jnp.float32) - 150) / 48))
        x = nn.Dense(_CHANNELS)(x.reshape(math.prod(batch), -1, 4 * _FINE_CHANNELS))
        count, patches, _ = x.shape
        x = nn.relu(x + self.param("places", nn.initializers.normal(0.1), (1, patches, _CHANNELS)))

        summary = nn.relu(nn.LayerNorm()(nn.Dense(_SUMMARY)(nn.Dense(_CHANNELS // 4)(x).reshape(count, -1))))
        summary += nn.relu(nn.Dense(_SUMMARY)(summary))
        context = nn.Dense(patches * _CHANNELS // 4)(summary).reshape(count, patches, -1)
        x += nn.relu(nn.Dense(_CHANNELS)(jnp.concatenate([x, context], axis=-1)))

        patch = nn.Dense(self.slots)(x).swapaxes(1, 2)
        centres = np.broadcast_to(_patch_centres(height, width), (count, patches, 2))
        seen = nn.softmax(patch) @ jnp.concatenate([x, 2 * centres], axis=-1)
        gain, shift = self.param("slots", nn.initializers.normal(0.5), (2, 1, self.slots, _SLOT_WIDTH))
        hidden = nn.relu(nn.Dense(_SLOT_WIDTH)(seen) * (1 + gain) + nn.Dense(_SLOT_WIDTH)(summary)[:, None] + shift)
        hidden += nn.relu(nn.Dense(_SLOT_WIDTH)(hidden))
        outputs = nn.Dense(1 + self.flags + self.measures, kernel_init=nn.initializers.zeros)(hidden)
        present, flags, measures = jnp.split(outputs, [1, 1 + self.flags], axis=-1)
        pose = nn.Dense(self.pose, kernel_init=nn.initializers.zeros)(nn.relu(nn.Dense(_SUMMARY)(summary)))
        estimate = Estimate(present[..., 0], flags, measures, patch, pose)
        return jax.tree.map(lambda part: part.reshape(*batch, *part.shape[1:]), estimate)


class Perceiver(struct.PyTreeNode):
    network: PerceiverNetwork = struct.field(pytree_node=False)
    params: PyTree
    rows: int = struct.field(pytree_node=False)  # Of the `objects` observation. The likeliest slots fill them.

    @classmethod
    def maker(cls, env: Environment) -> Callable[[PyTree], "Perceiver"]:
        """Returns a function that builds a perceiver of `env` from weights."""
        network, rows = PerceiverNetwork.of(env), len(env.event_observer.observation_spec["objects"])
        return lambda params: cls(network, params, rows)

    def around(self, env: Environment) -> "Perceived":
        return Perceived(env, self)

    def __call__(self, frames: UInt8[Array, "*batch height width 3"]) -> dict[str, Array]:
        estimate: Estimate = self.network.apply(self.params, frames)  # type: ignore[assignment]
        objects = jnp.concatenate([nn.sigmoid(estimate.flags), estimate.measures], axis=-1)
        present, slots = jax.lax.top_k(estimate.present, self.rows)
        objects = jnp.take_along_axis(objects, slots[..., None], axis=-2)
        return {"objects": jnp.where(present[..., None] > 0, objects, 0), "pose": estimate.pose}


class Perceived(Environment):
    """`env` as a perceiver sees it. Its states are those of `env`."""

    env: Environment
    perceiver: Perceiver

    action_spec = property(lambda self: self.env.action_spec)

    def start(self, key: PRNGKeyArray) -> State:
        return self.env.start(key)

    def advance(self, state: State, action: Num[Array, " action"]) -> tuple[State, Outcome]:
        return self.env.advance(state, action)

    def observe(self, state: State) -> dict[str, Array]:
        return self.perceiver(self.env.observe(state))

    def observe_scene(self, scene: Scene) -> dict[str, Array]:
        return self.perceiver(self.env.observe_scene(scene))  # type: ignore[attr-defined]

    def summarize_path(self, states: State) -> PyTree:
        return self.env.summarize_path(states)


def errors(estimate: Estimate, labels: Labels, height: int, width: int) -> dict[str, Float[Array, ""]]:
    """The parts of the loss, each a mean over a batch of frames."""
    chex.assert_equal_shape([estimate.present, labels.present])

    def of_those_present(loss: Float[Array, "batch slots"]) -> Float[Array, ""]:
        return jnp.sum(loss * labels.present) / len(loss)

    def distance(estimated: Array, true: Array) -> Array:
        return optax.huber_loss(estimated, true, delta=_HUBER_DELTA).sum(-1) / _HUBER_DELTA

    apart = labels.place[..., None, :].clip(-1, 1) - _patch_centres(height, width)[None, None]
    patch = nn.softmax(-0.6 * jnp.sum((apart * np.array([[[[width, height]]]]) / PATCH) ** 2, axis=-1))
    return {
        "presence_loss": 2 * optax.sigmoid_binary_cross_entropy(estimate.present, labels.present).sum(-1).mean(),
        "flags_loss": of_those_present(optax.sigmoid_binary_cross_entropy(estimate.flags, labels.flags).sum(-1)) / 2,
        "measures_loss": of_those_present(distance(estimate.measures, labels.measures)) / 2,
        "patch_loss": of_those_present(optax.softmax_cross_entropy(estimate.patch, patch)) / 2,
        "pose_loss": distance(estimate.pose, labels.pose).mean(),
    }


def _patch_centres(height: int, width: int) -> Float[np.ndarray, "patches 2"]:
    """How far left and up each is, from -1 to 1."""
    axes = (1 - (2 * np.arange(size // PATCH, dtype=np.float32) + 1) / (size // PATCH) for size in (width, height))
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
