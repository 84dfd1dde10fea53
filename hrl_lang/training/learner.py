"""The one learner. Its loss is `w_bc * cloning + w_rl * V-trace`."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from hrl_lang import trees
from hrl_lang.agents.guided import PlanPractice
from hrl_lang.agents.memory import Memory
from hrl_lang.agents.network import Network, Params
from hrl_lang.agents.perceiver import Perceiver
from hrl_lang.config import LowStage, Stage
from hrl_lang.demos.batching import Batch, Corpus
from hrl_lang.envs import Environment
from hrl_lang.training import collector, losses, reuse, sharding
from hrl_lang.training import optimizer as optimizers
from hrl_lang.training.collector import Actors, Trajectory
from hrl_lang.training.restarts import Restarts

Metrics = dict[str, Array]


class LearnerState(struct.PyTreeNode):
    """All that is needed to go on exactly where training stopped."""

    update: Int[Array, ""]
    params: Params
    optimizer: optax.OptState
    key: PRNGKeyArray
    cloning_memory: Memory
    actors: Actors | None
    restarts: Restarts | None = None


@dataclasses.dataclass(frozen=True)
class Learner:
    network: Network
    stage: Stage
    mesh: Mesh | None = None

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return optimizers.make(self.stage.learning_rate, self.stage.weight_decay, self.stage.updates)

    def read(self, corpus: Corpus, updates: range) -> Batch:
        """What `train` clones in those updates."""
        stage, network = self.stage, self.network
        return corpus.read(updates, stage.batch, stage.unroll, network.role != "high", network.standing_orders)

    @functools.partial(jax.jit, static_argnums=0)
    def start(self, env: Environment, key: PRNGKeyArray, initial: Params | None = None) -> LearnerState:
        params_key, actors_key, key = jax.random.split(key, 3)
        params = self.network.initial_params(params_key, env.observation_spec)
        params = params if initial is None else reuse.grown(initial, params)
        stage, actors, restarts = self.stage, None, None
        if stage.w_rl:
            actors = collector.start(env, self.network, actors_key, stage.envs, stage.spare_levels)
        if actors and isinstance(env, PlanPractice) and self._restart_share:
            restarts = Restarts.empty(env, trees.index(actors.state.inner, 0))
        memory, optimizer = self.network.blank_memory((stage.batch,)), self.optimizer.init(params)
        return self._placed(LearnerState(jnp.int32(0), params, optimizer, key, memory, actors, restarts))

    @functools.partial(jax.jit, static_argnames=("self", "updates", "with_rl"), donate_argnames="state")
    def train(
        self,
        state: LearnerState,
        env: Environment,
        batches: Batch | None,
        updates: int,
        with_rl: bool,
        world: Environment | None = None,
        perceiver: Perceiver | None = None,
    ) -> tuple[LearnerState, Metrics]:
        """Runs `updates` rollouts and updates in one compiled scan over `batches`, and gives the metrics of each.

        `world` draws the observations of batches that hold frames, and `perceiver` sees them.
        """

        def step(state: LearnerState, batch: Batch | None) -> tuple[LearnerState, Metrics]:
            key, rollout_key = jax.random.split(state.key)
            state, trajectory = self._collect(state, env, rollout_key) if with_rl else (state, None)
            state, metrics = self.update(state.replace(key=key), batch and batch.observed(world, perceiver), trajectory)
            return self._placed(state), metrics

        state, metrics = jax.lax.scan(step, state, batches, length=updates)
        return self._placed(state), metrics

    def update(
        self, state: LearnerState, batch: Batch | None, trajectory: Trajectory | None
    ) -> tuple[LearnerState, Metrics]:
        """One gradient step on demonstrations, experience, or both, wherever they came from."""
        gradients, memory, metrics = self.gradients(state.params, state.cloning_memory, batch, trajectory)
        changes, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        params = optax.apply_updates(state.params, changes)
        state = state.replace(update=state.update + 1, params=params, optimizer=optimizer, cloning_memory=memory)
        return state, metrics | {"gradient_norm": optax.tree.norm(gradients)}

    def gradients(
        self, params: Params, memory: Memory, batch: Batch | None, trajectory: Trajectory | None
    ) -> tuple[Params, Memory, Metrics]:
        def of_one_share(*arguments: Any) -> tuple[Params, Memory, Metrics]:
            gradients, (memory, metrics) = jax.grad(self.loss, has_aux=True)(*arguments)
            return sharding.summed(gradients), memory, sharding.summed(metrics)

        if self.mesh is None:
            return of_one_share(params, memory, batch, trajectory)
        # By hand, since XLA would gather the whole batch on every device wherever time and batch are made one axis.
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
    def held_out_loss(
        self, params: Params, batches: Batch, world: Environment, perceiver: Perceiver | None
    ) -> Float[Array, ""]:
        """The cloning loss on episodes that are never trained on."""

        def step(memory: Memory, batch: Batch) -> tuple[Memory, Array]:
            memory, metrics = _clone(self.network.bind(params), memory, batch.observed(world, perceiver), speaks=False)
            return memory, metrics["cloning_loss"]

        # The first batch starts in the middle of episodes with a blank memory, so it does not count.
        return jax.lax.scan(step, self.network.blank_memory((self.stage.batch,)), batches)[1][1:].mean()

    @property
    def _restart_share(self) -> float:
        return self.stage.restart_share if isinstance(self.stage, LowStage) else 0.0

    def _collect(self, state: LearnerState, env: Any, key: PRNGKeyArray) -> tuple[LearnerState, Trajectory]:
        stage, actors, restarts = self.stage, state.actors, state.restarts
        assert actors is not None
        if stage.spare_levels:
            key, spares_key = jax.random.split(key)
            make = functools.partial(restarts.start, env, self._restart_share) if restarts else env.start
            actors = collector.renew_spares(actors, make, spares_key)
        actors, trajectory = collector.roll_out(
            env, self.network, state.params, actors, key, stage.unroll, stage.discount
        )
        if restarts:
            timestep = trajectory.timestep
            restarts = restarts.noting(actors.state.inner, timestep.observation.stage, timestep.last)
        return state.replace(actors=actors, restarts=restarts), trajectory

    def _placed(self, state: LearnerState) -> LearnerState:
        shared = sharding.constrain(state.replace(cloning_memory=None, actors=None), self.mesh, sharding.WHOLE)
        memory, actors = sharding.constrain((state.cloning_memory, state.actors), self.mesh, sharding.split_at(0))
        return shared.replace(cloning_memory=memory, actors=actors)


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


def _reinforce(network: Network, trajectory: Trajectory, stage: Stage) -> Metrics:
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
        "episodes": outcome.last.sum().astype(jnp.float32),
    }
