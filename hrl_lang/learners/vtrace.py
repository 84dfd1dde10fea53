"""The on-policy learner. Its loss is `w_bc * cloning + w_rl * V-trace`."""

import dataclasses
import functools
from typing import Any

import flax.traverse_util
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int, Num, PRNGKeyArray, PyTree

from hrl_lang import sharding, trees
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.config import StageConfig
from hrl_lang.demos.batching import Batch
from hrl_lang.language.tokenizer import UNUSED
from hrl_lang.learners import losses
from hrl_lang.learners import optimizer as optimizers
from hrl_lang.learners.learner import Metrics, Trajectory


class VTraceState(struct.PyTreeNode):
    update: Int[Array, ""]
    params: Params
    optimizer: optax.OptState
    cloning_memory: Memory


@dataclasses.dataclass(frozen=True)
class VTrace:
    network: Network
    stage: StageConfig
    mesh: Mesh | None = None

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return optimizers.make(self.stage.learning_rate, self.stage.weight_decay, self.stage.updates)

    def init(self, observation_spec: PyTree, key: PRNGKeyArray, initial: Params | None = None) -> VTraceState:
        params = self.network.initial_params(key, observation_spec)
        params = params if initial is None else grown(initial, params)
        state = VTraceState(jnp.int32(0), params, self.optimizer.init(params), self.blank_memory(self.stage.batch))
        return self._placed(state)

    def blank_memory(self, count: int) -> Memory:
        return self.network.blank_memory((count,))

    def act(
        self, state: VTraceState, memory: Memory, observation: PyTree, first: Bool[Array, " batch"], key: PRNGKeyArray
    ) -> tuple[Memory, Num[Array, "batch action"]]:
        return self.network.bind(state.params).act(memory, observation, first, key)

    def update(
        self, state: VTraceState, batch: Batch | None, trajectory: Trajectory | None
    ) -> tuple[VTraceState, Metrics]:
        """One gradient step on demonstrations, experience, or both, wherever they came from."""
        gradients, memory, metrics = self.gradients(state.params, state.cloning_memory, batch, trajectory)
        changes, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        params = optax.apply_updates(state.params, changes)
        state = self._placed(VTraceState(state.update + 1, params, optimizer, memory))
        return state, metrics | {"gradient_norm": optax.tree.norm(gradients)}

    def gradients(
        self, params: Params, memory: Memory, batch: Batch | None, trajectory: Trajectory | None
    ) -> tuple[Params, Memory, Metrics]:
        def of_one_share(*arguments: Any) -> tuple[Params, Memory, Metrics]:
            gradients, (memory, metrics) = jax.grad(self.loss, has_aux=True)(*arguments)
            return sharding.summed(gradients), memory, sharding.summed(metrics)

        if self.mesh is None:
            return of_one_share(params, memory, batch, trajectory)
        # This is sharded by hand, since XLA would gather the whole batch on every device when time and batch merge.
        whole, by_slot, by_time_and_slot = sharding.WHOLE, sharding.split_at(0), sharding.split_at(1)
        experience = trajectory and jax.tree.map(lambda _: by_time_and_slot, trajectory).replace(memory=by_slot)
        return jax.shard_map(
            of_one_share,
            mesh=self.mesh,
            in_specs=(whole, by_slot, by_time_and_slot, experience),
            out_specs=(whole, by_slot, whole),
            check_vma=False,
        )(params, memory, batch, trajectory)

    def loss(
        self, params: Params, memory: Memory, batch: Batch | None, trajectory: Trajectory | None
    ) -> tuple[Float[Array, ""], tuple[Memory, Metrics]]:
        stage, total = self.stage, jnp.float32(0)
        metrics: Metrics = {}
        if batch is not None:
            weights = {"cloning_loss": 1.0} | stage.auxiliary_weights
            memory, cloned = _clone(self.network.bind(params), memory, batch, bool(weights.get("language_loss")))
            total += stage.w_bc * sum(weights[name] * loss for name, loss in cloned.items())
            metrics |= cloned
        if trajectory is not None:
            reinforced = _reinforce(self.network.bind(params), trajectory, stage)
            total += stage.w_rl * (reinforced["policy_loss"] + stage.w_value * reinforced["value_loss"])
            metrics |= reinforced
        return total, (memory, metrics | {"loss": total})

    @functools.partial(jax.jit, static_argnums=0)
    def held_out_loss(self, params: Params, batches: Batch, observer: Any) -> Float[Array, ""]:
        """The cloning loss on episodes that are never trained on. `observer` is for `Batch.observed`."""

        def step(memory: Memory, batch: Batch) -> tuple[Memory, Array]:
            memory, metrics = _clone(self.network.bind(params), memory, batch.observed(observer), speaks=False)
            return memory, metrics["cloning_loss"]

        # The first batch starts in the middle of episodes with a blank memory, so it does not count.
        return jax.lax.scan(step, self.blank_memory(self.stage.batch), batches)[1][1:].mean()

    def _placed(self, state: VTraceState) -> VTraceState:
        shared = sharding.constrain(state.replace(cloning_memory=None), self.mesh, sharding.WHOLE)
        return shared.replace(cloning_memory=sharding.constrain(state.cloning_memory, self.mesh, sharding.split_at(0)))


def grown(trained: Params, fresh: Params) -> Params:
    """Trained weights in the shapes of `fresh`, which supplies any that they lack, such as a new value head.

    The weights of a new token start as a copy of those of `UNUSED`.
    """

    def grow(weight: jax.Array, wanted: jax.Array) -> jax.Array:
        for axis, (old, new) in enumerate(zip(weight.shape, wanted.shape, strict=True)):
            weight = jnp.take(weight, jnp.where(jnp.arange(new) < old, jnp.arange(new), UNUSED), axis=axis)
        return weight

    known = flax.traverse_util.flatten_dict(trained)
    wanted = flax.traverse_util.flatten_dict(fresh)
    return flax.traverse_util.unflatten_dict(
        wanted | {path: grow(known[path], wanted[path]) for path in known.keys() & wanted}
    )


def _clone(network: Network, memory: Memory, batch: Batch, speaks: bool) -> tuple[Memory, Metrics]:
    span = len(batch.first) // len(batch.sentence)
    sentence: PyTree = None
    if network.hears:
        sentence = jax.tree.map(lambda part: jnp.repeat(part, span, axis=0), network.encode_sentence(batch.sentence))
    memory, features = network(memory, batch.observation, batch.first, sentence)
    metrics = {"cloning_loss": losses.cloning(network.policy.log_prob(features, batch.action), batch.valid)}
    if network.role == "low" and batch.rewordings is not None:
        texts = batch.rewordings.plain, batch.rewordings.reworded
        plain, reworded = (network.encode_sentence(jax.lax.collapse(text, 0, 2)).embedding for text in texts)
        metrics["wording_loss"] = losses.contrastive(reworded, plain)
    if network.role == "flat" and speaks:
        said = network.speech.log_prob(features[::span], batch.sentence)
        metrics["language_loss"] = losses.cloning(said, batch.valid[::span])
    return memory, metrics


def _reinforce(network: Network, trajectory: Trajectory, stage: StageConfig) -> Metrics:
    _, features = network(trajectory.memory, trajectory.timestep.observation, trajectory.first)
    values, log_prob = network.value(features), network.policy.log_prob(features[:-1], trajectory.action)
    log_rho = jnp.zeros_like(log_prob)  # A rollout is learned from once, by the policy that made it.
    outcome = trees.index(trajectory.timestep.replace(observation=None), slice(1, None))
    vtrace = functools.partial(losses.vtrace, lambda_=stage.trace_decay)
    scaled = outcome.replace(reward=stage.reward_scale * outcome.reward)
    returns = jax.vmap(vtrace, in_axes=1, out_axes=1)(values[:-1], values[1:], scaled, log_rho, trajectory.discount)
    valid = ~trajectory.timestep.last[:-1]
    policy_loss, value_loss = losses.actor_critic(log_prob, returns, valid, stage.w_entropy)
    return {
        "policy_loss": policy_loss,
        "value_loss": value_loss,
        "entropy": -losses.masked_mean(log_prob, valid),
        "reward": outcome.reward.sum(),
        "wins": outcome.won.sum().astype(jnp.float32),
        "episodes": outcome.last.sum().astype(jnp.float32),
    }
