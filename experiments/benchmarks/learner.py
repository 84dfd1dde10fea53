"""Our on-policy learner beside rejax's PPO on Gymnax's tasks: seconds to reach PPO's return, compilation included.

Both train for the same steps, in calls of the same length, with the same width, schedule and compiler options. After
each call the mean return of sampled episodes is measured, which is not timed. The goals are a half and nine tenths of
PPO's final return, which is its mean over the seeds. Each learner has the best of the settings that we tried on
another seed, and `tune` tries the main ones again.
"""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import rejax

from experiments.benchmarks.timing import Results
from hrl_lang import compilation
from hrl_lang.agents.agent import Agent
from hrl_lang.envs import worlds
from hrl_lang.envs.adapters.gymnax import from_gymnax
from hrl_lang.language.tokenizer import Tokenizer
from hrl_lang.learners import optimizer
from hrl_lang.training import compiled, evaluation, recipes, settings
from hrl_lang.training.data import Corpora

_WIDTH, _STEPS_PER_CALL, _CALLS, _EPISODES = 64, 65536, 24, 128
_SEEDS, _TUNING_SEED, _SHARES = (1, 2, 3), 0, {"half": 0.5, "final": 0.9}
_EPOCHS = 4  # Of PPO.


class Setting(NamedTuple):
    rate: float
    envs: int = 32
    unroll: int = 32
    activation: str = "relu"  # Only PPO has a choice.
    reward_scale: float = 1.0  # Ours has one trunk for the policy and the value, so large returns drown the first.
    entropy: float = 0.01

    @property
    def updates_per_call(self) -> int:
        return _STEPS_PER_CALL // (self.envs * self.unroll)


_GRID = {
    "ours": [
        *(Setting(1e-3, entropy=0.06), Setting(3e-3, entropy=0.15), Setting(3e-3, 64, entropy=0.05)),
        *(Setting(2e-3, reward_scale=0.2, entropy=0.1), Setting(2e-3, 64, 16, reward_scale=3, entropy=0.05)),
        *(Setting(1e-3, 16, 16, entropy=0.03), Setting(1e-3, reward_scale=0.01)),
    ],
    "rejax": [
        *(Setting(rate, 64, 128, activation) for rate in (2e-3, 5e-3) for activation in ("swish", "relu", "tanh")),
        Setting(1e-3, activation="swish"),
    ],
}
_IN_MINATAR = {"ours": Setting(1e-3, 16, 16, entropy=0.03), "rejax": Setting(5e-3, 64, 128)}  # The best in Breakout.
_BEST = {
    "Breakout-MinAtar": _IN_MINATAR,
    "SpaceInvaders-MinAtar": _IN_MINATAR,
    "CartPole-v1": {"ours": Setting(1e-3, reward_scale=0.01), "rejax": Setting(2e-3, 64, 128, "swish")},
}

Training = Iterator[Callable[[], float]]  # Each step trains for one call, and gives what measures the return.
Curve = list[tuple[float, float]]  # The seconds so far and the return, after each call.


def race(task: str, tiny: bool) -> Results:
    """A goal that a seed never reaches takes infinite seconds."""
    curves: dict[str, list[Curve]] = {name: [] for name in _GRID}
    for seed, (name, setting) in itertools.product(_SEEDS[: 1 if tiny else None], _BEST[task].items()):
        curves[name].append(_curve(task, name, setting, seed, tiny))
    goal = statistics.fmean(curve[-1][1] for curve in curves["rejax"])
    for name, own in curves.items():
        for seed, curve in zip(_SEEDS, own, strict=False):
            times = {
                f"{label}_seconds": next((seconds for seconds, mean in curve if mean >= share * goal), math.inf)
                for label, share in _SHARES.items()
            }
            measures = times | {"first_call_seconds": curve[0][0], "all_seconds": curve[-1][0], "return": curve[-1][1]}
            yield from ((f"{name}_seed_{seed}_{measure}", value) for measure, value in measures.items())


def tune(task: str, tiny: bool) -> Results:
    """The mean return over a whole run, which rewards both learning early and ending well."""
    for name, settings_to_try in _GRID.items():
        for setting in settings_to_try[: 1 if tiny else None]:
            returns = [mean for _, mean in _curve(task, name, setting, _TUNING_SEED, tiny)]
            yield "_".join(map(str, [name, *setting, "return"])), statistics.fmean(returns)


def _curve(task: str, name: str, setting: Setting, seed: int, tiny: bool) -> Curve:
    jax.config.update("jax_enable_compilation_cache", False)
    jax.clear_caches()
    curve, spent, started = Curve(), 0.0, time.perf_counter()
    training = {"ours": _ours, "rejax": _rejax}[name](task, setting, seed)
    for mean_return in itertools.islice(training, 1 if tiny else _CALLS):
        spent += time.perf_counter() - started
        curve.append((spent, mean_return()))
        started = time.perf_counter()
    return curve


def _ours(task: str, setting: Setting, seed: int) -> Training:
    flat = {"w_bc": 0, "network.encoder": "generic", "network.width": _WIDTH, "network.memory": 8}
    flat |= {
        "learning_rate": setting.rate,
        "reward_scale": setting.reward_scale,
        "w_entropy": setting.entropy,
        "trace_decay": 0.95,  # As in PPO.
        "envs": setting.envs,
        "unroll": setting.unroll,
        "updates": _CALLS * setting.updates_per_call,
    }
    config = settings.build("custom", {"agent": "flat"} | {f"flat.{key}": value for key, value in flat.items()})
    agent = Agent(config, worlds.open_world(config.settings, from_gymnax(task)), Tokenizer.fit([], 320), {}, 2)
    env = agent.world.make()
    stage = recipes.vtrace_stage(agent, "flat", env, Corpora())
    parts = stage.learner, stage.collector, stage.mesh
    state = compiled.start(*parts, env, jax.random.key(seed))

    def measure() -> float:
        trained = agent.with_params("flat", state.learner.params)
        return evaluation.evaluate(trained, _EPISODES, seed).returns[agent.world.tasks[0]]

    while True:
        state, _ = jax.block_until_ready(compiled.advance(*parts, setting.updates_per_call, state, env, env, None))
        yield measure


def _rejax(task: str, setting: Setting, seed: int) -> Training:
    minibatches = 4 if setting.unroll < 128 else 8
    ppo = rejax.PPO.create(
        env=task,
        agent_kwargs={"hidden_layer_sizes": (_WIDTH, _WIDTH), "activation": setting.activation},
        num_envs=setting.envs,
        num_steps=setting.unroll,
        num_epochs=_EPOCHS,
        num_minibatches=minibatches,
        learning_rate=optimizer.schedule(setting.rate, _CALLS * setting.updates_per_call * _EPOCHS * minibatches),
        ent_coef=setting.entropy,
        max_grad_norm=0.5,
    )
    train = jax.jit(
        lambda state: jax.lax.fori_loop(0, setting.updates_per_call, lambda _, so: ppo.train_iteration(so), state)
    )
    mean_return = jax.jit(lambda state: ppo.eval_callback(ppo, state, jax.random.PRNGKey(seed))[1].mean())
    state = jax.jit(ppo.init_state, compiler_options=compilation.RUN_ONCE)(jax.random.PRNGKey(seed))

    def measure() -> float:
        return float(mean_return(state))

    while True:
        state = jax.block_until_ready(train(state))
        yield measure
