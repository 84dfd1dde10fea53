"""The off-policy learner: its updates a second beside sbx's, and how well it overlaps them with a slow simulator."""

from collections.abc import Callable
from typing import Any

import gymnasium
import jax
import numpy as np

from experiments.benchmarks.timing import Results, race
from hrl_lang.agents.controller import Controller, Units
from hrl_lang.agents.vector import Vector
from hrl_lang.config import OffPolicyConfig
from hrl_lang.envs import BoxSpec
from hrl_lang.learners.off_policy import OffPolicy
from hrl_lang.learners.replay import Replay, Rows
from hrl_lang.training import replaying
from hrl_lang.training.stage import Training

_CONFIG = OffPolicyConfig().low
_INPUTS, _ACTIONS, _ROWS = 61, 4, 20_000  # As in Meta-World's pick-place.


def beside_sbx(tiny: bool) -> Results:
    """All have two hidden layers of 128 units, two critics with layer norm, batches of 128 and 3-step returns.

    Each call makes the updates of one round, as in training. `bulk` is sbx's best case, with 100 updates in a call.
    """
    per_round = _CONFIG.updates_per_round
    contenders = {"ours": (_ours(), per_round)}
    for name in ("SAC", "TD3"):
        contenders[f"sbx_{name.lower()}"] = _sbx(name, per_round), per_round
        contenders[f"sbx_{name.lower()}_bulk"] = _sbx(name, 100), 100
    for name, rate in race({name: call for name, (call, _) in contenders.items()}, tiny).items():
        yield f"{name}_updates_per_second", rate * contenders[name][1]


def _ours() -> Callable[[], object]:
    rng, numbers, never = np.random.default_rng(0), np.arange(_ROWS, dtype=np.int32), np.zeros(_ROWS, bool)
    x, actions = (rng.uniform(-1, 1, (_ROWS, size)).astype(np.float32) for size in (_INPUTS - 1, _ACTIONS))
    rows = Rows(x, 0 * numbers, actions, never, never, x[:, 0], ~never, np.minimum(numbers + 1, _ROWS - 1))  # type: ignore[arg-type]
    inputs = Vector((0.0,) * x.shape[1], (1.0,) * x.shape[1], (), ())
    network = Controller(inputs, Units(BoxSpec((-1.0,) * _ACTIONS, (1.0,) * _ACTIONS)), 1, _CONFIG.network.width)
    learner, key = OffPolicy(network, _CONFIG), jax.random.key(0)
    state = Training(jax.jit(lambda: learner.init(x[0], key, Replay.of(rows, _CONFIG.envs, 1)))(), key, None)

    def call() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(replaying.learn(learner, state))

    return call


def _sbx(name: str, updates: int) -> Callable[[], object]:
    import sbx
    from stable_baselines3.common.logger import Logger

    env: Any = gymnasium.Env()
    env.observation_space, env.action_space = (gymnasium.spaces.Box(-1, 1, (size,)) for size in (_INPUTS, _ACTIONS))
    networks = {"net_arch": [_CONFIG.network.width] * 2, "layer_norm": True}
    model = getattr(sbx, name)("MlpPolicy", env, n_steps=3, buffer_size=_ROWS, policy_kwargs=networks, seed=0)
    model.set_logger(Logger(None, []))
    rng = np.random.default_rng(0)
    for _ in range(_ROWS):
        x, after, action = (rng.uniform(-1, 1, (1, size)) for size in (_INPUTS, _INPUTS, _ACTIONS))
        model.replay_buffer.add(x, after, action, np.zeros(1), np.zeros(1), [{}])

    def call() -> None:
        model.train(updates, _CONFIG.batch)
        jax.block_until_ready(model.policy.qf_state)

    return call
