"""Our learner beside rejax's PPO on a task of Gymnax's: seconds to a fixed return, compilation included.

Both train in calls of the same number of steps, and are judged after each by the mean return of sampled episodes, which
is not timed. Both have the same width and schedule, and their best setting on a seed that the race leaves out.
"""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import rejax

from experiments.benchmarks.timing import Results
from hrl_lang.agents.agent import Agent
from hrl_lang.envs import worlds
from hrl_lang.envs.adapters.gymnax import from_gymnax
from hrl_lang.language.tokenizer import Tokenizer
from hrl_lang.learners import optimizer
from hrl_lang.training import compiled, evaluation, recipes, settings
from hrl_lang.training.data import Corpora

_TASK, _GOAL = "Breakout-MinAtar", 10.0
_WIDTH, _STEPS_PER_CALL, _MOST_CALLS, _EPISODES = 64, 65536, 30, 128
_SEEDS, _TUNING_SEED = (1, 2, 3), 0
_EPOCHS = 4  # Of PPO.


class Setting(NamedTuple):
    rate: float
    envs: int = 32
    unroll: int = 32

    @property
    def updates_per_call(self) -> int:
        return _STEPS_PER_CALL // (self.envs * self.unroll)


_GRID = {
    "ours": [Setting(1e-3), Setting(3e-3), Setting(1e-2)],
    "rejax": [Setting(3e-4), Setting(1e-3), Setting(3e-3), Setting(2e-3, 64, 128), Setting(5e-3, 64, 128)],
}
_BEST = {"ours": Setting(3e-3), "rejax": Setting(5e-3, 64, 128)}  # By `tune`.

Training = Iterator[Callable[[], float]]  # Each step trains for one call, and gives what judges the result.


def race(tiny: bool) -> Results:
    for seed, (name, setting) in itertools.product(_SEEDS[: 1 if tiny else None], _BEST.items()):
        yield from ((f"{name}_seed_{seed}_{measure}", value) for measure, value in _run(name, setting, seed, tiny))


def tune(tiny: bool) -> Results:
    for name, settings_to_try in _GRID.items():
        for setting in settings_to_try:
            label = f"{name}_rate_{setting.rate}_rollout_{setting.envs}x{setting.unroll}"
            yield from ((f"{label}_{measure}", value) for measure, value in _run(name, setting, _TUNING_SEED, tiny))


def _run(name: str, setting: Setting, seed: int, tiny: bool) -> Results:
    """To the goal, or to the last call."""
    jax.config.update("jax_enable_compilation_cache", False)
    jax.clear_caches()
    calls, started = [], time.perf_counter()
    for judge in itertools.islice({"ours": _ours, "rejax": _rejax}[name](setting, seed), 1 if tiny else _MOST_CALLS):
        calls.append(time.perf_counter() - started)
        if (mean_return := judge()) >= _GOAL:
            break
        started = time.perf_counter()
    steps = len(calls) * _STEPS_PER_CALL
    yield from {"seconds": sum(calls), "first_call_seconds": calls[0], "steps": steps, "return": mean_return}.items()


def _ours(setting: Setting, seed: int) -> Training:
    flat = {"w_bc": 0, "network.encoder": "generic", "network.width": _WIDTH, "network.memory": 8}
    flat |= {
        "learning_rate": setting.rate,
        "envs": setting.envs,
        "unroll": setting.unroll,
        "updates": _MOST_CALLS * setting.updates_per_call,
    }
    config = settings.build("custom", {"agent": "flat"} | {f"flat.{key}": value for key, value in flat.items()})
    agent = Agent(config, worlds.open_world(config.settings, from_gymnax(_TASK)), Tokenizer.fit([], 320), {}, 2)
    env = agent.world.make()
    stage = recipes.vtrace_stage(agent, "flat", env, Corpora())
    parts = stage.learner, stage.collector, stage.mesh
    state = compiled.start(*parts, env, jax.random.key(seed))

    def judge() -> float:
        trained = agent.with_params("flat", state.learner.params)
        return evaluation.evaluate(trained, _EPISODES, seed).returns[agent.world.tasks[0]]

    while True:
        state, _ = jax.block_until_ready(compiled.advance(*parts, setting.updates_per_call, state, env, env, None))
        yield judge


def _rejax(setting: Setting, seed: int) -> Training:
    minibatches = 4 if setting.unroll < 128 else 8
    ppo = rejax.PPO.create(
        env=_TASK,
        agent_kwargs={"hidden_layer_sizes": (_WIDTH, _WIDTH)},
        num_envs=setting.envs,
        num_steps=setting.unroll,
        num_epochs=_EPOCHS,
        num_minibatches=minibatches,
        learning_rate=optimizer.schedule(setting.rate, _MOST_CALLS * setting.updates_per_call * _EPOCHS * minibatches),
        max_grad_norm=0.5,
    )
    train = jax.jit(
        lambda state: jax.lax.fori_loop(0, setting.updates_per_call, lambda _, so: ppo.train_iteration(so), state)
    )
    mean_return = jax.jit(lambda state: ppo.eval_callback(ppo, state, jax.random.PRNGKey(seed))[1].mean())
    state = jax.jit(ppo.init_state)(jax.random.PRNGKey(seed))

    def judge() -> float:
        return float(mean_return(state))

    while True:
        state = jax.block_until_ready(train(state))
        yield judge
