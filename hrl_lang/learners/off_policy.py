"""Learns from a replay of demonstrations and of its own play, for simulators whose steps are dear.

An imitator clones the examples. A TD3 actor stays near it and climbs the critics, which estimate the discounted
chance of the task's success. Goals decide what is an example, and pay nothing, so the best policy is the task's own.
"""

import dataclasses
import os

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents.controller import Controller
from hrl_lang.agents.network import Params
from hrl_lang.config import ReplayConfig
from hrl_lang.learners.learner import Metrics
from hrl_lang.learners.replay import Replay, Rows

_STEPS = int(os.environ.get("NSTEP", 3))  # Of a return, before it is bootstrapped.
_TARGET_RATE = 0.01
_ACTOR_PACE = 0.3  # Its learning rate, as a share of the others'.
DENSE = float(os.environ.get("DENSE", 0))


class State(struct.PyTreeNode):
    params: Params
    target: Params  # The critics, smoothed.
    optimizer: optax.OptState
    replay: Replay
    update: Int[Array, ""]


@dataclasses.dataclass(frozen=True)
class OffPolicy:
    network: Controller
    config: ReplayConfig

    def init(self, observation_spec: PyTree, key: PRNGKeyArray, replay: Replay, initial: Params | None = None) -> State:
        params = initial or self.network.initial_params(key, observation_spec)
        return State(params, _critics(params), self._optimizer.init(params), replay, jnp.int32(0))

    def update(self, state: State, key: PRNGKeyArray) -> tuple[State, Metrics]:
        """The actor only follows the imitator until the critics have learned the demonstrations."""
        sample_key, key = jax.random.split(key)
        numbers, paths = state.replay.sample(sample_key, self.config.batch, _STEPS)
        moves = numbers[1:] != numbers[:-1]
        targets = self._targets(state, trees.index(paths, -1), moves.sum(axis=0), paths, moves)
        climbs = state.update >= self.config.first_rl_update
        gradients, metrics = jax.grad(self._loss, has_aux=True)(
            state.params, trees.index(paths, 0), moves[0], targets, climbs, key
        )
        changes, optimizer = self._optimizer.update(gradients, state.optimizer)
        actor = jax.tree.map(lambda change: change * jnp.where(climbs, _ACTOR_PACE, 1), changes["params"]["actor"])
        params = optax.apply_updates(state.params, {"params": changes["params"] | {"actor": actor}})
        target = optax.incremental_update(_critics(params), state.target, _TARGET_RATE)
        return State(params, target, optimizer, state.replay, state.update + 1), metrics

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        return optax.adam(self.config.learning_rate)

    def _targets(self, state: State, ends: Rows, steps: Int[Array, " batch"], paths, moves) -> Float[Array, " batch"]:
        features = self.network.features(ends.observation, ends.goal)
        logits = self.network.bind(state.params).best(features, self.network.bind(state.target))[1]
        g = self.config.discount
        value = jnp.where(ends.terminated, ends.won, jax.nn.sigmoid(logits)) * g**steps
        if DENSE:
            value += DENSE * (1 - g) * jnp.sum(paths.progress[1:] * moves * g ** jnp.arange(_STEPS)[:, None], axis=0)
        return value

    def _loss(
        self, params: Params, rows: Rows, has_action: Array, targets: Array, climbs: Array, key: PRNGKeyArray
    ) -> tuple[Float[Array, ""], Metrics]:
        network, frozen = self.network.bind(params), self.network.bind(jax.lax.stop_gradient(params))
        features, half = network.features(rows.observation, rows.goal), len(targets) // 2
        imitator_key, actor_key = jax.random.split(key)

        errors = optax.sigmoid_binary_cross_entropy(network.logits(features, rows.action), targets[None])
        critic_loss = jnp.mean(errors * has_action[None])
        imitated = network.imitator(features[:half], imitator_key)
        cloning_loss = jnp.mean(jnp.mean((imitated - rows.action[:half]) ** 2, axis=1) * rows.is_example[:half])

        actions = network.actor(features, actor_key)
        both = jnp.concatenate([features, network.units.nearest(actions)], axis=1)
        logit = frozen.critics[0](both)
        values = jax.nn.sigmoid(logit)
        distance = jnp.mean(jnp.sum((actions - frozen.imitator(features)) ** 2, axis=1))
        gain = values.mean() / jax.lax.stop_gradient(values.mean())
        if os.environ.get("LOGQ"):
            gain = jax.nn.log_sigmoid(logit).mean()
        actor_loss = self.config.w_bc * distance / actions.shape[1] - climbs * gain
        metrics = {
            "value_loss": critic_loss,
            "cloning_loss": cloning_loss,
            "value": values.mean(),
            "distance": distance,
        }
        return critic_loss + cloning_loss + actor_loss, metrics


def _critics(params: Params) -> Params:
    return {"params": {name: own for name, own in params["params"].items() if name.startswith("critics")}}
