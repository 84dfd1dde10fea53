"""The stage that teaches a perceiver the objects in single frames, drawn at random from the demonstrations.

Training therefore uses more than frames: they are labelled with the objects that are really in view, and the pose. Each
level learns from those true objects until its last `perceived_share` of updates.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents.agent import PERCEPTION
from hrl_lang.agents.network import Params
from hrl_lang.demos.frames import Frames
from hrl_lang.learners import optimizer
from hrl_lang.learners.learner import Metrics
from hrl_lang.training.stage import Phase, Stage
from hrl_lang.worlds.keygate import perceiver, view
from hrl_lang.worlds.keygate.env import KeyGate
from hrl_lang.worlds.keygate.options import Perception
from hrl_lang.worlds.keygate.perceiver import PerceiverNetwork


class Snapshots(struct.PyTreeNode):
    poses: Any

    def observed(self, env: KeyGate) -> tuple[Array, view.Labels]:
        return jax.vmap(lambda frame: (frame.observe(env), view.labels(frame.scene())))(self.poses)


class PerceptionState(struct.PyTreeNode):
    update: Int[Array, ""]
    params: Params
    optimizer: optax.OptState


@dataclasses.dataclass(frozen=True)
class PerceptionLearner:
    network: PerceiverNetwork
    config: Perception

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return optimizer.make(self.config.learning_rate, 0.01, self.config.updates)

    def init(self, observation_spec: PyTree, key: PRNGKeyArray, initial: Params | None = None) -> PerceptionState:
        params = initial or dict(self.network.init(key, trees.zeros(observation_spec)))
        return PerceptionState(jnp.int32(0), params, self.optimizer.init(params))

    def update(self, state: PerceptionState, batch: Any, trajectory: object) -> tuple[PerceptionState, Metrics]:
        pictures, labels = batch

        def loss(params: Params) -> tuple[Array, Metrics]:
            errors = perceiver.errors(self.network.apply(params, pictures), labels, *pictures.shape[1:3])  # type: ignore[arg-type]
            return jnp.sum(jnp.stack(list(errors.values()))), errors

        (total, errors), gradients = jax.value_and_grad(loss, has_aux=True)(state.params)
        changes, moments = self.optimizer.update(gradients, state.optimizer, state.params)
        params = optax.apply_updates(state.params, changes)
        return PerceptionState(state.update + 1, params, moments), errors | {"loss": total}


def stage(config: Perception, env: KeyGate, frames: Frames) -> Stage:
    def snapshots(updates: range) -> Snapshots:
        rows = [np.random.default_rng(update).integers(len(frames.reward), size=config.batch) for update in updates]
        return Snapshots(trees.index(frames, np.array(rows)))

    learner = PerceptionLearner(PerceiverNetwork.of(env), config)
    return Stage(PERCEPTION, learner, config.updates, [Phase(0, env, env)], snapshots)
