"""Learns from a replay of demonstrations and its own play, for simulators whose steps are expensive.

An imitator clones the examples, and a TD3 actor maximises the critics' value while staying near the imitator. A value
is the discounted mean of the plan's progress, where success counts as 1 from then on. Over the second half of the
budget the reward for progress fades out, which leaves the discounted probability of success: the task's own objective.
"""

import dataclasses

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents.controller import Controller
from hrl_lang.agents.network import Params
from hrl_lang.config import ReplayConfig
from hrl_lang.learners.learner import Metrics
from hrl_lang.learners.nudges import Nudges
from hrl_lang.learners.replay import Replay, Rows

_STEPS = 3  # The n of the n-step return.
_TARGET_RATE = 0.01
_ACTOR_PACE = 0.3  # The actor's learning rate, as a share of that of the other networks.


class State(struct.PyTreeNode):
    params: Params
    target: Params  # A moving average of the critics' weights.
    optimizer: optax.OptState
    replay: Replay
    update: Int[Array, ""]


@dataclasses.dataclass(frozen=True)
class OffPolicy:
    network: Controller
    config: ReplayConfig
    nudges: Nudges | None = None

    def init(self, observation_spec: PyTree, key: PRNGKeyArray, replay: Replay, initial: Params | None = None) -> State:
        params = initial or self.network.initial_params(key, observation_spec)
        return State(params, _critics(params), self._optimizer.init(params), replay, jnp.int32(0))

    def update(self, state: State, key: PRNGKeyArray) -> tuple[State, Metrics]:
        """The actor only follows the imitator until the critics have learned the demonstrations."""
        sample_key, key = jax.random.split(key)
        numbers, paths = state.replay.sample(sample_key, self.config.batch, _STEPS)
        moves = numbers[1:] != numbers[:-1]
        targets = self._targets(state, paths, moves)
        uses_critic = state.update >= self.config.first_rl_update
        gradients, metrics = jax.grad(self._loss, has_aux=True)(
            state.params, trees.index(paths, 0), moves[0], targets, uses_critic, key
        )
        changes, optimizer = self._optimizer.update(gradients, state.optimizer)
        actor = jax.tree.map(lambda change: change * jnp.where(uses_critic, _ACTOR_PACE, 1), changes["params"]["actor"])
        params = optax.apply_updates(state.params, {"params": changes["params"] | {"actor": actor}})
        target = optax.incremental_update(_critics(params), state.target, _TARGET_RATE)
        return State(params, target, optimizer, state.replay, state.update + 1), metrics

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        return optax.adam(self.config.learning_rate)

    def _targets(self, state: State, paths: Rows, moves: Bool[Array, "steps batch"]) -> Float[Array, " batch"]:
        ends, discount = trees.index(paths, -1), self.config.discount
        features = self.network.features(ends.observation, ends.goal)
        logits = self.network.bind(state.params).best(features, self.network.bind(state.target))[1]
        later = jnp.where(ends.terminated, ends.won, jax.nn.sigmoid(logits)) * discount ** moves.sum(axis=0)
        progress = jnp.sum(paths.progress[1:] * moves * discount ** jnp.arange(_STEPS)[:, None], axis=0)
        weight = jnp.clip(2 - 2 * state.update / self.config.updates, 0, 1)
        return later + weight * (1 - discount) * progress

    def _loss(
        self, params: Params, rows: Rows, has_action: Array, targets: Array, uses_critic: Array, key: PRNGKeyArray
    ) -> tuple[Float[Array, ""], Metrics]:
        network, frozen = self.network.bind(params), self.network.bind(jax.lax.stop_gradient(params))
        features, half = network.features(rows.observation, rows.goal), len(targets) // 2
        nudge_key, imitator_key, actor_key = jax.random.split(key, 3)

        errors = optax.sigmoid_binary_cross_entropy(network.logits(features, rows.action), targets[None])
        critic_loss = jnp.mean(errors * has_action[None])
        x, shown = rows.observation[:half], rows.action[:half]
        x, shown = self.nudges(nudge_key, x, shown) if self.nudges else (x, shown)
        imitated = network.imitator(network.features(x, rows.goal[:half]), imitator_key)
        cloning_loss = jnp.mean(jnp.mean((imitated - shown) ** 2, axis=1) * rows.is_example[:half])

        actions = network.actor(features, actor_key)
        values = jax.nn.sigmoid(frozen.critics[0](jnp.concatenate([features, network.units.nearest(actions)], axis=1)))
        distance = jnp.mean(jnp.sum((actions - frozen.imitator(features)) ** 2, axis=1))
        actor_loss = self.config.w_bc * distance - uses_critic * values.mean() / jax.lax.stop_gradient(values.mean())
        metrics = {"value_loss": critic_loss, "cloning_loss": cloning_loss, "value": values.mean()}
        return critic_loss + cloning_loss + actor_loss, metrics


def _critics(params: Params) -> Params:
    return {"params": {name: own for name, own in params["params"].items() if name.startswith("critics")}}
