"""Our learner beside rejax's PPO on Gymnax's tasks: seconds to a fixed return, compilation included.

Each trains in calls of `_STEPS_PER_CALL`, and is judged after each on the same measure: the mean return of 128 sampled
episodes. The time of judging is left out. Both get the same grid of settings, tuned on a seed that the race leaves out.
"""

import dataclasses
import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import gymnax
import jax
import rejax

from experiments.benchmarks.timing import Results
from hrl_lang.agents.agent import Agent
from hrl_lang.envs import worlds
from hrl_lang.envs.adapters.gymnax import from_gymnax
from hrl_lang.language.tokenizer import Tokenizer
from hrl_lang.training import evaluation, settings, stage

_GOALS = {"CartPole-v1": 400.0, "Breakout-MinAtar": 10.0}
_STEPS_PER_CALL, _ENVS, _WIDTH, _EPISODES, _MOST_SECONDS = 32768, 32, 64, 128, 45.0
_SEEDS, _TUNING_SEED = (1, 2, 3), 0

Training = Iterator[Callable[[], float]]  # Each step trains for one call, and gives what judges the result.


class Setting(NamedTuple):
    learning_rate: float
    unroll: int


_GRID = [Setting(*values) for values in itertools.product((1e-3, 3e-3, 1e-2), (16, 64))]
_BEST = {  # By `tune`.
    ("CartPole-v1", "ours"): Setting(3e-3, 16),
    ("CartPole-v1", "rejax"): Setting(3e-3, 16),
    ("Breakout-MinAtar", "ours"): Setting(3e-3, 16),
    ("Breakout-MinAtar", "rejax"): Setting(3e-3, 16),
}


def race(tiny: bool) -> Results:
    for (task, name), setting in list(_BEST.items())[: 2 if tiny else None]:
        times = {seed: _seconds_to_goal(task, name, setting, seed, tiny) for seed in _SEEDS[: 1 if tiny else None]}
        yield from ((f"{task}_{name}_seed_{seed}_seconds", seconds) for seed, seconds in times.items())
        yield f"{task}_{name}_median_seconds", statistics.median(times.values())


def tune(tiny: bool) -> Results:
    for (task, name), setting in itertools.product(_BEST, _GRID[: 1 if tiny else None]):
        seconds = _seconds_to_goal(task, name, setting, _TUNING_SEED, tiny)
        yield f"{task}_{name}_rate_{setting.learning_rate}_unroll_{setting.unroll}_seconds", seconds


def _seconds_to_goal(task: str, name: str, setting: Setting, seed: int, tiny: bool) -> float:
    """Infinite if it is not reached in time."""
    jax.config.update("jax_enable_compilation_cache", False)
    jax.clear_caches()
    spent, started = 0.0, time.perf_counter()
    for judge in {"ours": _ours, "rejax": _rejax}[name](task, setting, seed):
        spent += time.perf_counter() - started
        if judge() >= (-math.inf if tiny else _GOALS[task]):
            return spent
        if spent > _MOST_SECONDS:
            break
        started = time.perf_counter()
    return math.inf


def _ours(task: str, setting: Setting, seed: int) -> Training:
    per_call = _STEPS_PER_CALL // (_ENVS * setting.unroll)
    flat = setting._asdict() | {"envs": _ENVS, "w_bc": 0, "updates": 50 * per_call, "network.encoder": "generic"}
    flat |= {"network.width": _WIDTH, "network.memory": 8}
    config = settings.build("custom", {"agent": "flat"} | {f"flat.{key}": value for key, value in flat.items()})
    agent = Agent(config, worlds.open_world(config.env, from_gymnax(task)), Tokenizer.fit([], 320), {}, 2)
    learner, env = stage.learner_for(agent, "flat"), agent.world.make()
    state = learner.start(env, jax.random.key(seed))
    for _ in range(50):
        state, _ = jax.block_until_ready(learner.train(state, env, None, per_call, True))
        trained = dataclasses.replace(agent, params={"flat": state.params})
        yield lambda trained=trained: statistics.mean(evaluation.evaluate(trained, _EPISODES, seed).returns.values())  # type: ignore[misc]


def _rejax(task: str, setting: Setting, seed: int) -> Training:
    env, params = gymnax.make(task)
    ppo = rejax.PPO.create(
        env=gymnax.wrappers.FlattenObservationWrapper(env),
        env_params=params,
        agent_kwargs={"hidden_layer_sizes": (_WIDTH, _WIDTH)},
        num_envs=_ENVS,
        num_steps=setting.unroll,
        num_epochs=4,
        num_minibatches=4,
        learning_rate=setting.learning_rate,
        max_grad_norm=0.5,
    )
    per_call = _STEPS_PER_CALL // (_ENVS * setting.unroll)
    train = jax.jit(lambda state: jax.lax.fori_loop(0, per_call, lambda _, state: ppo.train_iteration(state), state))
    judge = jax.jit(lambda state: ppo.eval_callback(ppo, state, jax.random.PRNGKey(seed))[1].mean())
    state = jax.jit(ppo.init_state)(jax.random.PRNGKey(seed))
    while True:
        state = jax.block_until_ready(train(state))
        yield lambda state=state: float(judge(state))  # type: ignore[misc]
