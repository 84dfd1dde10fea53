"""Teaches a perceiver the objects in single frames, drawn at random from the demonstrations."""

import contextlib
import functools
import math
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from hrl_lang import progress, trees
from hrl_lang.agents import perceiver
from hrl_lang.agents.network import Params
from hrl_lang.agents.perceiver import PerceiverNetwork
from hrl_lang.config import PerceptionConfig
from hrl_lang.demos.frames import Frames
from hrl_lang.envs import Environment
from hrl_lang.training import folder, optimizer, signals
from hrl_lang.training.checkpoints import Checkpoints
from hrl_lang.training.metrics import MetricsLog

_MOST_UPDATES_PER_CALL, _UPDATES_PER_CHECKPOINT = 25, 1000


class PerceptionState(struct.PyTreeNode):
    update: Int[Array, ""]
    params: Params
    optimizer: optax.OptState


def train(
    run: Path, config: PerceptionConfig, env: Environment, frames: Frames, key: PRNGKeyArray, initial: Params | None
) -> Params:
    """Goes on from the newest checkpoint, if any."""
    per_call = math.gcd(config.updates, _MOST_UPDATES_PER_CALL)
    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(folder.checkpoints_path(run, "perception"))))
        state = checkpoints.restore(_start(config, env, key, initial))
        resumed_at = int(state.update)
        log = stack.enter_context(contextlib.closing(MetricsLog(run, "perception", resumed_at)))
        bar = stack.enter_context(progress.bar("perception", config.updates, "update", resumed_at))
        held = stack.enter_context(signals.Held())
        for before in range(resumed_at, config.updates, per_call):
            started, update = time.monotonic(), before + per_call
            rows = np.random.default_rng([*jax.random.key_data(key).tolist(), before]).integers(
                len(frames.reward), size=(per_call, config.batch)
            )
            state, metrics = _train(config, env, state, trees.index(frames, rows))
            row = {name: float(np.mean(values)) for name, values in jax.device_get(metrics).items()}
            log.write(update, row | {"env_steps": 0, "updates_per_second": per_call / (time.monotonic() - started)})
            bar.update(per_call)
            if (signal := held.pending) or update % _UPDATES_PER_CHECKPOINT == 0:
                checkpoints.save(state)
            if signal:
                held.release(signal)
    return jax.device_get(state.params)


def _optimizer(config: PerceptionConfig) -> optax.GradientTransformation:
    return optimizer.make(config.learning_rate, 0.01, config.updates)


@functools.partial(jax.jit, static_argnums=0)
def _start(config: PerceptionConfig, env: Environment, key: PRNGKeyArray, initial: Params | None) -> PerceptionState:
    params = initial or dict(PerceiverNetwork.of(env).init(key, trees.zeros(env.observation_spec)))
    return PerceptionState(jnp.int32(0), params, _optimizer(config).init(params))


@functools.partial(jax.jit, static_argnums=0, donate_argnames="state")
def _train(
    config: PerceptionConfig, env: Environment, state: PerceptionState, batches: Frames
) -> tuple[PerceptionState, dict[str, Array]]:
    network = PerceiverNetwork.of(env)

    def step(state: PerceptionState, frames: Frames) -> tuple[PerceptionState, dict[str, Array]]:
        replay = frames.replay()
        assert replay
        pictures, labels = jax.vmap(lambda world: (env.observe(world), env.frame_labels(world)))(replay[1])

        def loss(params: Params) -> tuple[Array, dict[str, Array]]:
            errors = perceiver.errors(network.apply(params, pictures), labels, *pictures.shape[1:3])  # type: ignore[arg-type]
            return jnp.sum(jnp.stack(list(errors.values()))), errors

        (total, errors), gradients = jax.value_and_grad(loss, has_aux=True)(state.params)
        changes, moments = _optimizer(config).update(gradients, state.optimizer, state.params)
        return PerceptionState(state.update + 1, optax.apply_updates(state.params, changes), moments), errors | {
            "loss": total
        }

    return jax.lax.scan(step, state, batches)
